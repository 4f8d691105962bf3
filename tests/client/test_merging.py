"""Concurrent calls that travel together, from tasks and from threads."""

import asyncio
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import pytest

import rankshard
from rankshard.client import tuning
from rankshard.v1 import leaderboard_pb2 as reads
from rankshard.v1 import scores_pb2 as scores

PATIENCE = 60
CALLERS = 40


@asynccontextmanager
async def from_tasks(address, key):
    async with rankshard.AsyncClient(address, key, timeout=PATIENCE) as client:

        def start(name, *arguments, **options):
            return asyncio.create_task(getattr(client, name)(*arguments, **options))

        start.waiting = lambda: CALLERS
        yield start


@asynccontextmanager
async def from_threads(address, key):
    with (
        rankshard.Client(address, key, timeout=PATIENCE) as client,
        ThreadPoolExecutor(2 * CALLERS) as pool,
    ):

        def start(name, *arguments, **options):
            return asyncio.wrap_future(pool.submit(getattr(client, name), *arguments, **options))

        merged = client._calls._merged
        start.waiting = lambda: sum(len(each.merger._queue) for each in list(merged.values()))
        yield start


@pytest.fixture(params=[from_tasks, from_threads])
def connect(request):
    return request.param


@pytest.fixture
async def start(connect, cluster):
    async with connect(
        *map(cluster.variables.get, ("RANKSHARD_ADDRESS", "RANKSHARD_KEY"))
    ) as start:
        yield start


@pytest.fixture
async def scripted(connect, gateway):
    """Also an event, until which the gateway holds its answers back."""
    released = threading.Event()
    async with connect(gateway.address, "") as start:
        try:
            yield start, released
        finally:
            released.set()


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.005)


async def outcomes(calls):
    return await asyncio.gather(*calls, return_exceptions=True)


def echo_events(released):
    def answer(request):
        released.wait(PATIENCE)
        results = [scores.Result(score=event.score) for event in request.events]
        return scores.ApplyScoresResponse(results=results, write_token="token")

    return answer


def echo_screens(gateway, released):
    def alone(request):
        released.wait(PATIENCE)
        return reads.GetNeighborsResponse(entries=[{"player_id": request.player_id}])

    def together(request):
        released.wait(PATIENCE)
        windows = [{"entries": [{"player_id": each}]} for each in request.player_ids]
        return reads.BatchGetNeighborsResponse(windows=windows)

    gateway.script(reads.GetNeighborsRequest, [alone])
    gateway.script(reads.BatchGetNeighborsRequest, [together])


async def test_screens_travel_together(gateway, scripted):
    start, released = scripted
    echo_screens(gateway, released)
    calls = [start("neighbors", "s", str(n), timeout=PATIENCE + n) for n in range(CALLERS)]
    await until(lambda: start.waiting() >= CALLERS - tuning.THREAD_LANES)
    released.set()
    answers = await asyncio.gather(*calls)
    assert [each.entries[0].player_id for each in answers] == list(map(str, range(CALLERS)))
    assert len(gateway.requests) <= tuning.THREAD_LANES + 1


async def test_events_travel_together_and_keep_their_ids_through_a_retry(gateway, scripted):
    start, released = scripted

    def fail(_):
        released.wait(PATIENCE)
        return rankshard.LedgerUnavailable("down")

    gateway.script(
        scores.ApplyScoresRequest, *[[fail]] * (tuning.THREAD_LANES + 1), [echo_events(released)]
    )
    calls = [start("submit", "s", "a", score) for score in range(CALLERS)]
    await until(lambda: start.waiting() >= CALLERS - tuning.THREAD_LANES)
    released.set()
    answers = await asyncio.gather(*calls)
    assert [[one.score for one in each.results] for each in answers] == [
        [n] for n in range(CALLERS)
    ]
    assert {each.write_token for each in answers} == {"token"}
    sent = [(event.score, event.event_id) for each in gateway.requests for event in each.events]
    assert len(sent) > len(set(sent)) == len({event_id for _, event_id in sent}) == CALLERS
    assert max(len(each.events) for each in gateway.requests) >= CALLERS - tuning.THREAD_LANES


