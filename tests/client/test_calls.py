"""Both clients against a real cluster."""

import asyncio
import signal
from datetime import UTC, datetime

import pytest

from rankshard import Adjustment, Client, Outcome, ScoreEvent, State, errors


def standings(answer):
    return " ".join(f"{entry.player_id}#{entry.rank}" for entry in answer.entries)


def test_each_read(client, new_season):
    season = new_season()
    assert standings(client.top(season)) == "a#1 b#2 c#2 d#4 e#5"
    assert standings(client.top(season, from_rank=2, to_rank=2)) == "b#2 c#2"
    assert [standings(page) for page in client.pages(season, 2)] == ["a#1 b#2", "c#2 d#4", "e#5"]
    assert standings(client.neighbors(season, "d", 1)) == "c#2 d#4 e#5"
    assert standings(client.neighbors(season, "d", 0)) == "d#4"
    assert standings(client.friends(season, ["e", "c", "nobody"])) == "c#1 e#2"
    assert client.score_rank(season, 0).rank == 6
    answer = client.ranks(season, ["c", "nobody", "a"])
    assert (answer.ranks, answer.scores) == ([2, 0, 1], [40, 0, 50])


async def test_a_merged_rank_equals_a_single_one(client, async_client, new_season):
    season = new_season()
    merged = await asyncio.gather(*(async_client.rank(season, player) for player in "abcde"))
    single = [client.rank(season, player) for player in "abcde"]
    for answer in [*merged, *single]:
        assert answer.HasField("as_of")
        answer.ClearField("as_of")
    assert merged == single


def test_jobs_over_the_limits_are_split(client, new_season):
    scores = {f"player-{number:05}": number // 3 for number in range(12_000)}
    season = new_season(scores)
    expected = {player: 12_000 - 3 * score - 2 for player, score in scores.items()}
    listed = sorted(expected.items(), key=lambda pair: (pair[1], pair[0]))
    assert client.ranks(season, scores).ranks == list(expected.values())
    for answer, size in (
        (client.top(season, 2_500), 2_500),
        (client.friends(season, scores), None),
    ):
        assert [(entry.player_id, entry.rank) for entry in answer.entries] == listed[:size]
    runs = client.export(season, live=True)
    assert [pair for run in runs for pair in zip(run.player_ids, run.ranks, strict=True)] == listed


def test_events_without_ids_keep_their_order_under_latest(client, new_season):
    season = new_season(operator="latest")
    events = [ScoreEvent(player_id="a", score=score) for score in range(200, 0, -1)]
    token = client.apply_scores(season, events).write_token
    assert client.rank(season, "a", after=token).entry.score == 1


async def test_an_empty_write_covers_the_concurrent_ones_before_it(async_client, new_season):
    season = new_season(operator="sum")
    await asyncio.gather(*(async_client.submit(season, "e", 1) for _ in range(50)))
    token = (await async_client.apply_scores(season, [])).write_token
    assert (await async_client.rank(season, "e", after=token)).entry.score == 60


def test_a_closed_season_is_revised_and_both_revisions_stay(client, new_season):
    season = new_season()
    with pytest.raises(errors.SeasonNotFinal):
        list(client.export(season))
    notices = client.watch_revisions(season)
    assert client.close_season(season).state == State.STATE_FINAL
    assert client.top(season).state == State.STATE_FINAL
    assert next(notices).revision.revision == 1
    assert client.submit(season, "e", 99).results[0].outcome == Outcome.OUTCOME_OUT_OF_SEASON
    audit = {"reason": "cheating", "evidence": "replay 7", "approver": "lead"}
    assert client.ban(season, ["a"], **audit).revision == 2
    assert next(notices).revision.revision == 2
    notices.close()
    assert standings(client.top(season, 1, revision=1)) == "a#1"
    assert standings(client.top(season, 1, revision=2)) == "b#1"
    (page,) = client.diff_revisions(season)
    assert [difference.player_id for difference in page.differences] == ["a"]


def test_errors_are_typed(cluster, client, new_season):
    season = new_season()
    with pytest.raises(errors.SeasonNotFound):
        client.rank("no-such-season", "a")
    with pytest.raises(errors.PlayerNotFound):
        client.rank(season, "nobody")
    with pytest.raises(errors.LimitExceeded, match="radius"):
        client.neighbors(season, "a", 101)
    with cluster.client("read") as reader, pytest.raises(errors.PermissionDenied):
        reader.submit(season, "a", 1)
    address = cluster.variables["RANKSHARD_ADDRESS"]
    with Client(address, "wrong") as stranger, pytest.raises(errors.Unauthenticated):
        stranger.top(season)


def test_mistaken_arguments_are_named(client):
    with pytest.raises(errors.InvalidArgument, match="not one id"):
        client.ranks("s", "abc")
    with pytest.raises(errors.InvalidArgument, match="64 bits"):
        client.submit("s", "a", 2**63)
    with pytest.raises(errors.InvalidArgument, match="no time zone"):
        client.submit("s", "a", 1, completed_at=datetime(2030, 1, 1))


def test_a_write_across_a_gateway_crash_counts_once(cluster, client, new_season):
    season = new_season(operator="sum")
    cluster.servers["gateway-0"].send_signal(signal.SIGKILL)
    token = client.submit(season, "e", 5, timeout=60).write_token
    assert client.rank(season, "e", after=token).entry.score == 15


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda client: client.rank("s", 42), "player_id cannot be 42"),
        (lambda client: client.submit("s", 42, 1), "player_id cannot be 42"),
        (lambda client: client.ranks("s", ["a", 42]), "player_ids cannot hold 42"),
        (lambda client: client.ban("s", [42], reason="r"), "player_id cannot be 42"),
        (lambda client: client.top(7), "season cannot be 7"),
        (lambda client: client.submit(["s"], "a", 1), "season cannot be"),
        (lambda client: client.submit("s", "a", 1.5), "score cannot be 1.5"),
        (lambda client: client.submit("s", "a", 1, completed_at="now"), "completed_at cannot"),
        (lambda client: client.apply_scores("s", [{"player_id": "a"}]), "events .* not a dict"),
        (lambda client: client.friends("s", ["a"], region="eu"), "no argument region"),
        (lambda client: client.neighbors("s", "a", radius="9"), "radius cannot be '9'"),
        (lambda client: client.top("s", max_staleness="2s"), "max_staleness cannot"),
        (lambda client: client.top("s", None), "limit cannot be None"),
        (lambda client: client.friends("s", [["a"]]), "player_ids cannot hold"),
        (lambda client: client.adjust_players("s", [{}], reason="r"), "adjustments .* not a dict"),
        (lambda _: ScoreEvent(player_id=42), "player_id cannot be 42"),
        (lambda _: ScoreEvent(completed_at=datetime(2024, 3, 1)), "completed_at has no time zone"),
        (lambda _: Adjustment(completed_at=datetime(2024, 3, 1)), "completed_at has no time zone"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(client, call, named):
    with pytest.raises(errors.InvalidArgument, match=named):
        call(client)


def test_a_score_event_is_still_the_apis_own_message():
    event = ScoreEvent(player_id="a", completed_at=datetime(2024, 3, 1, tzinfo=UTC))
    assert isinstance(event, ScoreEvent)
    assert ScoreEvent.FromString(event.SerializeToString()) == event
