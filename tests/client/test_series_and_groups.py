"""Batches in groups and series, and calls that must not drift with an alias."""

import asyncio
import secrets
from itertools import islice

import pytest

import rankshard
from rankshard import ScoreEvent, limits
from rankshard.v1 import leaderboard_pb2 as reads
from rankshard.v1 import operations_pb2 as operations
from rankshard.v1 import scores_pb2 as scores
from rankshard.v1 import seasons_pb2 as seasons

ALIAS, TODAY, TOMORROW = "s.daily", "s.daily.2027-03-28", "s.daily.2027-03-29"
PLAYERS = [f"p{number}" for number in range(60)]


def groups_of(number):
    """One in five has no country."""
    return {"country": f"c{number % 5}"} if number % 5 else {}


@pytest.fixture(scope="module")
def grouped(cluster):
    events = [
        ScoreEvent(player_id=each, score=number // 7, groups=groups_of(number))
        for number, each in enumerate(PLAYERS)
    ]
    with cluster.client() as client:
        rules = {"group_by": ["country"], "league_size": 4, "tiers": ["half:percent:50"]}
        client.create_season("grouped", **rules)
        client.wait_until_readable("grouped", client.apply_scores("grouped", events).write_token)
    return "grouped"


@pytest.fixture
def scripted(gateway):
    with rankshard.Client(gateway.address, "secret") as client:
        yield client


def comparable(answer):
    if isinstance(answer, Exception):
        return type(answer), str(answer)
    answer.ClearField("as_of")
    return answer


@pytest.mark.parametrize("group", ["", "country", "league", "country:c1"])
@pytest.mark.parametrize("call", ["rank", "neighbors"])
async def test_each_caller_of_a_batch_gets_their_own_group(async_client, grouped, call, group):
    options = {"group": group} | ({"radius": 1, "top": 2} if call == "neighbors" else {})
    sent, send = [], async_client._transport.call
    async_client._transport.call = lambda *given: sent.append(given) or send(*given)

    async def ask(player_ids):
        calls = (getattr(async_client, call)(grouped, each, **options) for each in player_ids)
        return list(map(comparable, await asyncio.gather(*calls, return_exceptions=True)))

    asked = [*PLAYERS, "nobody"]
    together = await ask(asked)
    assert len(sent) <= 2
    assert together == [(await ask([each]))[0] for each in asked]
    entries = [together[1].entry] if call == "rank" else together[1].entries
    assert [each.groups["country"] for each in entries if each.groups] == ["c1"]
    assert together[1].season_id == grouped


def test_a_job_in_parts_has_each_player_s_groups_and_total(client, grouped):
    asked = ["p1", "p0"] * (limits.MAX_BATCH // 2) + ["p2"]
    answer = client.ranks(grouped, asked, group="country")
    assert answer.groupings == ["country", "league"]
    assert answer.groups[::2] == ["c1", ""] * (limits.MAX_BATCH // 2) + ["c2"]
    assert (len(answer.totals), answer.totals[-1]) == (len(asked), 12)


async def test_events_to_a_series_travel_together_and_each_has_its_seasons(async_client):
    series = f"s-{secrets.token_hex(4)}"
    await async_client.create_series(series, periods=["14d", "all-time"], group_by=["country"])
    answers = await asyncio.gather(
        *(
            async_client.submit(series, each, number, groups=groups_of(number))
            for number, each in enumerate(PLAYERS)
        )
    )
    assert len({answer.write_token for answer in answers}) <= 2
    for number, answer in enumerate(answers):
        seen = [(each.season_id, each.score) for each in answer.results[0].seasons]
        assert seen == [(f"{series}.14d.1", number), (f"{series}.all-time", number)]
        assert answer.season_id == series
    await async_client.wait_until_readable(series, answers[-1].write_token)
    for period in ("14d", "all-time"):
        assert (await async_client.rank(f"{series}.{period}", PLAYERS[-1])).entry.rank == 1
    with pytest.raises(rankshard.SeasonNotFound):
        await async_client.wait_until_readable("no-such", answers[-1].write_token)


def test_a_watch_follows_a_real_reset(client):
    series = f"s-{secrets.token_hex(4)}"
    client.create_series(series, periods=["1s"], grace=0)
    first, *_, last = (each.season_id for each in islice(client.watch_top(f"{series}.1s"), 3))
    client.delete_series(series)
    assert int(first.rpartition(".")[2]) < int(last.rpartition(".")[2])


def test_a_watch_takes_a_new_season_s_lower_version_and_never_goes_back(gateway, scripted):
    updates = [(TODAY, 9), (TOMORROW, 2), (TODAY, 10), (TOMORROW, 1), (TOMORROW, 3)]
    gateway.script(
        reads.WatchTopRequest,
        [
            reads.WatchTopResponse(season_id=season, leaderboard_version=version, total=version)
            for season, version in updates
        ],
    )
    seen = [(each.season_id, each.total) for each in islice(scripted.watch_top(ALIAS), 3)]
    assert seen == [(TODAY, 9), (TOMORROW, 2), (TOMORROW, 3)]


def pages(kind):
    return [kind(season_id=TODAY, next_page_token="more")], [kind(season_id=TODAY)]


MANY = [f"p{number}" for number in range(limits.MAX_BATCH + 1)]
JOBS = {
    "pages": (reads.GetTopRequest, pages(reads.GetTopResponse), lambda c: list(c.pages(ALIAS))),
    "history": (
        scores.GetHistoryRequest,
        pages(scores.GetHistoryResponse),
        lambda c: list(c.history(ALIAS, "a")),
    ),
    "diff": (
        reads.DiffRevisionsRequest,
        pages(reads.DiffRevisionsResponse),
        lambda c: list(c.diff_revisions(ALIAS)),
    ),
    "ranks": (
        reads.BatchGetRanksRequest,
        [[reads.BatchGetRanksResponse(season_id=TODAY)]],
        lambda c: c.ranks(ALIAS, MANY),
    ),
    "ban": (
        scores.AdjustPlayersRequest,
        [[scores.AdjustPlayersResponse(season_id=TODAY, revision=2)]],
        lambda c: c.ban(ALIAS, MANY, reason="r"),
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_stays_with_the_season_of_its_first_answer(gateway, scripted, job):
    request, attempts, run = JOBS[job]
    gateway.script(request, *attempts)
    run(scripted)
    assert [each.season_id for each in gateway.requests] == [ALIAS, TODAY]


def test_a_resumed_export_keeps_its_season_and_its_grouping(gateway, scripted):
    broken = [
        reads.ExportResponse(season_id=TODAY, resume_token="on"),
        rankshard.Unavailable("gone"),
    ]
    gateway.script(reads.ExportRequest, broken, [reads.ExportResponse(season_id=TODAY)])
    assert len(list(scripted.export(ALIAS, group_by="league"))) == 2
    assert gateway.requests[1] == reads.ExportRequest(
        season_id=TODAY, group_by="league", resume_token="on"
    )


def test_a_close_and_a_check_wait_for_the_season_that_they_began_with(gateway, scripted):
    def season(state):
        return {"season_id": TODAY, "state": state}

    done = operations.VerifyResponse(progress={"finished": True})
    gateway.script(
        seasons.CloseSeasonRequest,
        [seasons.CloseSeasonResponse(season=season(seasons.STATE_CLOSING))],
    )
    gateway.script(
        seasons.GetSeasonRequest, [seasons.GetSeasonResponse(season=season(seasons.STATE_FINAL))]
    )
    gateway.script(reads.GetTopRequest, [reads.GetTopResponse()])
    gateway.script(operations.VerifyRequest, [rankshard.Unavailable("gone")], [done])
    scripted.close_season(ALIAS)
    list(scripted.verify(ALIAS))
    assert [each.season_id for each in gateway.requests] == [ALIAS, TODAY, TODAY] * 2


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda c: c.submit("s", "a", 1, groups="country:jp"), "groups cannot be"),
        (lambda c: c.submit("s", "a", 1, groups={"clan": 7}), "the group in 'clan' cannot be 7"),
        (lambda c: c.submit("s", "a", 1, profile_version="2"), "profile_version"),
        (lambda c: ScoreEvent(player_id="a", groups={"clan": 7}), "groups cannot"),
        (lambda c: c.rank("s", "a", group={"country": "jp"}), "group cannot be"),
        (lambda c: c.friends("s", ["a"], group="country:jp"), "no argument group"),
        (lambda c: c.create_season("s", group_by="country"), "group_by must be a list"),
        (lambda c: c.create_series("s", periods="daily"), "periods must be a list"),
        (lambda c: c.create_series("s", periods=["daily"], ends_at=1), "no argument ends_at"),
        (lambda c: list(c.list_seasons(state="over")), "open, closing, final"),
        (lambda c: c.player("a", after=[1]), "after cannot hold 1"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(scripted, call, said):
    with pytest.raises(rankshard.InvalidArgument, match=said):
        call(scripted)
