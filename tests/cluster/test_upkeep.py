"""What the leader does, and says, when its work keeps failing."""

import asyncio
import signal
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import asyncpg
import pytest

from harness.servers import wait_until
from rankshard import Outcome, RankshardError
from rankshard_coordinator.tuning import TOO_MANY_SHORT_TERMS
from tests.support.clusters import new_season, on_servers, play

FAIL = """CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN RAISE EXCEPTION ''out of order'' USING ERRCODE = TG_ARGV[0]; END'"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, quick = tmp_path_factory.mktemp("cluster"), {"RANKSHARD_LEASE_SECONDS": "2"}
    with on_servers(folder, quick, coordinators=2) as started:
        started.sql(FAIL)
        yield started


def make_commits_fail(cluster, database, change, table, code):
    """Returns what mends it."""
    dsn = cluster.dsns[database]
    cluster.postgres.execute(
        dsn,
        f"CREATE CONSTRAINT TRIGGER broken AFTER {change} ON {table} INITIALLY DEFERRED"
        f" FOR EACH ROW EXECUTE FUNCTION fail('{code}')",
    )
    return lambda: cluster.postgres.execute(dsn, f"DROP TRIGGER broken ON {table}")


@pytest.mark.parametrize(("database", "table"), [(0, "seasons"), (1, "heads")])
def test_an_update_that_fails_in_one_database_ends_in_one_deadline_for_all(
    cluster, client, database, table
):
    season, now = new_season(client), datetime.now(UTC)
    mend = make_commits_fail(cluster, database, "UPDATE", table, "53100")
    with pytest.raises(RankshardError):
        client.update_season(season, ends_at=now + timedelta(minutes=2), timeout=2)
    mend()
    has_end = client.get_season(season).HasField("ends_at")
    rounds = iter(range(10_000))

    def is_one_rule():
        scores = dict.fromkeys([f"{next(rounds)}-{number}" for number in range(20)], 1)
        results = play(client, season, scores, completed_at=now + timedelta(minutes=3))
        expected = Outcome.OUTCOME_OUT_OF_SEASON if has_end else Outcome.OUTCOME_APPLIED
        return {result.outcome for result in results} == {expected}

    wait_until(is_one_rule, "the heads to agree with the catalog")


def test_a_close_that_keeps_failing_is_logged_and_shown_and_ends_once_it_can(cluster, client):
    season = new_season(client, {"a": 1})
    mend = make_commits_fail(cluster, 0, "INSERT", "revision_chunks", "23000")
    client.close_season(season, wait=False)
    trouble = f"closing season {season} fails"
    status = cluster.status_when(lambda status: trouble in str(status.problems), "the trouble")
    log = cluster.servers[status.leader].log_file
    wait_until(lambda: trouble in log.read_text(), "the log")
    mend()
    wait_until(lambda: client.get_season(season).revision, "the close")


@pytest.mark.parametrize(
    ("job", "table", "shown"),
    [
        ("close", "revisions", "closing season {}: reading the ledger, 1 of 1"),
        ("prune", "blocks", "pruning season {}: 1 players read, 0 events"),
        ("delete", "blocks", "deleting season {}"),
        ("erase", "blocks", "season 1 of 1"),
    ],
)
def test_status_shows_how_far_a_long_job_has_got(cluster, client, job, table, shown):
    season = new_season(client)
    # In the first database, so that the job has come to them before it is held.
    player_id = next(id for n in range(99) if zlib.crc32((id := f"{season}{n}").encode()) % 2 == 0)
    play(client, season, {player_id: 1})
    if job == "prune":
        client.close_season(season)
    work = partial(client.erase, player_id, reason="asked")
    if job != "erase":
        work = partial(getattr(client, f"{job}_season"), season)
    with asyncio.Runner() as loop, ThreadPoolExecutor(1) as thread:
        holder = loop.run(asyncpg.connect(cluster.dsns[0]))
        loop.run(holder.execute(f"BEGIN; LOCK {table} IN SHARE MODE"))
        working = thread.submit(work)
        try:
            cluster.status_when(lambda status: shown.format(season) in str(status.jobs), "the job")
        finally:
            loop.run(holder.close())
        working.result()
    cluster.status_when(lambda status: not status.jobs, "its end")


def test_status_names_leaders_that_lose_their_lease_one_after_another(cluster):
    for _ in range(TOO_MANY_SHORT_TERMS + 1):
        old = cluster.servers[cluster.status_when(lambda status: status.leader, "a leader").leader]
        old.send_signal(signal.SIGSTOP)
        status = cluster.status_when(
            lambda status, old=old: status.leader not in ("", old.name) and status.as_of.seconds,
            "the next leader",
        )
        old.send_signal(signal.SIGCONT)
    assert not status.healthy
    assert "the lead keeps changing hands" in status.problems[0]
