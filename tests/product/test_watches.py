"""Watches over gRPC: the clients, and the commands."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import aclosing, closing, contextmanager
from pathlib import Path

import pytest

from rankshard import AsyncClient, Client, Unauthenticated
from tests.product.support import SECONDS, run

RANKSHARD = Path(sys.executable).with_name("rankshard")


def test_a_slow_reader_gets_the_newest_version_next(client, new_season, write):
    season = new_season()
    with closing(client.watch_rank(season, "e")) as watch:
        assert next(watch).entry.rank == 5
        for score in range(41, 61):
            write(season, {"e": score})
        assert next(watch).entry.score == 60


async def test_the_asyncio_client_follows_the_top(new_season):
    season = new_season()
    async with AsyncClient() as client, aclosing(client.watch_top(season, 2)) as watch:
        first = await anext(watch)
        await client.submit(season, "d", 45)
        second = await anext(watch)
    assert [[each.player_id for each in top.entries] for top in (first, second)] == [
        ["a", "b"],
        ["a", "d"],
    ]
    assert second.leaderboard_version > first.leaderboard_version


def test_a_watch_outlasts_its_gateway_and_repeats_nothing(cluster, client, new_season):
    season, gateway = new_season(), cluster.servers["gateway-0"]

    def restart_and_score():
        gateway.stop()
        gateway.start()
        cluster.wait_until_ready()
        client.submit(season, "f", 60, timeout=SECONDS)

    with closing(client.watch_top(season, 1, timeout=SECONDS)) as watch:
        assert next(watch).entries[0].player_id == "a"
        restarting = threading.Thread(target=restart_and_score)
        restarting.start()
        try:
            assert next(watch).entries[0].player_id == "f"
        finally:
            restarting.join()


def test_a_revoked_key_ends_the_watch(client, new_season, new_key):
    made = new_key("read")
    with Client(key=made.secret) as reader:
        watch = reader.watch_top(new_season())
        next(watch)
        client.revoke_key(made.key.name)
        with pytest.raises(Unauthenticated):
            next(watch)


@contextmanager
def watching(*arguments):
    command = RANKSHARD, *arguments, "--watch"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_the_commands_print_each_change_until_ctrl_c(new_season, write):
    season = new_season()
    with (
        watching("top", season, "--limit", "1") as top,
        watching("rank", season, "f", "--json") as rank,
    ):
        assert next(top).startswith("5 players, OPEN")
        assert ["1", "a", "50"] in map(str.split, top)
        assert "entry" not in json.loads(next(rank))
        write(season, {"f": 60})
        assert ["1", "f", "60"] in map(str.split, top)
        assert json.loads(next(rank))["entry"]["rank"] == "1"


def test_a_watch_of_a_window_is_refused_by_name():
    said = run(RANKSHARD, "top", "any", "--watch", "--start", "5", status=2)
    assert "--start" in said
    assert "Traceback" not in said
