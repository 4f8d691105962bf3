"""What every source of an import yields, and the checks that make a row from its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from decimal import Decimal
from typing import Literal, NamedTuple

import msgspec

from rankshard.cli.transfer.spreadsheet import is_any_id_rounded, is_rounded
from rankshard.cli.values import EPOCH, NoTimeZone, parse_integer, parse_time, quoted, whole_number
from rankshard.limits import MAX_ID_BYTES, MAX_SCORE, MIN_SCORE, id_fault, player_id_fault

_MICROSECOND = timedelta(microseconds=1)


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


class BadRow(NamedTuple):
    cause: str


class GoodRows(NamedTuple):
    """Many in one, with their lines, so that passing them on costs nothing for each."""

    lines: Sequence[int]
    rows: list[Row]


# A row, or why there is none, with the number of its line.
Numbered = tuple[int, Row | BadRow]
ERASED = BadRow("it is an erased player's alias, which an import would make a player")

Spaces = Literal["trim", "keep"]


@dataclass(frozen=True)
class RowReader:
    """Holds cells to the season's rules too, so that a bad row is known before any is sent."""

    min_score: int = MIN_SCORE
    max_score: int = MAX_SCORE
    regions: Sequence[str] = ()
    decimal_mark: str = ""
    time_zone: tzinfo | None = None
    # Without it, spaces around an id make a bad row.
    spaces: Spaces | None = None
    allows_rounded: bool = False

    def read(
        self,
        player_id: object,
        score: object,
        extras: Mapping[str, object],
        unused: str = "",
        is_id_exact: bool = False,
    ) -> Row | BadRow:
        """Cells are text, or JSON values. `extras` holds the optional ones, by field."""
        try:
            if type(player_id) is not str:
                player_id = _text("player_id", player_id)
            if self.spaces == "trim" or not is_id_exact:
                player_id = player_id.strip() if is_id_exact else self._id("player_id", player_id)
            if fault := player_id_fault(player_id):
                return BadRow(fault)
            number = self._integer("score", score)
            row = WiderRow(player_id, number, unused=unused) if unused else Row(player_id, number)
            if not self.min_score <= row.score <= self.max_score:
                return BadRow(
                    f"score {row.score} is outside the season's range, "
                    f"{self.min_score} to {self.max_score}"
                )
            for field, cell in extras.items():
                if cell is not None and str(cell).strip():
                    self._fill(row, field, cell)
        except NoTimeZone as error:
            return BadRow(f"{error}; give --time-zone")
        except ValueError as error:
            return BadRow(str(error))
        return row

    def read_plain(
        self,
        player_ids: Sequence[str],
        scores: Sequence[str],
        extras: Mapping[str, Sequence[str]],
        unused: Sequence[str],
    ) -> list[Row] | None:
        """What `read` makes of each row of these columns, but quicker. `unused` may be empty.

        None if any row is bad or unusual: `read` must then judge each. So a new check in `read`
        needs its like here, whereas a new way to write a score does not.
        """
        if not _are_plain_ids(player_ids):
            return None
        try:
            numbers = list(map(int, scores))
            if min(numbers) < self.min_score or max(numbers) > self.max_score:
                return None
            rows = list(map(Row, player_ids, numbers))
            for at, text in enumerate(unused):
                if text:
                    rows[at] = WiderRow(player_ids[at], numbers[at], unused=text)
            for field, cells in extras.items():
                for row, cell in zip(rows, cells, strict=True):
                    if cell.strip():
                        self._fill(row, field, cell)
        except ValueError:
            return None
        return rows

    def _id(self, what: str, text: str) -> str:
        if self.spaces != "keep" and (trimmed := text.strip()) != text:
            if not self.spaces:
                raise ValueError(
                    f"{what} {quoted(text)} has spaces around it; give --spaces trim or keep"
                )
            text = trimmed
        if text[1:2] in ".,eE" or text[:1] in "+-":
            self._check_not_rounded(what, text, is_id=True)
        return text

    def _check_not_rounded(self, what: str, text: str, *, is_id: bool) -> None:
        if not self.allows_rounded and is_rounded(text, is_id=is_id):
            raise ValueError(
                f"{what} {quoted(text)} seems to have been rounded by a spreadsheet; save the "
                "original with that column as text, or give --allow-rounded"
            )

    def _integer(self, what: str, cell: object) -> int:
        if type(cell) is str:
            try:
                number = int(cell)
            except ValueError:
                number = parse_integer(what, cell, self.decimal_mark)
                self._check_not_rounded(what, cell, is_id=False)
        elif type(cell) is int:
            number = cell
        elif isinstance(cell, Decimal):
            # How the exponent was signed is lost, so only its size can tell.
            self._check_not_rounded(what, str(cell).replace("+", ""), is_id=False)
            return whole_number(what, cell)
        elif cell is None:
            raise ValueError(f"{what} is missing")
        else:
            raise ValueError(f"{what} {quoted(cell)} is not a number")
        return number if MIN_SCORE <= number <= MAX_SCORE else whole_number(what, Decimal(number))

    def _fill(self, row: Row, field: str, cell: object) -> None:
        if field == "score_version":
            row.score_version = self._integer(field, cell)
            return
        text = _text(field, cell)
        if field == "completed_at":
            row.completed_microseconds = (parse_time(text, self.time_zone) - EPOCH) // _MICROSECOND
        elif field == "region":
            row.region = text if text in self.regions else text.strip()
            if row.region not in self.regions:
                known = ", ".join(self.regions[:10]) or "it has none"
                raise ValueError(f"region {quoted(text)} is not one of the season's ({known})")
        elif fault := id_fault(field, text := self._id(field, text)):
            raise ValueError(fault)
        else:
            setattr(row, field, text)


def _are_plain_ids(ids: Sequence[str]) -> bool:
    """True only if each is taken as it is, whatever the options."""
    joined = "".join(ids)
    return (
        joined.isprintable()
        and {"", ".", ".."}.isdisjoint(ids)
        and max(map(len, ids if joined.isascii() else map(str.encode, ids))) <= MAX_ID_BYTES
        and (" " not in joined or list(map(str.strip, ids)) == list(ids))
        and not is_any_id_rounded(ids)
    )


def _text(what: str, cell: object) -> str:
    if cell is None:
        return ""
    # A JSON integer has one spelling, so nothing is lost.
    if type(cell) is str or type(cell) is int:
        return str(cell)
    raise ValueError(f"{what} {quoted(cell)} is not text")
