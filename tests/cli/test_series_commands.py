"""Series, voids, one player everywhere and access, in the commands."""

import json
import secrets
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.imports import serve_valkey

# A period that does not reset during a test.
LONG = "14d"


@pytest.fixture
def new_series(cluster, run):
    def create(*options, periods=f"{LONG},all-time"):
        series = f"series-{secrets.token_hex(4)}"
        run("series", "create", series, "--periods", periods, *options)
        return series

    return create


@pytest.fixture
def valkey(tmp_path_factory):
    yield from serve_valkey(tmp_path_factory)


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%dT%H:%M:%SZ}"


def words(ran):
    return " ".join(ran.out.split())


def ids(ran, kind="season"):
    return [each[f"{kind}_id"] for each in ran.json["seasons" if kind == "season" else kind]]


def test_a_series_goes_through_its_life(new_series, run):
    schedule = "--reset", "04:00", "--time-zone", "Asia/Tokyo", "--week-starts", "sun", "--keep", 3
    rules = "--order", "asc", "--group-by", "country", "--tier", "gold:rank:1", "--public-top", 5
    series = new_series(*schedule, *rules, periods="weekly, all-time")
    shown = words(run("series", "show", series))
    assert (
        "periods weekly, all-time reset 04:00 time zone Asia/Tokyo week starts sun keep 3" in shown
    )
    assert "tiers gold:rank:1 group by country public top 5" in shown
    assert f"all-time {series}.all-time OPEN" in shown
    assert f"series {series} period weekly" in words(run("season", "show", f"{series}.weekly"))

    again = "series", "create", series, "--periods", "weekly,all-time", *schedule
    run(*again, *rules)
    assert "order" in run(*again, *rules[2:], status=1).err
    assert ids(run("series", "list", "--prefix", series, "--json"), "series") == [series]
    assert "Asia/Tokyo" in run("series", "list").out

    changes = "--keep-all", "--clear-tiers", "--public-top", 0, "--grace", "1m", "--json"
    updated = run("series", "update", series, *changes).json["series"]
    assert "keep" not in updated
    assert [updated["rules"][name] for name in ("tiers", "public_top", "grace")] == [[], 0, "60s"]
    assert "nothing to change" in run("series", "update", series, status=1).err
    assert "stopped at" in run("series", "stop", series).out

    assert "--yes" in run("series", "delete", series, status=1).err
    run("series", "delete", series, "--yes")
    run("series", "show", series, status=1)
    assert run("season", "list", "--prefix", series).out == "No season matches.\n"


def test_seasons_are_listed_by_prefix_state_and_series(new_series, new_season, run):
    series, plain = new_series(), new_season()
    run("season", "close", f"{series}.all-time")
    assert ids(run("season", "list", "--prefix", plain, "--json")) == [plain]
    own = "season", "list", "--series", series, "--json"
    assert ids(run(*own, "--state", "FINAL")) == [f"{series}.all-time"]
    assert f"{series}.{LONG}.1" in ids(run(*own, "--state", "open"))


def test_a_write_to_a_series_shows_its_outcome_in_each_season(new_series, run, scores):
    series = new_series(
        "--operator", "sum", "--score-format", "decimal1", "--starts-at", days_ago(20)
    )
    current, all_time = f"{series}.{LONG}", f"{series}.all-time"
    assert run("submit", series, "a", 2, "--event-id", "lap-1").out.splitlines() == [
        "a: APPLIED",
        f"  {current}.2: APPLIED, score 2.0",
        f"  {all_time}: APPLIED, score 2.0",
    ]
    late = run("submit", series, "a", 3, "--completed-at", days_ago(10)).out
    assert f"{current}.1: OUT_OF_SEASON" in late and f"{all_time}: APPLIED, score 5.0" in late
    assert f"1 player, season {current}.2, OPEN" in run("top", current).out
    assert "lap-1" in run("history", current, "a").out

    run("void", series, "a", "lap-1", "--reason", "shortcut")
    assert (scores(current), scores(all_time)) == ({}, {"a": 30})
    assert "event: lap-1" in run("history", all_time, "a").out
    run("void", all_time, "a", "no-such-lap", "--reason", "typo", status=1)
    refused = run("correct", series, "a", "1.5", "--reason", "recount", status=1)
    assert f"name a season, as {current}" in refused.err
    for season in (current, all_time):
        run("correct", season, "a", "1.5", "--reason", "recount")
    assert scores(current) == scores(all_time) == {"a": 15}
    run("ban", series, "a", "--reason", "cheat")
    assert scores(current) == scores(all_time) == {}
    assert f"{all_time}: BANNED" in run("submit", series, "a", 1, status=1).err
    assert "SEASON_NOT_FOUND" in run("submit", "no-such", "a", 1, status=1).err


