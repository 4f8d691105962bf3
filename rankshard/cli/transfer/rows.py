"""What every source of an import yields."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

# With its name, the field of a tie-break, and that of a grouping.
TIEBREAK = "tiebreak:"
GROUP = "group:"


# Derived event ids hash the rows as encoded, so what a row lacks must take no room in it.
class Row(msgspec.Struct, array_like=True, gc=False):
    """The fields of one score event, checked."""

    player_id: str
    score: int
    event_id: str = ""
    match_id: str = ""
    region: str = ""
    completed_microseconds: int | None = None
    score_version: int | None = None


class WiderRow(Row):
    """With the cells that are not imported, since they may be all that tells two files apart."""

    unused: str = ""


class FullRow(WiderRow):
    """Every row is one in a season with tie-breaks or details."""

    tiebreaks: tuple[int, ...] = ()
    metadata: str = ""
    # The time only ranks the row, and is not when its score was achieved.
    is_time_assumed: bool = False


class GroupedRow(FullRow):
    """Every row is one in a season with groupings."""

    # One for each, or "". For leagues it is a division.
    groups: tuple[str, ...] = ()
    profile_version: int | None = None


class FormatNeeded(NamedTuple):
    """The least that a column's format must hold."""

    # None for the score.
    tiebreak: str | None
    decimals: int
    is_time: bool
    # Whether --round would do as well.
    can_round: bool


# The option or rule under which a row would be good.
Remedy = str | FormatNeeded


class BadRow(NamedTuple):
    fault: str
    remedy: Remedy = ""

    @property
    def cause(self) -> str:
        is_said = self.remedy and isinstance(self.remedy, str)
        return f"{self.fault}; {self.remedy}" if is_said else self.fault


class Remediable(ValueError):
    def __init__(self, fault: str, remedy: Remedy) -> None:
        self.row = BadRow(fault, remedy)
        super().__init__(self.row.cause)


class GoodRows(NamedTuple):
    """Many in one, with their lines, so that passing them on costs nothing for each."""

    lines: Sequence[int]
    rows: list[Row]


# A row, or why there is none, with the number of its line.
Numbered = tuple[int, Row | BadRow]
ERASED = BadRow("it is an erased player's alias, which an import would make a player")
