"""A series as the ledger records it, and the seasons that it is due to make and to drop."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from rankshard.limits import DEFAULT_GRACE_SECONDS
from rankshard.model.season import SECOND, InSeries, PlayWindow, Rules, Season, Tier
from rankshard.model.series.schedule import ALL_TIME, Schedule, period_named

NEVER = 2**62
# A season is made up to this long before it begins, or else half its length, so that a reset is no
# work. Each series is made at its own moment in the first half of that time.
_LEAD = 600 * SECOND
_MOMENTS = 1_024


class Progress(Struct, frozen=True):
    """Of one period. The seasons from `oldest` up to `following` have been made, and no others."""

    oldest: int
    following: int
    # Where the last one ends, whatever the zone's rules have become since. None before all-time.
    following_starts_at: int | None


class Series(Struct, frozen=True):
    series_id: str
    rules: Rules
    schedule: Schedule
    grace: int = DEFAULT_GRACE_SECONDS * SECOND
    tiers: tuple[Tier, ...] = ()
    public_top: int = 0
    keep: int | None = None
    # The ledger sets the rest. The uid is drawn as a season's is.
    uid: int = 0
    databases: tuple[int, ...] = ()
    progress: tuple[Progress, ...] = ()
    stopped_at: int | None = None
    is_deleting: bool = False

    @property
    def journal(self) -> Season:
        return journal(self.uid, self.series_id, self.rules, self.databases)

    @property
    def prefixes(self) -> tuple[str, ...]:
        """Of its seasons' ids, one for each period."""
        periods = self.schedule.periods
        return tuple(f"{self.series_id}.{each}{'.' * (each != ALL_TIME)}" for each in periods)

    def season_id(self, period: int, index: int) -> str:
        return f"{self.series_id}.{self.schedule.name_of(period, index)}"

    def owns(self, name: str) -> bool:
        """Whether it is the series' id, or may be that of one of its seasons."""
        return name == self.series_id or f"{name}.".startswith(self.prefixes)

    def begun(self, now: int) -> "Series":
        """About to make the seasons that are under way, or else its first."""
        schedule, progress = replace(self.schedule, created_at=now), []
        for period in range(len(schedule.periods)):
            index = schedule.index_at(period, max(now, schedule.starts_at or now))
            starts = schedule.start_of(period, index), schedule.starts_at
            start = max((each for each in starts if each is not None), default=None)
            progress.append(Progress(index, index, start))
        return replace(self, schedule=schedule, progress=tuple(progress))

    def unmade_from(self, period: int) -> int:
        """The earliest time that belongs to a season which is still to be made."""
        own = self.progress[period]
        start = -NEVER if own.following_starts_at is None else own.following_starts_at
        is_over = self.is_deleting or (self.stopped_at is not None and start > self.stopped_at)
        return NEVER if is_over else start

    def makes_at(self, period: int) -> int:
        """When the next season is made. The first is made at once, so that it can be read."""
        start, own = self.unmade_from(period), self.progress[period]
        if start == NEVER:
            return NEVER
        lead = min(_LEAD, period_named(self.schedule.periods[period]).length // 2)
        lead -= lead * (self.uid % _MOMENTS) // (2 * _MOMENTS)
        return -NEVER if own.oldest == own.following else start - lead

    def lacks(self, now: int, until: int) -> bool:
        """Whether a season is due to be made by now, or is needed for a result of that time."""
        return any(self._lacks(period, now, until) for period in range(len(self.progress)))

    def make(self, now: int, until: int, most: int) -> tuple["Series", list[Season]]:
        """The series afterwards, and the first of the seasons that it lacks. They have no uid."""
        series, made = self, list[Season]()
        for period, name in enumerate(self.schedule.periods):
            while len(made) < most and series._lacks(period, now, until):
                own = series.progress[period]
                index, end = own.following, self.schedule.start_of(period, own.following + 1)
                window = PlayWindow(own.following_starts_at, end, self.grace)
                place = InSeries(self.uid, self.series_id, name, period, index)
                named = 0, self.season_id(period, index), self.rules, window, self.databases, now
                made.append(Season(*named, tiers=self.tiers, in_series=place))
                following = Progress(own.oldest, index + 1, NEVER if end is None else end)
                series = series.with_progress(period, following)
        return series, made

    def expired(self, period: int, now: int) -> range:
        """The indexes of the seasons that `keep` no longer keeps. A stop ends the count."""
        own = self.progress[period]
        if self.is_deleting:
            return range(own.oldest, own.following)
        if self.keep is None:
            return range(0)
        current = self.schedule.index_at(period, min(now, self.stopped_at or now))
        return range(own.oldest, min(current, own.following - 1) - self.keep)

    def oldest_expired(self, now: int) -> Iterator[tuple[int, int]]:
        """The period and the index of the first in each period that has any."""
        for period in range(len(self.progress)):
            yield from ((period, index) for index in self.expired(period, now)[:1])

    def with_progress(self, period: int, own: Progress) -> "Series":
        return replace(self, progress=(*self.progress[:period], own, *self.progress[period + 1 :]))

    def _lacks(self, period: int, now: int, until: int) -> bool:
        return self.makes_at(period) <= now or self.unmade_from(period) <= until


def journal(series_uid: int, series_id: str, rules: Rules, databases: tuple[int, ...]) -> Season:
    """The partitions that hold a series' events, in the form of a season. They have no board."""
    return Season(series_uid, series_id, rules, PlayWindow(), databases, 0)


def journal_of(season: Season) -> Season:
    """Where its events are, which unless it is of a series is the season itself."""
    if not (own := season.in_series):
        return season
    return journal(own.series_uid, own.series_id, season.rules, season.databases)
