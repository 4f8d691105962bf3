"""Retries, deadlines and resumption, against a gateway that fails on cue."""

import asyncio
import threading
from itertools import islice

import pytest

import rankshard
from harness.servers import free_port
from rankshard.v1 import leaderboard_pb2 as reads
from rankshard.v1 import operations_pb2 as operations
from rankshard.v1 import scores_pb2 as scores
from rankshard.v1 import seasons_pb2 as seasons


@pytest.fixture
def client(gateway):
    with rankshard.Client(gateway.address, "secret") as client:
        yield client


def ranks_by_number(request):
    """Player "7" has rank 7, and player "0" is not on the board."""
    numbers = [int(player_id) for player_id in request.player_ids]
    return reads.BatchGetRanksResponse(
        leaderboard_version=9, total=1000, ranks=numbers, scores=numbers, positions=numbers
    )


def windows_by_number(request):
    ranks = map(int, request.player_ids)
    windows = [{"entries": [{"rank": rank}] if rank else []} for rank in ranks]
    return reads.BatchGetNeighborsResponse(leaderboard_version=9, total=1000, windows=windows)


def test_a_retried_write_is_the_same_write(gateway, client):
    applied = scores.ApplyScoresResponse(write_token="token")
    gateway.script(
        scores.ApplyScoresRequest,
        [rankshard.Unavailable("down")],
        [rankshard.Overloaded("busy")],
        [applied],
    )
    assert client.submit("s", "a", 5).write_token == "token"
    first, *retries = gateway.requests
    assert first.events[0].event_id
    assert retries == [first, first]


def test_encoded_events_are_sent_and_retried_as_they_are(gateway, client):
    applied = scores.ApplyScoresResponse(write_token="token")
    gateway.script(scores.ApplyScoresRequest, [rankshard.Unavailable("down")], [applied])
    events = [scores.ScoreEvent(event_id="e", player_id="a", score=0)]
    encoded = scores.ApplyScoresRequest(events=events).SerializeToString()
    assert client.apply_encoded_scores("s", encoded) == applied
    assert gateway.requests == [scores.ApplyScoresRequest(season_id="s", events=events)] * 2


def test_a_retried_admin_write_keeps_its_request_id(gateway, client):
    done = scores.AdjustPlayersResponse()
    gateway.script(scores.AdjustPlayersRequest, [rankshard.Unavailable("down")], [done])
    client.ban("s", ["a"], reason="cheating")
    first, second = gateway.requests
    assert first.request_id == second.request_id != ""


def test_retries_end_at_the_deadline_with_the_cause(gateway, client):
    gateway.script(scores.ApplyScoresRequest, [rankshard.LedgerUnavailable("the ledger is down")])
    with pytest.raises(rankshard.LedgerUnavailable, match="the ledger is down"):
        client.submit("s", "a", 5, timeout=0.5)


@pytest.mark.parametrize(
    "error", [rankshard.TooStale("behind"), rankshard.VersionExpired("gone", page_token="next")]
)
def test_an_answer_is_typed_and_not_retried(gateway, client, error):
    gateway.script(reads.GetTopRequest, [error])
    with pytest.raises(type(error)) as raised:
        client.top("s")
    assert (str(raised.value), raised.value.metadata) == (str(error), error.metadata)
    assert len(gateway.requests) == 1


def test_a_key_is_never_created_twice(gateway, client):
    gateway.script(operations.CreateKeyRequest, [rankshard.Unavailable("down")])
    with pytest.raises(rankshard.Unavailable):
        client.create_key("match", "write")
    assert len(gateway.requests) == 1


def test_a_silent_gateway_does_not_hold_a_call_or_a_stream(gateway, client):
    released = threading.Event()
    gateway.script(
        reads.GetTopRequest, [lambda _: released.wait() and rankshard.Unavailable("late")]
    )
    gateway.script(
        reads.ExportRequest, [lambda _: released.wait() and rankshard.Unavailable("late")]
    )
    try:
        with pytest.raises(rankshard.DeadlineExceeded):
            client.top("s", timeout=0.1)
        with pytest.raises(rankshard.DeadlineExceeded):
            list(client.export("s", timeout=0.1))
    finally:
        released.set()


def test_a_wrong_address_is_named_without_waiting_for_a_long_deadline():
    address = f"127.0.0.1:{free_port()}"
    with (
        rankshard.Client(address, "", connect_timeout=0.2) as client,
        pytest.raises(rankshard.Unavailable) as raised,
    ):
        client.close_season("s")
    assert address in str(raised.value)


def test_the_parts_of_a_big_read_do_not_mix_versions(gateway, client):
    gateway.script(reads.BatchGetRanksRequest, [ranks_by_number])
    answer = client.ranks("s", map(str, range(25_000)), after="token")
    assert list(answer.ranks) == list(range(25_000))
    asked = [(request.version, request.after) for request in gateway.requests]
    assert asked == [(0, "token"), (9, ""), (9, "")]


