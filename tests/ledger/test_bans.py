"""A ban everywhere, step by step, with writers in between."""

import asyncio

import pytest

from rankshard import ScoreEvent
from rankshard.failpoints import Failpoint
from rankshard.ledger import open_ledger
from rankshard.ledger.erasure.requests import Kind
from rankshard.v1.scores_pb2 import OUTCOME_BANNED
from tests.ledger.steps import TERM, create, send, send_columns


async def record(ledger, kind, player_id="cheat"):
    request = await ledger.requests.request(player_id, player_id, "admin", "why", kind)
    await ledger.bans.record(request, TERM)
    return request


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [(Kind.BAN, "APPLIED", "BANNED"), (Kind.UNBAN, "BANNED", "APPLIED")],
)
async def test_a_first_write_that_missed_the_record_is_found(postgres, kind, before, after):
    ledger = await open_ledger("", [postgres.create_database()])
    season, decided, may_commit = await create(ledger), asyncio.Event(), asyncio.Event()
    if kind is Kind.UNBAN:
        await record(ledger, Kind.BAN)

    async def pause():
        decided.set()
        await may_commit.wait()

    with Failpoint.BEFORE_COMMIT.armed(pause):
        writing = asyncio.ensure_future(send(ledger, season, ("cheat", "1", 1)))
        await decided.wait()
    request = await record(ledger, kind)
    locating = asyncio.ensure_future(ledger.bans.locate("cheat", [season]))
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    while not locating.done() and postgres.execute(postgres.dsn(), waiting) == "0":
        await asyncio.sleep(0.01)
    may_commit.set()
    assert ((await writing)[0][0], await locating) == (before, (season.uid,))
    await ledger.bans.apply(request, [season])
    assert await send(ledger, season, ("cheat", "2", 2)) == [(after, 1 + (kind is Kind.UNBAN))]
    await ledger.close()


async def test_a_deposed_leader_s_ban_does_not_undo_an_unban(ledger):
    season = await create(ledger)
    await send(ledger, season, ("cheat", "1", 1))
    await ledger.bans.apply(ban := await record(ledger, Kind.BAN), [season])
    await ledger.bans.apply(await record(ledger, Kind.UNBAN), [season])
    await ledger.bans.apply(ban, [season])
    assert await send(ledger, season, ("cheat", "2", 2)) == [("APPLIED", 2)]


@pytest.mark.parametrize("banned", [1, 10, 11, 12])
async def test_an_import_meets_the_bans_whether_they_are_few_or_many(ledger, banned):
    for number in range(banned):
        await record(ledger, Kind.BAN, f"p{number}")
    events = [ScoreEvent(player_id=f"p{number}", event_id="e", score=1) for number in range(44)]
    written = await send_columns(ledger, await create(ledger), events)
    assert (written.answers.outcomes == OUTCOME_BANNED).tolist() == [n < banned for n in range(44)]