def test_an_import_goes_to_every_period_or_to_one_season(new_series, run, scores):
    series = new_series("--operator", "sum", "--group-by", "country", "--starts-at", days_ago(20))
    current, all_time = f"{series}.{LONG}", f"{series}.all-time"
    run("import", all_time, "-", stdin="player_id,score,country\nold,9,jp\n")
    file = f"player_id,score,country,completed_at\na,1,jp,\nb,2,fr,{days_ago(10)}\n"
    assert "2 players" in run("import", series, "-", "--dry-run", stdin=file).out
    assert run("import", series, "-", stdin=file).out.splitlines() == [
        "2 rows: 2 applied",
        f"  {LONG}: 1 applied, 1 out of season",
        "  all-time: 2 applied",
    ]
    assert run("import", series, "-", stdin=file).out.startswith("2 rows: 2 duplicate")
    assert (scores(current), scores(all_time, group="country:jp")) == ({"a": 1}, {"old": 9, "a": 1})

    exported = run("export", current, "--live")
    assert json.loads(exported.out)["country"] == "jp" and f"of season {current}.2" in exported.err
    assert "agrees with the ledger" in run("verify", current).out


def test_a_sorted_set_moves_into_one_season_of_a_series(new_series, run, scores, valkey):
    series, (url, connection) = new_series("--group-by", "country"), valkey
    connection.zadd("board", {"a": 1, "b": 2})
    source = url, "--redis-key", "board"
    assert f"{series}.all-time" in run("import", series, *source, "--verify", status=1).err
    assert "2 equal" in run("import", f"{series}.all-time", *source, "--catch-up").out
    assert (scores(f"{series}.all-time"), scores(f"{series}.{LONG}")) == ({"a": 1, "b": 2}, {})


def test_a_player_is_shown_banned_and_unbanned_everywhere(new_series, run, scores):
    series, player = new_series("--group-by", "country"), f"kim-{secrets.token_hex(4)}"
    run("submit", series, player, 7, "--group", "country:jp")
    shown = words(run("player", "show", player))
    assert f"{series}.all-time 1 1 7 country:jp {player} is on 2 open boards." in shown
    assert ids(run("player", "show", player, "--prefix", f"{series}.all", "--json")) == [
        f"{series}.all-time"
    ]

    assert "2 open seasons" in run("player", "ban", player, "--reason", "speed\u202ehack").out
    assert scores(f"{series}.all-time") == {}
    assert ": speed\\u202ehack" in run("player", "show", player).out
    run("player", "unban", player, "--reason", "appeal")
    assert scores(f"{series}.all-time") == {player: 7}
    run("erase", player, "--reason", "asked")
    assert "Erased" in run("player", "show", player).out


def test_a_limited_key_and_no_key_reach_only_what_is_theirs(cluster, new_season, run, monkeypatch):
    own = new_season("--tiebreak", "fouls:asc")
    other = new_season(rows="a,1")
    for player in "abc":
        run("submit", own, player, 1, "--tiebreak", 0)
    assert "public top 2" in words(run("season", "update", own, "--public-top", 2))
    secret = run("key", "create", own, "--role", "read", "--seasons", own).out.strip()
    assert f"{own} read {own}*" in words(run("key", "list"))

    monkeypatch.setenv("RANKSHARD_KEY", secret)
    assert ids(run("season", "list", "--json")) == [own]
    assert "not limited to other seasons" in run("top", other, status=1).err

    monkeypatch.delenv("RANKSHARD_KEY")
    monkeypatch.setenv("RANKSHARD_ADDRESS", cluster.variables["RANKSHARD_ADDRESS"])
    monkeypatch.setenv("RANKSHARD_DATA", str(cluster.data / "elsewhere"))
    assert "1 a 1 0 1 b 1 0 3 players" in words(run("top", own))
    assert "UNAUTHENTICATED" in run("top", other, status=1).err