async def test_a_broken_export_resumes_without_a_repeat_or_a_gap(gateway, client):
    first = reads.ExportResponse(player_ids=["a"], resume_token="after-a")
    last = reads.ExportResponse(player_ids=["b"])
    broken = [first, rankshard.Unavailable("down")]
    gateway.script(reads.ExportRequest, broken, [last], broken, [last])
    assert list(client.export("s")) == [first, last]
    async with rankshard.AsyncClient(gateway.address, "") as other:
        assert [run async for run in other.export("s")] == [first, last]
    assert [request.resume_token for request in gateway.requests] == ["", "after-a"] * 2


def test_an_export_that_stops_early_is_not_taken_for_whole(gateway, client):
    gateway.script(reads.ExportRequest, [reads.ExportResponse(resume_token="more")])
    with pytest.raises(rankshard.Unavailable, match="before its last entry"):
        list(client.export("s"))


def test_a_broken_watch_resumes_after_the_last_revision(gateway, client):
    one, two, three = (seasons.WatchRevisionsResponse(resume_token=token) for token in "123")
    gateway.script(seasons.ListSeasonsRequest, [seasons.ListSeasonsResponse()])
    gateway.script(
        seasons.WatchRevisionsRequest, [one, rankshard.Unavailable("down")], [two], [three]
    )
    assert list(islice(client.watch_revisions(), 3)) == [one, two, three]
    assert [request.resume_token for request in gateway.requests[1:]] == ["", "1", "2"]


def test_a_failed_close_says_why(gateway, client):
    closing = seasons.Season(state=seasons.STATE_CLOSING)
    stuck = seasons.Season(state=seasons.STATE_CLOSING, problem="the score sum differs")
    gateway.script(seasons.CloseSeasonRequest, [seasons.CloseSeasonResponse(season=closing)])
    gateway.script(seasons.GetSeasonRequest, [seasons.GetSeasonResponse(season=stuck)])
    with pytest.raises(rankshard.ReconciliationFailed, match="the score sum differs"):
        client.close_season("s")


async def test_concurrent_ranks_travel_together_and_each_gets_its_own_answer(gateway):
    gateway.script(reads.BatchGetNeighborsRequest, [windows_by_number])
    async with rankshard.AsyncClient(gateway.address, "") as client:
        calls = [client.rank("s", str(number)) for number in range(1000)]
        absent, *answers = await asyncio.gather(*calls, return_exceptions=True)
    assert isinstance(absent, rankshard.PlayerNotFound)
    assert [answer.entry.rank for answer in answers] == list(range(1, 1000))
    assert len(gateway.requests) == 1


async def test_ranks_with_other_options_are_not_merged(gateway):
    gateway.script(reads.GetRankRequest, [reads.GetRankResponse()])
    async with rankshard.AsyncClient(gateway.address, "") as client:
        await asyncio.gather(
            client.rank("s", "1"), client.rank("s", "2", region="eu"), client.rank("t", "3")
        )
    asked = {(each.season_id, each.region, each.player_id) for each in gateway.requests}
    assert asked == {("s", "", "1"), ("s", "eu", "2"), ("t", "", "3")}


async def test_a_cancelled_caller_does_not_fail_those_merged_with_it(gateway):
    gateway.script(reads.BatchGetNeighborsRequest, [windows_by_number])
    async with rankshard.AsyncClient(gateway.address, "") as client:
        leaving, *staying = (asyncio.create_task(client.rank("s", player)) for player in "123")
        await asyncio.sleep(0)
        leaving.cancel()
        assert [(await each).entry.rank for each in staying] == [2, 3]


async def test_an_error_reaches_every_merged_caller(gateway):
    gateway.script(reads.BatchGetNeighborsRequest, [rankshard.SeasonNotFound("no such season")])
    async with rankshard.AsyncClient(gateway.address, "") as client:
        calls = [client.rank("s", player) for player in "12"]
        errors = await asyncio.gather(*calls, return_exceptions=True)
    assert [type(error) for error in errors] == [rankshard.SeasonNotFound] * 2


def test_a_split_write_s_token_is_not_that_of_its_last_part(gateway, client):
    def answer(request):
        results = [scores.Result()] * len(request.events)
        return scores.ApplyScoresResponse(results=results, write_token="part" if results else "all")

    gateway.script(scores.ApplyScoresRequest, [answer])
    events = [scores.ScoreEvent(player_id="a", score=1)] * 10_001
    assert client.apply_scores("s", events).write_token == "all"
    assert client.apply_scores("s", events[1:]).write_token == "part"


def test_a_watch_neither_goes_back_nor_repeats_on_another_gateway(gateway, client):
    def top(version, total):
        return reads.WatchTopResponse(leaderboard_version=version, total=total)

    gateway.script(
        reads.WatchTopRequest,
        [top(5, 2), rankshard.Unavailable("down")],
        [top(4, 1), top(6, 2), top(7, 3)],
    )
    assert list(islice(client.watch_top("s"), 2)) == [top(5, 2), top(7, 3)]
