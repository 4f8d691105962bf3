"""The rules of groups and leagues, for one player at a time.

A player's groups, and those that an event names, are one text: see `rankshard/keys/groups.py`.
Where a player has a league, an event has a division.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from rankshard.errors import InvalidArgument
from rankshard.keys.columns import Ints
from rankshard.keys.groups import MARK
from rankshard.limits import MAX_GROUP_BYTES, id_fault
from rankshard.model.season import LEAGUE, REGION, Rules

MAIN_DIVISION = "main"
# Between a division and a league's number.
LEAGUE_MARK = "/"
_MARK = MARK.decode()
# What a league's name may have after its division.
_LEAGUE_NUMBER_BYTES = len(f"{LEAGUE_MARK}{2**63}")
_Seat = TypeVar("_Seat", int, Ints)


class Seats(Struct, frozen=True):
    """A partition's leagues. It fills those of a division one after another, and frees no seat."""

    partition: int = 0
    partitions: int = 1
    # By division. It must have each that an event at hand names, and the main one.
    taken: Mapping[str, int] = {}

    def league_number(self, rules: Rules, seat: _Seat) -> _Seat:
        """Partitions take turns at the numbers, so none needs to know of another."""
        return seat // rules.league_size * self.partitions + self.partition + 1


def to_groups(rules: Rules, given: Mapping[str, str]) -> str:
    """From an event's map."""
    groupings = rules.groupings
    for name in sorted(given):
        if name not in groupings:
            hint = "; a region goes in the field region" * (name == REGION)
            raise InvalidArgument(no_such_grouping(groupings, name) + hint)
        if fault := value_fault(name, given[name]):
            raise InvalidArgument(fault)
    return _joined([given.get(name, "") for name in groupings])


def by_grouping(rules: Rules, groups: str) -> dict[str, str]:
    pairs = zip(rules.groupings, groups.split(_MARK), strict=False)
    return {name: value for name, value in pairs if value}


def no_such_grouping(known: Sequence[str], name: str) -> str:
    return f"the season has no grouping {name[:80]!r}: it has {', '.join(known) or 'none'}"


def value_fault(grouping: str, value: str, *, is_read: bool = False) -> str:
    """Why no group can have this value, or "" if one can."""
    most = MAX_GROUP_BYTES + _LEAGUE_NUMBER_BYTES * (is_read and grouping == LEAGUE)
    if len(value.encode(errors="replace")) > most:
        return f"the value of {grouping} is over the limit of {MAX_GROUP_BYTES} bytes"
    if grouping == LEAGUE and value and (LEAGUE_MARK in value) != is_read:
        return (
            "a league is named by its division and its number, as gold/17"
            if is_read
            else "give a division, such as gold, which has no slash; the season picks the league"
        )
    return id_fault(f"the value of {grouping}", value)


def league_in(rules: Rules, groups: str) -> str:
    """A player's league or an event's division, or "" if there is none."""
    return _values(rules, groups)[-1] if rules.league_size else ""


def placed(rules: Rules, own: str, sent: str, may_move: bool, league: str) -> str:
    """A player's groups after a write that counts. The league is for one who has none."""
    olds, news = _values(rules, own), _values(rules, sent)
    values = [new or old if may_move else old or new for old, new in zip(olds, news, strict=True)]
    if rules.league_size:
        values[-1] = olds[-1] or league
    return _joined(values)


def passed_over(rules: Rules, own: str, sent: str) -> str:
    """What a result says, given the player's groups afterwards."""
    notes = []
    for name, kept, named in zip(
        rules.groupings, _values(rules, own), _values(rules, sent), strict=True
    ):
        if name == LEAGUE and not kept:
            notes.append("the player gets no league, since the season is closed")
        elif named and named != (kept.rpartition(LEAGUE_MARK)[0] if name == LEAGUE else kept):
            what = f"the division {named}" if name == LEAGUE else f"{name}:{named}"
            notes.append(f"{what} was passed over: the player stays in {name}:{kept}")
    return "; ".join(notes)


def _values(rules: Rules, groups: str) -> list[str]:
    values = groups.split(_MARK)
    return values + [""] * (len(rules.groupings) - len(values))


def _joined(values: Sequence[str]) -> str:
    return _MARK.join(values).rstrip(_MARK)
