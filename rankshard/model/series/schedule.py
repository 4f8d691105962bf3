"""When each season of a series begins, and its name: a pure function of the time.

A period's seasons have consecutive indexes, and each ends where the next begins.
"""

import re
from datetime import date, datetime, time
from functools import cache
from zoneinfo import ZoneInfo

from msgspec import Struct

from rankshard.errors import InvalidArgument
from rankshard.model.season import SECOND

DAILY, WEEKLY, MONTHLY, ALL_TIME = "daily", "weekly", "monthly", "all-time"
DAY = 86_400 * SECOND
_UNITS = {"s": SECOND, "m": 60 * SECOND, "h": 3_600 * SECOND, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(r"([1-9][0-9]{0,5})([smhdw])")
_ABOUT = {DAILY: DAY, WEEKLY: 7 * DAY, MONTHLY: 28 * DAY, ALL_TIME: 2**62}
_LONGEST_DAYS = 3_650


class Period(Struct, frozen=True):
    name: str
    # Exact only if it does not follow the zone's clock.
    length: int
    follows_clock: bool = True


@cache
def period_named(name: str) -> Period:
    if name in _ABOUT:
        return Period(name, _ABOUT[name])
    if not (duration := _DURATION.fullmatch(name)):
        raise InvalidArgument(
            f"the period {name[:40]!r} is none of {', '.join(_ABOUT)}, "
            "or a duration such as 14d or 90m: one number, and s, m, h, d or w"
        )
    if (length := int(duration[1]) * _UNITS[duration[2]]) > _LONGEST_DAYS * DAY:
        raise InvalidArgument(f"the period {name} is over the limit of {_LONGEST_DAYS:,} days")
    return Period(name, length, _UNITS[duration[2]] >= DAY)


class Schedule(Struct, frozen=True):
    periods: tuple[str, ...]
    # After midnight.
    reset_minutes: int = 0
    time_zone: str = "UTC"
    # Monday is 0.
    week_start: int = 0
    starts_at: int | None = None
    # Without a start, each duration's first season is the one that has this time.
    created_at: int = 0

    def index_at(self, period: int, moment: int) -> int:
        own = period_named(self.periods[period])
        if own.name == ALL_TIME:
            return 0
        if not own.follows_clock:
            return (moment - self._first_start(own)) // own.length + 1
        day = self._day_at(moment)
        if own.name == MONTHLY:
            found = date.fromordinal(day)
            return 12 * found.year + found.month - 1
        return (day - self._day_before_first(own)) // (own.length // DAY)

    def start_of(self, period: int, index: int) -> int | None:
        """None if there is no such moment. The series' own start is not taken into account."""
        own = period_named(self.periods[period])
        if own.name == ALL_TIME:
            return None
        if not own.follows_clock:
            return self._first_start(own) + (index - 1) * own.length
        return self._day_start(self._first_day(own, index))

    def name_of(self, period: int, index: int) -> str:
        """What follows the series' id and a dot."""
        own = period_named(self.periods[period])
        if own.name not in (DAILY, WEEKLY, MONTHLY):
            return own.name if own.name == ALL_TIME else f"{own.name}.{index}"
        day = self._first_day(own, index)
        if own.name == WEEKLY:
            # The ISO week that has most of its days.
            year, week, _ = date.fromordinal(day + 3).isocalendar()
            return f"{WEEKLY}.{year}-w{week:02}"
        return f"{own.name}.{date.fromordinal(day):{'%Y-%m-%d' if own.name == DAILY else '%Y-%m'}}"

    def _first_day(self, period: Period, index: int) -> int:
        if period.name == MONTHLY:
            return date(index // 12, index % 12 + 1, 1).toordinal()
        return self._day_before_first(period) + index * (period.length // DAY)

    def _day_before_first(self, period: Period) -> int:
        """The first day of index 0. Day 1 is a Monday."""
        if period.name in (DAILY, WEEKLY):
            return 1 + self.week_start if period.name == WEEKLY else 0
        origin = self.created_at if self.starts_at is None else self.starts_at
        return self._day_at(origin) - period.length // DAY

    def _first_start(self, period: Period) -> int:
        if self.starts_at is not None:
            return self.starts_at
        since_reset = self.created_at - self._day_start(self._day_at(self.created_at))
        return self.created_at - since_reset % period.length

    def _day_start(self, day: int) -> int:
        """A reset that the clock shows twice is the first. One that it skips is as much later."""
        reset = time(*divmod(self.reset_minutes, 60))
        moment = datetime.combine(date.fromordinal(day), reset, ZoneInfo(self.time_zone))
        return int(moment.timestamp()) * SECOND

    def _day_at(self, moment: int) -> int:
        day = datetime.fromtimestamp(moment // SECOND, ZoneInfo(self.time_zone)).toordinal() + 1
        while self._day_start(day) > moment:
            day -= 1
        return day