async def test_each_caller_keeps_its_own_deadline(gateway, scripted):
    start, released = scripted
    echo_screens(gateway, released)
    patient = [start("neighbors", "s", str(n)) for n in range(CALLERS)]
    hasty = [start("neighbors", "s", "hasty", timeout=seconds) for seconds in (0.2, 0.001, -1)]
    assert [type(each) for each in await outcomes(hasty)] == [rankshard.DeadlineExceeded] * 3
    released.set()
    answers = await asyncio.gather(*patient)
    assert [each.entries[0].player_id for each in answers] == list(map(str, range(CALLERS)))
    asked = [
        name
        for each in gateway.requests
        for name in getattr(each, "player_ids", None) or [each.player_id]
    ]
    assert sorted(name for name in asked if name != "hasty") == sorted(map(str, range(CALLERS)))


async def test_an_odd_timeout_or_option_spoils_no_other_answer(start, new_season):
    season = new_season()
    mistyped = start("neighbors", season, "a", 10.0)
    timeouts = [math.nan, *[math.inf, 1e18, PATIENCE] * 9]
    calls = [start("neighbors", season, "a", 10, timeout=each) for each in timeouts]
    not_a_number, *answers = await outcomes(calls)
    await outcomes([mistyped])
    assert isinstance(not_a_number, rankshard.InvalidArgument)
    assert [len(each.entries) for each in answers] == [5] * 27


async def test_closing_fails_every_call_that_waits_and_every_later_one(
    gateway, scripted, monkeypatch
):
    start, released = scripted
    monkeypatch.setattr("rankshard.client.tuning.SCREENS_A_BATCH", 2)
    echo_screens(gateway, released)
    calls = [start("neighbors", "s", str(n)) for n in range(CALLERS)]
    await until(lambda: gateway.requests)
    await start("close")
    errors = await outcomes([*calls, start("top", "s"), start("submit", "s", "a", 1)])
    assert {(type(each), str(each)) for each in errors} == {
        (rankshard.FailedPrecondition, "the client is closed")
    }


async def test_the_last_of_a_player_s_events_in_a_batch_is_the_latest(async_client, new_season):
    season = new_season(operator="latest")
    answers = await asyncio.gather(*(async_client.submit(season, "z", n) for n in range(CALLERS)))
    assert [each.results[0].score for each in answers] == list(range(CALLERS))


async def test_an_outage_is_named_at_each_caller_s_deadline(gateway, scripted):
    gateway.script(scores.ApplyScoresRequest, [rankshard.LedgerUnavailable("the ledger is down")])
    errors = await outcomes(scripted[0]("submit", "s", "a", n, timeout=2) for n in range(9))
    assert [str(each) for each in errors] == ["the ledger is down"] * 9
    assert len(set(map(id, errors))) == 9


async def test_a_merged_answer_is_the_one_that_a_lone_call_gets(start, client, new_season):
    season = new_season({f"p{n}": n // 3 for n in range(30)})
    client.close_season(season)
    names = [f"p{n}" for n in range(CALLERS)] + ["", "..", "a\0", "x" * 129]
    for call, options in (("rank", {}), ("neighbors", {}), ("neighbors", {"radius": 2, "top": 4})):
        answers = await outcomes([start(call, season, name, **options) for name in names])
        kinds = [type(each) for each in answers[30:]]
        assert (
            kinds == [rankshard.PlayerNotFound] * (CALLERS - 30) + [rankshard.InvalidArgument] * 4
        )
        for name, merged in zip(names, answers, strict=True):
            try:
                alone = getattr(client, call)(season, name, **options)
            except rankshard.RankshardError as error:
                assert (type(merged), str(merged)) == (type(error), str(error))
            else:
                alone.as_of.CopyFrom(merged.as_of)
                assert merged == alone


async def test_one_bad_event_spoils_no_other(start, client, new_season):
    season = new_season(operator="sum")
    calls = [start("submit", season, "sum", 1) for _ in range(CALLERS)]
    calls.insert(9, start("submit", season, "", 1))
    calls.insert(9, start("submit", season, "huge", 1, match_id="x" * 17 * 2**20, timeout=2))
    calls.insert(9, start("submit", "no-such-season", "sum", 1))
    answers = await outcomes(calls)
    absent, huge, nameless = (answers.pop(9) for _ in range(3))
    assert isinstance(absent, rankshard.SeasonNotFound)
    assert isinstance(huge, rankshard.RankshardError)
    assert nameless.results[0].outcome == rankshard.Outcome.OUTCOME_INVALID
    assert sorted(each.results[0].score for each in answers) == list(range(1, CALLERS + 1))
    for each in answers:
        entry = client.rank(season, "sum", after=each.write_token).entry
        assert entry.score >= each.results[0].score
