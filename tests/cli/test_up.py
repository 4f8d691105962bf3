"""`rankshard up`, as a process."""

import signal
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from harness.servers import wait_until
from rankshard import Client, FailedPrecondition
from rankshard.cli.local import watch
from rankshard.cli.local.cluster import LocalCluster
from rankshard.client.target import read_variables
from rankshard.internal.v2.ledger_pb2 import Standing
from tests.support.clusters import new_season, one_machine, play

ANY_PORTS = ("--port", "0", "--http-port", "0")


@pytest.fixture
def start(tmp_path):
    started = []

    def start():
        file = tmp_path / "client.env"
        # After kill -9 the last run's file is still there, with the last run's ports.
        earlier = read_variables(file)
        command = [sys.executable, "-m", "rankshard.cli.main", "up", *ANY_PORTS]
        started.append(up := subprocess.Popen(command))
        wait_until(lambda: up.poll() or read_variables(file) not in ({}, earlier), "client.env")
        assert up.poll() is None
        return up

    yield start
    for up in started:
        up.kill()
        up.wait()


def pids(data):
    found = {}
    for file in (data / "pids").glob("[!.]*"):
        with suppress(FileNotFoundError):
            found[file.name] = int(file.read_text())
    return found


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_up_outlives_its_servers_and_they_do_not_outlive_it(start, run, tmp_path):
    up = start()
    variables = read_variables(tmp_path / "client.env")
    assert stat.S_IMODE((tmp_path / "client.env").stat().st_mode) == 0o600
    assert "already running" in run("up", *ANY_PORTS, status=1).err
    assert read_variables(tmp_path / "client.env") == variables
    run("season", "create", "weekly")
    run("submit", "weekly", "a", 5)

    first = pids(tmp_path)
    assert sorted(first) == ["coordinator-0", "gateway-0", "shard-0", "shard-1"]
    for server in map(psutil.Process, first.values()):
        assert server.environ()["RANKSHARD_CLUSTER_SECRET"] not in " ".join(server.cmdline())
        server.kill()
    wait_until(lambda: len({*pids(tmp_path).values()} - {*first.values()}) == 4, "restarts", 30)
    with Client(timeout=60) as client:
        assert client.rank("weekly", "a").entry.score == 5

    servers = psutil.Process(up.pid).children()
    up.kill()
    wait_until(lambda: not any(map(is_running, servers)), "the servers to exit", 30)

    up = start()
    again = read_variables(tmp_path / "client.env")
    for name in ("RANKSHARD_KEY", "RANKSHARD_WRITE_KEY", "RANKSHARD_READ_KEY"):
        assert again[name] == variables[name]
    assert "rank 1 with 5" in run("rank", "weekly", "a").out
    servers = psutil.Process(up.pid).children()
    up.send_signal(signal.SIGTERM)
    assert up.wait(30) == 0
    assert len(servers) == 4
    assert not any(map(is_running, servers))
    assert not (tmp_path / "client.env").exists()
    assert not pids(tmp_path)
    assert [file.name for file in tmp_path.glob("*.db*")] == ["ledger.db"]
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger:
        [(standing,)] = ledger.execute("SELECT standing FROM players")
    assert Standing.FromString(standing).score == 5


def test_a_server_that_cannot_start_is_named_and_nothing_is_left(tmp_path):
    cluster = LocalCluster(tmp_path, shards=1, environment={"RANKSHARD_EPOCH_SECONDS": "60"})
    with pytest.raises(FailedPrecondition, match=r"coordinator-0 did not start.*--epoch-seconds"):
        cluster.start()
    assert [server.pid for server in cluster.servers.values()] == [None] * 3


def test_impossible_options_are_refused_before_anything_starts(run):
    assert "--shards 3" in run("up", *ANY_PORTS, "--replicas", 3, status=1).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in run("up", "--port", port, "--http-port", 0, status=1).err


def test_a_server_that_freezes_with_the_write_lock_is_replaced(tmp_path):
    def is_locked():
        with closing(sqlite3.connect(cluster.data / "ledger.db", 0.5)) as ledger:
            with suppress(sqlite3.OperationalError):
                return not ledger.execute("BEGIN IMMEDIATE")
            return True

    with one_machine(tmp_path, shards=1) as cluster, cluster.client() as client:
        season = new_season(client, {"a": 1})
        (cluster.data / "sqlite-locked").touch()
        client.submit(season, "a", 2)
        wait_until(is_locked, "the leader to freeze")
        play(client, season, {"b": 3})
        assert {name for name, each in cluster.servers.items() if each.deaths} == {"coordinator-0"}


def test_a_log_is_rotated_between_lines_and_loses_none(tmp_path, monkeypatch):
    monkeypatch.setattr(watch, "LOG_BYTES", 150_000)
    program = "import sys; [print(f'{n:09}', file=sys.stderr) for n in range(100_000)]"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    log = tmp_path / "server.log"
    assert (
        watch.watch("server", subprocess.Popen([sys.executable, "-c", program], **pipes), log) == 0
    )
    older, newer = (file.read_text().split() for file in (tmp_path / "server.log.1", log))
    assert 15_000 <= len(older + newer) < 45_000
    assert older + newer == [f"{n:09}" for n in range(100_000 - len(older + newer), 100_000)]
