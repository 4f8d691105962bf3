"""Which season of each period holds a time. Times are in microseconds, and days are UTC's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from chaos.checker.findings import require

SECOND = 1_000_000
ALL_TIME = "all-time"


class Slot(NamedTuple):
    """A season's place in the schedule, whether or not it has been made."""

    season_id: str
    period: str
    starts_at: int | None = None
    ends_at: int | None = None


@dataclass(frozen=True)
class Schedule:
    series_id: str
    # "daily", "weekly", "monthly", "all-time", or seconds, as in "5s".
    periods: tuple[str, ...]
    starts_at: int

    def slot(self, period: str, time: int) -> Slot:
        name = f"{self.series_id}.{period}"
        if period == ALL_TIME:
            return Slot(name, period)
        if period[0].isdigit():
            length = int(period.removesuffix("s")) * SECOND
            passed = (time - self.starts_at) // length
            start = self.starts_at + passed * length
            return Slot(f"{name}.{passed + 1}", period, start, start + length)
        day = datetime.fromtimestamp(time // SECOND, UTC).replace(hour=0, minute=0, second=0)
        if period == "daily":
            first, after, label = day, day + timedelta(1), "%Y-%m-%d"
        elif period == "weekly":
            first = day - timedelta(day.weekday())
            after, label = first + timedelta(7), "%G-w%V"
        else:
            first = day.replace(day=1)
            after, label = (first + timedelta(31)).replace(day=1), "%Y-%m"
        bounds = (int(each.timestamp()) * SECOND for each in (first, after))
        return Slot(f"{name}.{first:{label}}", period, *bounds)

    def named(self, season_id: str) -> Slot:
        period, _, label = season_id.removeprefix(f"{self.series_id}.").partition(".")
        require(period in self.periods, "season", f"{season_id} is of no period")
        time = 0
        if period[0].isdigit():
            time = self.starts_at + (int(label) - 1) * int(period.removesuffix("s")) * SECOND
        elif period != ALL_TIME:
            day = date.fromisoformat(label.upper() + "-01" * (period == "monthly"))
            time = (day - date(1970, 1, 1)).days * 86_400 * SECOND
        slot = self.slot(period, time)
        require(slot.season_id == season_id, "season", f"{season_id} is no season's name")
        return slot

    def slots_at(self, time: int) -> list[Slot]:
        return [self.slot(period, time) for period in self.periods]

    def slots_between(self, period: str, first: int, last: int) -> Iterator[Slot]:
        """Those that hold any time from the first to the last."""
        yield (slot := self.slot(period, first))
        while slot.ends_at is not None and slot.ends_at <= last:
            yield (slot := self.slot(period, slot.ends_at))

    def begun_by(self, time: int) -> list[Slot]:
        return [
            slot
            for period in self.periods
            for slot in self.slots_between(period, self.starts_at, time)
        ]

    def previous(self, slot: Slot) -> Slot:
        return self.slot(slot.period, (slot.starts_at or 0) - 1)
