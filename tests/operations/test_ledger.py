"""Backup, restore and the move to PostgreSQL, by the steps in docs/operations.md."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harness.servers import wait_until
from rankshard.cli.local.cluster import LocalCluster
from rankshard.errors import FailedPrecondition, PlayerNotFound
from rankshard.v1.scores_pb2 import ScoreEvent
from tests.operations.support import rankshard
from tests.support.clusters import QUICK, play

SETTINGS = QUICK | {"RANKSHARD_LEASE_SECONDS": "2"}
SCORES = {"a": 50, "b": 40, "é\\'\"": 40, "lowest": -(2**63), "cheat": 99, "gone": 7}
RETRIED = [ScoreEvent(player_id="a", score=5, event_id="once")]


def local(data, *ledger):
    return LocalCluster(data, shards=1, ledger=ledger, environment=SETTINGS)


def contents(client):
    def board(season, **options):
        return [(e.player_id, e.score, e.rank) for e in client.top(season, **options).entries]

    return {
        "open": board("open"),
        "revision 1": board("final", revision=1),
        "revision 2": board("final"),
        "history": list(client.history("open", "cheat")),
        "keys": [key.name for key in client.list_keys()],
    }


def assert_verified(client, *seasons):
    for season in seasons:
        assert list(client.verify(season))[-1].passed


@pytest.fixture(scope="module")
def original(tmp_path_factory, postgres):
    """A stopped cluster with a row of every kind, and a backup that was taken while it ran."""
    folder = tmp_path_factory.mktemp("original")
    with local(folder / "data") as cluster, cluster.client() as client:
        for season in ("open", "final"):
            client.create_season(season, operator="sum")
            play(client, season, SCORES)
        client.apply_scores("open", RETRIED)
        client.ban("open", ["cheat"], reason="cheating")
        client.close_season("final")
        client.correct("final", "cheat", 1, reason="cheating", evidence="replay", approver="ops")
        client.erase("gone", reason="asked")
        play(client, "open", {"b": 1})
        wait_until(lambda: client.top("final").revision == 2, "the correction", 30)
        expected = contents(client)
        assert expected["open"][0] == ("a", 55, 1)
        rankshard("ledger", "backup", folder / "backup.db", "--data", cluster.data)
        move = "ledger", "move", "--data", cluster.data, "--ledger", postgres.create_database()
        assert "already running" in rankshard(*move, status=1).stderr
    return folder, expected


@pytest.fixture
def data(original, tmp_path):
    return shutil.copytree(original[0] / "data", tmp_path / "data")


def test_a_sqlite_backup_brings_back_its_moment(original, data):
    folder, expected = original
    backup = folder / "backup.db"
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "exists" in rankshard("ledger", "backup", backup, "--data", data, status=1).stderr
    with local(data) as cluster, cluster.client() as client:
        play(client, "open", {"later": 1_000})
    for file in data.glob("ledger.db*"):
        file.unlink()
    shutil.copy(backup, data / "ledger.db")
    with local(data) as cluster, cluster.client() as client:
        assert contents(client) == expected
        assert_verified(client, "open", "final")


def test_a_failed_move_changes_nothing(data, postgres, tmp_path):
    dsn = postgres.create_database()
    with closing(sqlite3.connect(data / "ledger.db")) as ledger, ledger:
        # PostgreSQL refuses a NUL in text, and by then it has taken the earlier tables.
        ledger.execute("UPDATE players SET player_id = player_id || char(0)")
    failed = rankshard("ledger", "move", "--data", data, "--ledger", dsn, status=1)
    assert "seasons: 2 rows" in failed.stderr
    assert "the move failed" in failed.stderr
    assert postgres.execute(dsn, "SELECT count(*) FROM seasons") == "0"
    assert not (data / "ledger.moved").exists()
    rankshard("ledger", "admin-key", "first", "--ledger", dsn)
    taken = rankshard("ledger", "move", "--data", data, "--ledger", dsn, status=1)
    assert "holds a ledger already" in taken.stderr
    absent = rankshard("ledger", "move", "--data", tmp_path / "typo", "--ledger", dsn, status=1)
    assert "no ledger" in absent.stderr


def test_a_moved_ledger_serves_on_and_can_be_restored_and_widened(original, data, postgres):
    expected, dsn = original[1], postgres.create_database()
    rankshard("ledger", "move", "--data", data, "--ledger", dsn)
    with closing(sqlite3.connect(data / "ledger.db")) as ledger:
        for (table,) in ledger.execute("SELECT name FROM sqlite_schema WHERE type = 'table'"):
            [(rows,)] = ledger.execute(f"SELECT count(*) FROM {table}")
            assert postgres.execute(dsn, f"SELECT count(*) FROM {table}") == str(rows)
    with pytest.raises(FailedPrecondition, match="has moved to PostgreSQL"):
        local(data).start()

    with local(data, dsn) as cluster, cluster.client() as client:
        assert contents(client) == expected
        assert client.apply_scores("open", RETRIED).results[0].duplicate
        backup = postgres.backup(dsn)
        play(client, "open", {"later": 1_000})
        assert client.rank("open", "later").entry.rank == 1
        # Under a running cluster, whose shards are then ahead of the ledger.
        postgres.restore(dsn, backup)
        wait_until(lambda: client.top("open").total == len(expected["open"]), "the rebuild")
        assert contents(client) == expected
        with pytest.raises(PlayerNotFound):
            client.rank("open", "later")
        assert_verified(client, "open", "final")

    second = postgres.create_database()
    with local(data, dsn, second) as cluster, cluster.client() as client:
        client.create_season("wide")
        play(client, "wide", {f"p{number}": number for number in range(100)})
        assert 0 < int(postgres.execute(second, "SELECT count(*) FROM players")) < 100
        assert contents(client) == expected
        assert_verified(client, "wide")
