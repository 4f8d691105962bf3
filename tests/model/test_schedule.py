import random
from datetime import datetime
from itertools import pairwise

import pytest
from msgspec.structs import replace

from rankshard.errors import InvalidArgument, LimitExceeded
from rankshard.model.season import SECOND, Rules
from rankshard.model.series.aims import ByTime
from rankshard.model.series.aliases import alias_named
from rankshard.model.series.messages import check_grace, to_schedule
from rankshard.model.series.record import Series
from rankshard.v1 import series_pb2 as pb


def at(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp()) * SECOND


def series(periods, now="2020-01-01T10:30", starts_at=None, keep=None, **fields):
    schedule = to_schedule(
        pb.Series(periods=periods.split(), **fields), starts_at and at(starts_at)
    )
    return Series("s", Rules(), schedule, keep=keep).begun(at(now))


def span(own, moment):
    index, schedule = own.schedule.index_at(0, moment), own.schedule
    return schedule.name_of(0, index), schedule.start_of(0, index), schedule.start_of(0, index + 1)


BERLIN = {"time_zone": "Europe/Berlin"}
NIGHT = BERLIN | {"reset": "02:30"}


@pytest.mark.parametrize(
    ("period", "fields", "row"),
    [
        ("daily", BERLIN, "2027-03-28T12:00 daily.2027-03-28 2027-03-27T23:00 2027-03-28T22:00"),
        ("daily", BERLIN, "2027-03-28T22:00 daily.2027-03-29 2027-03-28T22:00 2027-03-29T22:00"),
        ("daily", NIGHT, "2027-03-28T01:29 daily.2027-03-27 2027-03-27T01:30 2027-03-28T01:30"),
        ("daily", NIGHT, "2027-03-28T01:30 daily.2027-03-28 2027-03-28T01:30 2027-03-29T00:30"),
        ("daily", NIGHT, "2027-10-31T01:15 daily.2027-10-31 2027-10-31T00:30 2027-11-01T01:30"),
        ("monthly", {}, "2028-02-29T12:00 monthly.2028-02 2028-02-01T00:00 2028-03-01T00:00"),
        ("weekly", {}, "2024-12-31T12:00 weekly.2025-w01 2024-12-30T00:00 2025-01-06T00:00"),
        ("weekly", {}, "2027-01-01T12:00 weekly.2026-w53 2026-12-28T00:00 2027-01-04T00:00"),
        (
            "weekly",
            {"week_starts": "Sunday"},
            "2027-01-03T12:00 weekly.2027-w01 2027-01-03T00:00 2027-01-10T00:00",
        ),
        ("14d", {}, "2020-01-15T00:00 14d.2 2020-01-15T00:00 2020-01-29T00:00"),
        ("2w", BERLIN, "2020-03-30T00:00 2w.7 2020-03-24T23:00 2020-04-07T22:00"),
        ("6h", {}, "2020-01-01T10:30 6h.1 2020-01-01T06:00 2020-01-01T12:00"),
    ],
)
def test_a_moment_has_its_season(period, fields, row):
    moment, name, start, end = row.split()
    assert span(series(period, **fields), at(moment)) == (name, at(start), at(end))


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]
)
@pytest.mark.parametrize("period", ["daily", "weekly", "monthly", "3d", "7h"])
def test_seasons_leave_no_gap_and_share_no_name(zone, period):
    draw = random.Random(zone + period)
    fields = {
        "reset": draw.choice(["00:00", "02:30", "23:45"]),
        "week_starts": draw.choice(["thu", "fri"]),
    }
    first, end = (
        series(period, "2011-01-01T00:00", time_zone=zone, **fields),
        at("2012-06-01T00:00"),
    )
    _, made = first.make(end, end, 10_000)
    assert len({each.season_id for each in made}) == len(made) > 16
    for season, following in pairwise(made):
        start, stop = season.window.starts_at, season.window.ends_at
        assert start <= stop == following.window.starts_at
        for moment in (start, stop - 1, draw.randrange(start, stop)) if start < stop else ():
            assert first.schedule.index_at(0, moment) == season.in_series.index


def test_an_outage_leaves_no_season_out_and_the_next_is_made_just_ahead():
    first, made = series("daily all-time").make(now := at("2020-01-01T10:30"), now, 9)
    assert [each.season_id for each in made] == ["s.daily.2020-01-01", "s.all-time"]
    assert not first.lacks(*[at("2020-01-01T23:49")] * 2)
    _, made = first.make(now := at("2020-01-03T23:51"), now, 9)
    assert [each.season_id[-2:] for each in made] == ["02", "03", "04"]


def test_nothing_begins_before_the_start_or_after_a_stop():
    first, made = series("daily all-time", starts_at="2020-02-01T18:00").make(0, 0, 9)
    assert [each.window.starts_at for each in made] == [at("2020-02-01T18:00")] * 2
    stopped = replace(first, stopped_at=at("2020-02-02T12:00"))
    _, made = stopped.make(now := at("2021-01-01T00:00"), now, 9)
    assert [each.season_id for each in made] == ["s.daily.2020-02-02"]

    def named(name, now):
        return alias_named(name, {"s": stopped}).season_id(ByTime(stopped, {}, [0]), at(now))[0]

    assert named("s.daily", "2020-01-02T00:00") == "s.daily.2020-02-01"
    assert named("s.daily.previous", "2020-02-02T00:00") == "s.daily.2020-02-01"
    assert (
        named("s.daily", "2021-01-01T00:00")
        == named("s.daily.previous", "2021-01-01T00:00")
        == "s.daily.2020-02-02"
    )


def test_keep_counts_the_seasons_before_the_current_one():
    own, _ = series("daily all-time", keep=2).make(now := at("2020-01-05T23:55"), now, 99)
    assert [own.season_id(0, each)[-2:] for each in own.expired(0, now)] == ["01", "02"]
    assert not own.expired(1, now)


@pytest.mark.parametrize(
    ("periods", "fields", "cause"),
    [
        ("", {}, "needs periods"),
        ("hourly", {}, "'hourly' is none of daily"),
        ("0d", {}, "duration such as 14d"),
        ("9999d", {}, "3,650 days"),
        ("daily Daily", {}, "named twice"),
        (" ".join(f"{n}d" for n in range(1, 10)), {}, "periods: 9 is over the limit of 8"),
        ("daily", {"reset": "24:00"}, "00:00 to 23:59"),
        ("daily", {"time_zone": "../../etc/passwd"}, "time zone"),
        ("daily", {"time_zone": "localtime"}, "time zone"),
        ("weekly", {"week_starts": "mo"}, "mon to sun"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(periods, fields, cause):
    with pytest.raises(InvalidArgument, match=cause):
        series(periods, **fields)


def test_a_grace_may_not_keep_too_many_seasons_open():
    with pytest.raises(LimitExceeded, match="1s seasons within the grace: 300"):
        check_grace(series("daily 1s").schedule, 300 * SECOND)
