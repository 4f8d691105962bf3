"""The names ID.PERIOD and ID.PERIOD.previous, which stand for another season after each reset."""

from collections.abc import Mapping
from typing import NamedTuple

from rankshard.model.series.aims import ByTime
from rankshard.model.series.record import Series
from rankshard.model.series.schedule import ALL_TIME


class Alias(NamedTuple):
    series: Series
    period: int
    is_previous: bool

    def season_id(self, calendar: ByTime, now: int) -> tuple[str, int]:
        """And until when. Before the start it is the first, and after a stop the last."""
        series, period = self.series, self.period
        first = series.schedule.starts_at or 0
        index, until = calendar.span_at(period, max(now, first))
        index -= self.is_previous
        if series.stopped_at is not None:
            index = min(index, calendar.span_at(period, max(series.stopped_at, first))[0])
        return series.season_id(period, index), until


def alias_named(name: str, series: Mapping[str, Series]) -> Alias | None:
    current = name.removesuffix(".previous")
    series_id, _, period = current.rpartition(".")
    if (own := series.get(series_id)) and period in own.schedule.periods and period != ALL_TIME:
        return Alias(own, own.schedule.periods.index(period), current != name)
    return None
