"""A series, between the API's messages and the ledger's records."""

import re
from functools import cache
from zoneinfo import available_timezones

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.model.season import SECOND
from rankshard.model.season_messages import from_tier, rule_fields
from rankshard.model.series.record import Series
from rankshard.model.series.schedule import Schedule, period_named
from rankshard.v1 import series_pb2 as pb
from rankshard.v1.seasons_pb2 import Season

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_RESET = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])")
# The year 9000.
_LATEST_START = 221_845_392_000 * SECOND


def to_schedule(sent: pb.Series, starts_at: int | None) -> Schedule:
    limits.check_at_most("periods", len(sent.periods), limits.MAX_PERIODS)
    periods = tuple(period_named(name.strip().lower()).name for name in sent.periods)
    if not periods:
        raise InvalidArgument("a series needs periods, such as daily and all-time")
    if len(set(periods)) != len(periods):
        raise InvalidArgument("a period is named twice")
    if not (reset := _RESET.fullmatch(sent.reset or "0:00")):
        raise InvalidArgument(f"reset {sent.reset[:40]!r} is not a time from 00:00 to 23:59")
    if not (zone := _zones().get((sent.time_zone or "UTC").lower())):
        raise InvalidArgument(
            f"the time zone {sent.time_zone[:40]!r} is unknown; give a name such as Asia/Tokyo"
        )
    day = (sent.week_starts or "mon").lower()
    if not (days := [number for number, name in enumerate(_DAYS) if day in (name, name[:3])]):
        raise InvalidArgument(f"week_starts {day[:40]!r} is not a day from mon to sun")
    if not 0 <= (starts_at or 0) < _LATEST_START:
        raise InvalidArgument("starts_at must be in the years 1970 to 8999")
    return Schedule(periods, 60 * int(reset[1]) + int(reset[2]), zone, days[0], starts_at)


def from_series(series: Series) -> pb.Series:
    schedule, rules = series.schedule, series.rules
    message = pb.Series(
        series_id=series.series_id,
        periods=schedule.periods,
        reset=f"{schedule.reset_minutes // 60:02}:{schedule.reset_minutes % 60:02}",
        time_zone=schedule.time_zone,
        week_starts=_DAYS[schedule.week_start][:3],
        keep=series.keep,
        rules=Season(
            **rule_fields(rules),
            tiers=[from_tier(rules, tier) for tier in series.tiers],
            public_top=series.public_top,
        ),
    )
    message.rules.grace.FromMicroseconds(series.grace)
    message.created_at.FromMicroseconds(schedule.created_at)
    if schedule.starts_at is not None:
        message.starts_at.FromMicroseconds(schedule.starts_at)
    if series.stopped_at is not None:
        message.stopped_at.FromMicroseconds(series.stopped_at)
    return message


def check_grace(schedule: Schedule, grace: int) -> int:
    shortest = min(map(period_named, schedule.periods), key=lambda period: period.length)
    what = f"shorten the grace, or lengthen the period; {shortest.name} seasons within the grace"
    limits.check_at_most(what, grace // shortest.length, limits.MAX_SEASONS_IN_GRACE)
    return grace


def check_keep(keep: int) -> int:
    if keep < 1:
        raise InvalidArgument("keep must be 1 or more, so that a season can be read once it ends")
    return keep


@cache
def _zones() -> dict[str, str]:
    # Servers may differ on what `localtime` is.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
