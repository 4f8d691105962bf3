"""Ledgers that 0.1.0 really wrote, on SQLite and on two PostgreSQL databases."""

import asyncio
import gzip
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import asyncpg
import pytest

from harness.servers import wait_until
from rankshard import FailedPrecondition, Outcome, SeasonNotFound, State
from rankshard.cli.local.cluster import LocalCluster
from rankshard.failpoints import Failpoint
from rankshard.ledger import Ledger, open_ledger
from rankshard.ledger.drivers import schema
from rankshard.ledger.drivers.postgres import PostgresDatabase
from rankshard.ledger.drivers.sqlite import SqliteDatabase
from tests.ledger.released import recording
from tests.ledger.released.recording import AUDIT, BANNED, ERASED, RETURNED, SEASONS, events_of
from tests.ledger.steps import sql, tables
from tests.support.clusters import QUICK

RELEASED = Path(recording.__file__).with_name("0.1.0")
# Dies in the middle of its third step, and prints what it reports.
KILLED = """
import asyncio, os, signal, sys
from rankshard.ledger import open_ledger, tuning
from rankshard.ledger.upgrade import steps
tuning.UPGRADE_ROWS, take, taken = 900, steps._step, []
async def step(*given):
    taken.append(await take(*given))
    if len(taken) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return taken[-1]
steps._step = step
async def main():
    ledger = await open_ledger(sys.argv[1], sys.argv[2:], lambda line: print(line, flush=True))
    await ledger.close()
asyncio.run(main())
"""
# One or more of these is in every transaction by which 0.1 changes anything.
OLD_WRITES = [
    "UPDATE meta SET term = 1 WHERE term <= 1",
    "UPDATE meta SET catalog_version = catalog_version + 1",
    "SELECT score, reached_at FROM players WHERE season_uid = 1",
    "DELETE FROM events WHERE season_uid = 1",
]


def unpacked(name):
    return gzip.decompress((RELEASED / f"{name}.gz").read_bytes())


@pytest.fixture
def old(place, tmp_path):
    """The data folder, the databases, and what 0.1 answered."""

    async def restore(number, dsn):
        connection = await asyncpg.connect(dsn)
        await connection.execute(unpacked(f"postgres-{number}.sql").decode())
        await connection.close()

    dsns = place[1]
    for number, dsn in enumerate(dsns):
        asyncio.run(restore(number, dsn))
    if not dsns:
        (tmp_path / "ledger.db").write_bytes(unpacked("ledger.db"))
    noted = json.loads(unpacked("postgres.json" if dsns else "sqlite.json"))
    (tmp_path / "keys.env").write_text(noted["keys"])
    for season in SEASONS:
        # It had no other, and no field for it.
        noted["seen"][season][0]["scoreFormat"] = "whole"
    return tmp_path, dsns, noted["seen"]


def unopened(data, dsns):
    databases = [PostgresDatabase(dsn, number) for number, dsn in enumerate(dsns)]
    return Ledger(databases or [SqliteDatabase(data / "ledger.db")])


def outcomes(results):
    return {(Outcome.Name(each.outcome)[8:], each.duplicate) for each in results}


def test_an_upgrade_that_is_killed_again_and_again_loses_nothing(old):
    data, dsns, seen = old
    command, runs = [sys.executable, "-c", KILLED, data, *dsns], []
    while not runs or runs[-1].returncode == -signal.SIGKILL:
        runs.append(subprocess.run(command, stdout=subprocess.PIPE, text=True))
    reports = "".join(run.stdout for run in runs)
    assert (runs[-1].returncode, len(runs) > 3) == (0, True)
    assert all(f" {word} " in reports for word in ("copied", "checked", "checksums"))

    with LocalCluster(data, ledger=dsns, environment=QUICK) as cluster, cluster.client() as client:
        assert recording.observe(client) == seen
        for season in SEASONS:
            assert list(client.verify(season, replay="open" in season))[-1].passed
        check_retries(client)
        check_erasures(client)
        check_work_left(client)
        for season in SEASONS:
            assert list(client.verify(season, replay="open" in season))[-1].passed


