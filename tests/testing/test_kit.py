"""rankshard.testing. No test here waits for anything, which is the kit's promise."""

import asyncio
import json
import logging
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rankshard import (
    Client,
    FailedPrecondition,
    InvalidArgument,
    Outcome,
    PermissionDenied,
    PlayerNotFound,
    RankshardError,
    SeasonNotFound,
    State,
)
from rankshard.testing import Cluster
from rankshard.testing.inside import tuning
from rankshard_coordinator.epochs.board import Board
from tests.support.clusters import FIVE, ROOT, ranked

MONDAY = datetime(2021, 3, 1, tzinfo=UTC)
pytestmark = pytest.mark.rankshard(now=MONDAY)


@pytest.fixture
def cluster(rankshard_cluster, caplog):
    yield rankshard_cluster
    assert [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR] == []


@pytest.fixture
def client(cluster):
    return cluster.client()


def states(client):
    return {each.season_id: State.Name(each.state)[6:] for each in client.list_seasons()}


def test_every_kind_of_write_shows_in_the_next_read(client):
    client.create_season("cup")
    for player, score in FIVE.items():
        client.submit("cup", player, score, event_id="first")
        assert client.rank("cup", player).entry.score == score
    assert ranked(client.top("cup").entries) == "a#1 b#2 c#2 d#4 e#5"
    client.correct("cup", "e", 45, reason="recount")
    assert client.player("e").seasons[0].entry.rank == 2
    client.void("cup", "d", "first", reason="replayed")
    assert client.top("cup").total == 4
    client.ban_player("a", reason="cheat")
    assert ranked(client.top("cup").entries) == "e#1 b#2 c#2"
    client.close_season("cup", wait=False)
    assert client.top("cup").revision == 1
    client.remove("cup", ["b"], reason="cheat", evidence="replay", approver="support")
    assert ranked(client.top("cup").entries) == "e#1 c#2"
    client.erase("c", reason="asked")
    with pytest.raises(PlayerNotFound):
        client.rank("cup", "c")
    assert all(check.passed for step in client.verify("cup") for check in step.checks)
    client.delete_season("cup")
    with pytest.raises(SeasonNotFound):
        client.top("cup")


def test_a_week_resets_and_closes_as_the_clock_is_moved(cluster, client):
    client.create_series("race", periods=["daily", "weekly"], operator="sum")
    for day in range(1, 8):
        assert client.top("race.daily").season_id == f"race.daily.2021-03-0{day}"
        client.submit("race", "ana", day)
        assert client.rank("race.daily", "ana").entry.score == day
        cluster.advance(days=1)
    late = client.submit("race", "jun", 1, completed_at=MONDAY + timedelta(days=6))
    assert late.results[0].outcome == Outcome.OUTCOME_APPLIED
    cluster.advance(timedelta(hours=1))
    still_open = [name for name, state in states(client).items() if state != "FINAL"]
    assert still_open == ["race.daily.2021-03-08", "race.weekly.2021-w10"]
    [week] = client.export("race.weekly.previous")
    assert dict(zip(week.player_ids, week.scores, strict=True)) == {"ana": 28, "jun": 1}


def test_a_long_jump_makes_closes_and_drops_every_season_on_the_way(cluster, client):
    client.create_series("race", periods=["daily"], keep=2, time_zone="Europe/Berlin")
    cluster.move_to(datetime(2021, 3, 29, 12, tzinfo=ZoneInfo("Europe/Berlin")))
    assert list(states(client).values()) == ["FINAL", "FINAL", "OPEN"]
    short_day = client.get_season("race.daily.previous")
    assert short_day.ends_at.seconds - short_day.starts_at.seconds == 23 * 3_600


def test_the_clock_stands_still_and_keeps_things_in_order(cluster, client):
    client.create_series("race", periods=["daily"], ties="first")
    cluster.move_to(last_moment := MONDAY + timedelta(days=1, milliseconds=-100))
    for player in "zyxwvutsrq":
        client.submit("race", player, 7, completed_at=cluster.now() if player > "u" else None)
        assert client.top("race.daily").entries[-1].player_id == player
    assert last_moment < cluster.now() < MONDAY + timedelta(days=1)
    cluster.advance(milliseconds=100)
    assert client.top("race.daily").total == 0


def test_a_move_by_a_span_reaches_a_time_that_was_set_that_far_ahead(cluster, client):
    client.list_keys()
    client.create_season("cup", ends_at=cluster.now() + timedelta(hours=1), grace=60)
    cluster.advance(hours=1, minutes=1)
    assert states(client) == {"cup": "FINAL"}
    cluster.move_to(MONDAY + timedelta(hours=1, minutes=1))


