"""Which seasons of a series a write is for: those of each event's time, or some that are named."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rankshard.errors import Unavailable
from rankshard.keys.columns import Ints
from rankshard.model.season import Place, Season, latest_time
from rankshard.model.series.record import NEVER, Series, journal_of


class NotMade(Unavailable):
    """A season that an event belongs to has still to be made, or has just been replaced."""


class Aim(Protocol):
    @property
    def journal(self) -> Season: ...

    @property
    def seasons(self) -> Mapping[Place, Season]:
        """A place that is not among them has no season that could count an event."""

    @property
    def wanders(self) -> bool:
        """Whether the same call would go to other seasons after a reset."""

    def route(self, times: Ints, now: int) -> list[tuple[int, Ints]]:
        """For each season that an event goes to: the period, and the index for each time."""


@dataclass(frozen=True)
class Named:
    seasons: Mapping[Place, Season]
    wanders: bool

    @staticmethod
    def of(seasons: Iterable[Season], *, wanders: bool = False) -> "Named":
        return Named({each.in_series.place: each for each in seasons if each.in_series}, wanders)

    @property
    def journal(self) -> Season:
        return journal_of(next(iter(self.seasons.values())))

    def route(self, times: Ints, now: int) -> list[tuple[int, Ints]]:
        return [(period, np.full(len(times), index)) for period, index in sorted(self.seasons)]


@dataclass(frozen=True)
class ByTime:
    series: Series
    # All that are not FINAL, as of the same moment.
    seasons: Mapping[Place, Season]
    periods: Sequence[int]
    wanders: bool = True

    @property
    def journal(self) -> Season:
        return self.series.journal

    def route(self, times: Ints, now: int) -> list[tuple[int, Ints]]:
        # An event whose time is out of range is refused, in the seasons under way.
        times = np.where((times < 0) | (times > latest_time(now)), now, times)
        if any(self.series.unmade_from(period) <= times.max(initial=0) for period in self.periods):
            raise NotMade(f"series {self.series.series_id} has not yet made a season; try again")
        return [(period, self._indexes(period, times)) for period in self.periods]

    def span_at(self, period: int, moment: int) -> tuple[int, int]:
        """The index that has this moment, and when that ends. A season keeps its own bounds."""
        for (own, index), season in self.seasons.items():
            if own == period and season.window.holds(moment):
                return index, season.window.ends_at or NEVER
        index = self.series.schedule.index_at(period, moment)
        if season_after := self.seasons.get((period, index)):
            return index, max(season_after.window.starts_at or 0, moment + 1)
        return index, self.series.schedule.start_of(period, index + 1) or NEVER

    def _indexes(self, period: int, times: Ints) -> Ints:
        ordered, indexes, ends = np.sort(times), [], list[int]()
        while (done := ordered.searchsorted(ends[-1]) if ends else 0) < len(ordered):
            index, end = self.span_at(period, int(ordered[done]))
            indexes.append(index)
            ends.append(end)
        return np.array(indexes, np.int64).take(np.searchsorted(ends, times, side="right"))