def check_retries(client):
    for season in SEASONS:
        kept = [each for each in events_of(season) if each.player_id not in (ERASED, RETURNED)]
        results = client.apply_scores(season, kept).results
        if "pruned" in season:
            assert not any(each.duplicate for each in results)
            assert not list(client.history(season, "regular"))
        else:
            assert all(each.duplicate for each in results)
        if "open" in season:
            assert outcomes(client.submit(season, BANNED, 1).results) == {("BANNED", False)}
            assert outcomes(client.submit(season, "new", 1).results) == {("APPLIED", False)}
        else:
            again = client.correct(season, "player3", 99, request_id="fix", **AUDIT)
            assert (again.results[0].duplicate, again.revision) == (True, 2)
            made = client.correct(season, "player9", 98, **AUDIT).revision
            assert made == len(client.list_revisions(season)) > 3
            assert sum(entry.erased for entry in client.top(season, revision=1).entries) == 2


def check_erasures(client):
    def send(player_id, is_old):
        events = [each for each in events_of("sum-open") if each.player_id == player_id]
        for event in () if is_old else events:
            event.Clear()
            event.player_id, event.score = player_id, 1
        return {name for name, _ in outcomes(client.apply_scores("sum-open", events).results)}

    assert send(ERASED, is_old=False) == {"SUPERSEDED"}
    assert client.readmit(ERASED, reason="came back").was_erased
    for player_id in (ERASED, RETURNED):
        assert send(player_id, is_old=True) == {"SUPERSEDED"}
        assert send(player_id, is_old=False) == {"APPLIED"}


def check_work_left(client):
    wait_until(lambda: client.get_season("closing").state == State.STATE_FINAL, "the close")
    client.erase(recording.LEAVING, reason="asked", request_id="unfinished")
    assert [each.player_id for each in client.top("closing").entries if not each.erased] == ["a"]
    with pytest.raises(SeasonNotFound):
        client.get_season("deleted")


async def test_servers_that_start_together_share_one_upgrade(old, monkeypatch):
    monkeypatch.setattr("rankshard.ledger.tuning.UPGRADE_ROWS", 300)
    monkeypatch.setattr("rankshard.ledger.tuning.UPGRADE_WAIT_SECONDS", 0.05)
    ledgers = await asyncio.gather(*(open_ledger(str(old[0]), old[1]) for _ in range(3)))
    assert not {"events_1", "players_1"} & set(await tables(ledgers[0]))
    for ledger in ledgers:
        await ledger.close()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE players SET standing = substr(standing, 1, 0) WHERE player_id = 'player2'",
        "UPDATE players SET recent = substr(recent, 11) WHERE player_id = 'player2'",
        "DELETE FROM spills WHERE number > 0",
        "DELETE FROM spills WHERE number < 0",
    ],
)
async def test_a_copy_that_does_not_add_up_drops_nothing(old, damage):
    ledger, steps = unopened(*old[:2]), []

    async def spoil():
        steps.append(None)
        if len(steps) == 2:
            await sql(ledger.databases[0], damage)

    with (
        Failpoint.UPGRADE_STEP_TAKEN.armed(spoil),
        pytest.raises(FailedPrecondition, match="add up"),
    ):
        await ledger.prepare()
    assert {"events_1", "players_1"} <= set(await tables(ledger))
    await ledger.close()


async def test_no_write_of_the_old_release_gets_in_once_the_upgrade_has_begun(old):
    data, dsns, _ = old

    async def passes(statement, dsn):
        try:
            if dsn:
                connection = await asyncpg.connect(dsn)
                try:
                    await connection.execute(statement)
                finally:
                    await connection.close()
            else:
                with closing(sqlite3.connect(data / "ledger.db")) as file:
                    file.execute(statement)
        except (sqlite3.OperationalError, asyncpg.PostgresError):
            return False
        return True

    async def try_all():
        return {await passes(each, dsn) for each in OLD_WRITES for dsn in dsns or [""]}

    assert await try_all() == {True}
    ledger = unopened(data, dsns)
    await schema.prepare(ledger.databases)
    assert await try_all() == {False}
    await ledger.close()