def test_with_no_start_the_clock_runs_with_the_machine_s_and_can_be_moved_ahead():
    with Cluster() as cluster:
        client = cluster.client()
        client.create_season("cup", operator="latest")
        client.submit("cup", "ana", 1, completed_at=(sent_at := datetime.now(UTC)))
        assert client.submit("cup", "ana", 2).results[0].outcome == Outcome.OUTCOME_APPLIED
        cluster.advance(days=1)
        assert timedelta(days=1) < cluster.now() - sent_at < timedelta(days=1, minutes=5)


def test_a_client_of_any_other_cluster_sends_nothing(cluster):
    with socket.create_server(("127.0.0.1", 0)) as other:
        other.setblocking(False)
        client = Client(f"127.0.0.1:{other.getsockname()[1]}", "key")
        with client, pytest.raises(FailedPrecondition, match="make the client during the test"):
            client.submit("cup", "ana", 1)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_cluster_that_is_left_open_lets_the_process_end_quietly(tmp_path):
    script = "from rankshard.testing import Cluster; kept = Cluster(); kept.client().status()"
    command, variables = [sys.executable, "-c", script], os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])


def test_a_watch_sees_a_reset_and_no_step_between(cluster, client):
    client.create_series("race", periods=["daily"])
    client.submit("race", "ana", 1)
    tops, notices = client.watch_top("race.daily"), client.watch_revisions("race.daily")
    for day in (1, 2, 3):
        seen = next(tops)
        assert (seen.season_id, seen.stale) == (f"race.daily.2021-03-0{day}", False)
        cluster.advance(days=1, hours=1)
        assert next(notices).revision.season_id == seen.season_id


def test_threads_each_read_their_own_writes(client):
    def play(player):
        for score in range(1, 6):
            client.submit("cup", player, score)
            assert client.rank("cup", player).entry.score == score

    client.create_season("cup")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(play, "abcdefgh"))


async def test_it_serves_an_asynchronous_client_on_the_test_s_own_loop(cluster):
    async with cluster.async_client() as client:
        await client.create_season("cup")
        await asyncio.gather(*(client.submit("cup", f"p{score}", score) for score in range(500)))
        assert (await client.rank("cup", "p0")).entry.rank == 500


def test_a_client_with_no_arguments_a_command_and_http_all_reach_it(cluster):
    with Client() as client:
        client.create_season("cup")
    command = sys.executable, "-m", "rankshard.cli.main", "submit", "cup", "ana", "5"
    subprocess.run(command, check=True, capture_output=True)
    headers = {"Authorization": f"Bearer {cluster.key('read')}"}
    url = f"{cluster.http_url}/v1/seasons/cup/leaderboard/top"
    request = urllib.request.Request(url, headers=headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        assert json.load(response)["entries"][0]["player_id"] == "ana"
    with pytest.raises(PermissionDenied):
        cluster.client("read").submit("cup", "ana", 6)


def test_two_clusters_share_nothing_and_a_closed_one_leaves_nothing(client, tmp_path, monkeypatch):
    client.create_season("cup")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Cluster() as other:
        own = other.client()
        assert states(own) == {}
        own.create_season("cup")
        watch = own.watch_top("cup")
        assert next(watch).total == 0 and list(tmp_path.iterdir())
    assert list(tmp_path.iterdir()) == []
    assert [each.name for each in threading.enumerate()].count("rankshard") == 1
    with pytest.raises(FailedPrecondition, match="closed"):
        other.advance(days=1)
    assert states(client) == {"cup": "OPEN"}


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda cluster: cluster.advance(days=-1), "cannot go back"),
        (lambda cluster: cluster.advance(60), "name its unit"),
        (lambda cluster: cluster.advance(months=1), "use move_to"),
        (lambda cluster: cluster.advance(days=100_000), "from 1970 to 2200"),
        (lambda cluster: cluster.move_to(datetime(2030, 1, 1)), "with a time zone"),
        (lambda cluster: cluster.client("root"), "admin, write, read"),
        (lambda _: Cluster(now="2030-01-01"), "not a datetime"),
    ],
)
def test_a_misuse_is_told_its_cause(cluster, misuse, cause):
    with pytest.raises(InvalidArgument, match=cause):
        misuse(cluster)


def test_a_board_that_never_catches_up_fails_the_read_and_is_named(client, monkeypatch):
    client.create_season("cup")
    client.top("cup")
    monkeypatch.setattr(Board, "observe", lambda *_: None)
    monkeypatch.setattr(tuning, "SETTLE_SECONDS", 2)
    client.submit("cup", "ana", 1)
    with pytest.raises(RankshardError, match="stuck on the board of season cup"):
        client.top("cup")


def test_the_manual_s_example_passes(cluster, client):
    names = {}
    exec(re.findall("```python(.*?)```", (ROOT / "docs/testing.md").read_text(), re.S)[0], names)
    names["test_yesterday_has_a_winner"](cluster, client)


def test_the_plugin_loads_none_of_the_servers():
    script = "import sys, rankshard.testing.fixtures; print({'numpy', 'aiohttp'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
