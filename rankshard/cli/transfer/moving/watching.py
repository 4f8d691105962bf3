"""Tells a real difference between two boards from a write that has reached only one so far."""

from dataclasses import dataclass
from typing import NamedTuple


class Look(NamedTuple):
    """A player's scores. None: they are not on that board."""

    # The sorted set is read before the season, and again after it.
    in_set_before: int | None
    in_season: int | None
    in_set: int | None
    # The part of `in_set` that no game server sent to the season.
    unsent: int = 0

    @property
    def agrees(self) -> bool:
        return self.in_set_before == self.in_season == self.in_set


@dataclass(slots=True)
class Watch:
    """A player on whom the boards have yet to agree. Times are the ledger's, in microseconds."""

    last: Look
    # Every look from this time to `last_at` has found the same scores.
    since: int
    last_at: int
    # The lowest and the highest score seen in the set.
    span: tuple[int, int] | None = None
    has_season_moved: bool = False

    def see(self, look: Look, at: int) -> None:
        in_set = self.last.in_set_before, self.last.in_set, look.in_set_before, look.in_set
        has_moved = look.in_season != self.last.in_season
        if has_moved or len(set(in_set)) > 1:
            self.since = at
        seen = [score for score in (*in_set, *(self.span or ())) if score is not None]
        self.span = (min(seen), max(seen)) if seen else None
        self.has_season_moved |= has_moved
        self.last, self.last_at = look, at

    def has_rested(self, microseconds: int) -> bool:
        return self.last_at - self.since >= microseconds

    def keeps_pace(self, *, is_latest: bool) -> bool:
        """Whether both boards are taking the player's writes, and a lag may explain the rest."""
        score = self.last.in_season
        if score is None or not self.has_season_moved or not self.span:
            return False
        low, high = self.span
        return low < high and (is_latest or low <= score <= high)
