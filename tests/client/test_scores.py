"""Formats, tie-breaks, dense ranks, details and tiers through the clients."""

import asyncio
from decimal import Decimal

import pytest

from rankshard import (
    Action,
    Adjustment,
    Client,
    Outcome,
    ScoreEvent,
    Tiebreak,
    Tier,
    errors,
    limits,
)
from rankshard.v1 import leaderboard_pb2 as reads
from tests.support.clusters import ranked, readable

RICH = {
    "score_format": "decimal3",
    "tiebreaks": ["lap:asc:time3", Tiebreak(name="kills")],
    "ties": "dense",
    "details": True,
    "tiers": ["gold:percent:1", Tier(name="silver", score="0.5")],
}
# An entry's field for each column that has one value an entry.
COLUMNS = {
    "ranks": "rank",
    "scores": "score",
    "positions": "position",
    "score_texts": "score_text",
    "tiers": "tier",
    "metadata": "metadata",
    "event_ids": "event_id",
}


def fill(client, season, count):
    """Every three players tie."""
    events = [
        ScoreEvent(
            player_id=f"p{n}", score=n // 6, tiebreaks=[n // 3 % 2, 7], metadata=f"replay {n}"
        )
        for n in range(count)
    ]
    readable(client, season, client.apply_scores(season, events, timeout=60))
    return [event.player_id for event in events]


def assert_columns_are(columns, entries):
    for column, field in COLUMNS.items():
        assert getattr(columns, column) == [getattr(entry, field) for entry in entries], column
    for column in ("tiebreaks", "tiebreak_texts"):
        assert getattr(columns, column) == [
            one for each in entries for one in getattr(each, column)
        ]
    assert columns.achieved_microseconds == [each.achieved_at.ToMicroseconds() for each in entries]


def test_a_score_is_a_count_a_text_or_a_decimal(client, new_season):
    season = new_season({}, **RICH)
    client.submit(season, "a", 7587, tiebreaks=[89_179, 3])
    client.submit(season, "b", "7.587", tiebreaks=("1:29.179", "3"))
    client.submit(season, "c", Decimal("7.5870"), tiebreaks=[Decimal("89.179"), 3])
    client.submit(season, "d", score_text="7.587", tiebreaks=[89_179, "3"])
    events = [
        ScoreEvent(player_id="e", score=Decimal("7587E-3"), tiebreaks=["89.179", 3]),
        ScoreEvent(player_id="f", score=7587, tiebreaks=[89_179, Decimal(3)]),
    ]
    client.apply_scores(season, events)
    client.correct(season, "g", "7.587", tiebreaks=["1:29.179", 3], reason="lost")
    correction = Adjustment(
        player_id="h", action=Action.ACTION_CORRECT, score="7.587", tiebreaks=[89_179, "3"]
    )
    client.adjust_players(season, [correction], reason="lost")
    entries = client.top(season, after=client.apply_scores(season, []).write_token).entries
    assert [
        (each.rank, each.score, each.score_text, each.tiebreaks, each.tiebreak_texts)
        for each in entries
    ] == [(1, 7587, "7.587", [89_179, 3], ["1:29.179", "3"])] * 8
    for lap, rank in (("1:29.179", 1), (89_180, 2), (Decimal("89.178"), 1)):
        assert client.score_rank(season, Decimal("7.587"), tiebreaks=[lap, 3]).rank == rank
    assert client.score_rank(season, score_text="7", tiebreaks=[0, 0]).rank == 2


def test_what_the_season_cannot_take_is_refused_and_not_rounded(client, new_season):
    season = new_season({}, score_format="decimal3", tiebreaks=["lap:asc"])
    for score, options, cause in (
        ("7.5871", {"tiebreaks": [1]}, "decimals"),
        ("7.587", {}, "tie"),
        ("7.587", {"tiebreaks": [1], "metadata": "red"}, "details"),
    ):
        (result,) = client.submit(season, "a", score, **options).results
        assert (result.outcome, cause in result.message) == (Outcome.OUTCOME_INVALID, True), result
        with pytest.raises(errors.InvalidArgument, match=cause):
            client.correct(season, "a", score, reason="r", **options)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (
            lambda client: client.submit("s", "a", 7.0),
            "float is not exact. Give a str such as '7.0'",
        ),
        (lambda client: client.submit("s", "a", 1, tiebreaks=[0.5]), "tie-break cannot be 0.5"),
        (lambda client: client.correct("s", "a", 0.5, reason="r"), "float"),
        (lambda client: client.score_rank("s", 0.5), "float"),
        (lambda _: ScoreEvent(score=7.0), "float"),
        (lambda _: ScoreEvent(score=7, tiebreaks=[1, 2.0]), "float"),
        (lambda _: Adjustment(score=0.5), "float"),
        (lambda _: Tier(name="gold", score=0.5), "float"),
        (lambda _: ScoreEvent(score=7, tiebreaks=iter(["1", "2"])), "must be a list"),
        (lambda _: ScoreEvent(score=2**63), "64 bits"),
        (lambda client: client.submit("s", "a"), "score is missing"),
        (lambda client: client.submit("s", "a", 1, score_text="1"), "not both"),
        (lambda client: client.submit("s", "a", 1, tiebreaks="12"), "must be a list"),
        (lambda client: client.submit("s", "a", 1, tiebreaks={"lap": 1}), "must be a list"),
        (lambda client: client.submit("s", "a", 1, tiebreaks=[1, ""]), "cannot be empty"),
        (lambda client: client.submit("s", "a", Decimal("NaN")), "fits no score format"),
        (lambda client: client.submit("s", "a", Decimal("1E999999999")), "fits no score format"),
        (lambda client: client.submit("s", "a", 1, metadata={}), "metadata cannot be"),
        (lambda client: client.set_metadata("s", "a", None, reason="r"), "metadata cannot be"),
        (lambda client: client.create_season("s", min_total=0.5), "min_total cannot be 0.5"),
        (lambda client: client.create_season("s", max_score="0.5"), "max_score '0.5' has more"),
        (lambda client: client.create_season("s", score_format="float"), "decimal1 to decimal9"),
        (lambda client: client.create_season("s", tiebreaks="lap:asc"), "must be a list"),
        (lambda client: client.create_season("s", tiebreaks=["lap"]), "NAME:ORDER"),
        (lambda client: client.create_season("s", tiebreaks=["lap:up"]), "none of desc, asc"),
        (lambda client: client.create_season("s", tiers=["gold:percent:nan"]), "NAME:percent:P"),
        (lambda client: client.update_season("s", tiers=[("gold", 1)]), "rankshard.Tier"),
    ],
)
def test_a_score_or_a_rule_that_does_not_fit_is_named(gateway, call, named):
    with Client(gateway.address, "") as client, pytest.raises(errors.InvalidArgument, match=named):
        call(client)


def test_bounds_and_tiers_may_be_written_as_scores_are(client, new_season):
    bounds = {"min_score": "-0:01.5", "max_score": 90_000, "min_total": Decimal("0.25")}
    tiers = ["a:b:score:1:29.179", "top:rank:3", "some:percent:0.5"]
    season = new_season({}, operator="sum", score_format="time3", tiers=tiers, **bounds)
    rules = client.get_season(season)
    assert (rules.min_score, rules.max_score, rules.min_total) == (-1_500, 90_000, 250)
    assert list(rules.tiers) == [
        Tier(name="a:b", score=89_179, score_text="1:29.179"),
        Tier(name="top", rank=3),
        Tier(name="some", percent=0.5),
    ]
    assert client.update_season(season, grace=1).tiers == rules.tiers
    assert client.update_season(season, tiers=rules.tiers[:2]).tiers == rules.tiers[:2]
    assert not client.update_season(season, tiers=[]).tiers


def test_metadata_is_replaced_and_the_score_stays(client, new_season):
    season = new_season({}, details=True)
    client.submit(season, "a", 10, metadata="red", event_id="run-1")
    for metadata in ("blue", ""):
        token = client.set_metadata(season, "a", metadata, reason="moved").write_token
        entry = client.rank(season, "a", after=token).entry
        assert (entry.score, entry.metadata, entry.event_id) == (10, metadata, "run-1")


async def test_merged_calls_lose_no_field_and_ask_for_no_more_than_they_may(
    client, async_client, new_season
):
    season = new_season({}, **RICH)
    players = fill(client, season, 600)
    for call, options in (("rank", {}), ("neighbors", {"radius": limits.MAX_RADIUS})):
        calls = (getattr(async_client, call)(season, each, **options) for each in players)
        merged = await asyncio.gather(*calls)
        for player, answer in list(zip(players, merged, strict=True))[::37]:
            alone = getattr(client, call)(season, player, **options)
            alone.as_of.CopyFrom(answer.as_of)
            assert answer == alone
    own = next(each for each in merged[-1].entries if each.player_id == "p599")
    assert (own.rank, own.tier, own.metadata) == (2, "gold", "replay 599")


def test_a_read_in_parts_has_every_column_and_dense_ranks(client, new_season):
    season = new_season({}, **RICH)
    players = fill(client, season, limits.MAX_BATCH + 20)
    board = client.top(season, len(players)).entries
    assert {entry.tier for entry in board} == {"gold", "silver", ""}
    ids = [entry.player_id for entry in board]
    assert_columns_are(client.ranks(season, ids, include_positions=True), board)

    screens = client.batch_neighbors(season, ids[100:400], limits.MAX_RADIUS, top=2)
    assert_columns_are(screens, [entry for at in range(300) for entry in board[at : at + 201]])
    assert (screens.counts, screens.top_entries) == ([201] * 300, board[:2])

    friends = client.friends(season, reversed(ids[3:])).entries
    assert [(each.player_id, each.rank, each.tier, each.metadata) for each in friends] == [
        (each.player_id, each.rank - 1, each.tier, each.metadata) for each in board[3:]
    ]


def test_tiers_that_change_between_parts_do_not_shift_their_column(gateway):
    first = reads.BatchGetRanksResponse(ranks=[1] * limits.MAX_BATCH)
    second = reads.BatchGetRanksResponse(ranks=[1], tiers=["gold"])
    gateway.script(reads.BatchGetRanksRequest, [first], [second])
    with Client(gateway.address, "") as client:
        tiers = client.ranks("s", ["a"] * (limits.MAX_BATCH + 1)).tiers
    assert tiers == [""] * limits.MAX_BATCH + ["gold"]


def test_writes_too_large_for_one_call_are_split(client, new_season):
    season = new_season({}, details=True, operator="latest", tiebreaks=["lap:asc"])
    large = {"metadata": "é" * 512, "tiebreaks": ["1." + "0" * 400]}
    events = [
        ScoreEvent(player_id=f"{n // 2:0128}", match_id="m" * 128, score=n, **large)
        for n in range(limits.MAX_BATCH)
    ]
    assert sum(event.ByteSize() for event in events) > limits.MAX_MESSAGE_BYTES
    written = client.apply_scores(season, events, timeout=60)
    assert [result.score for result in written.results] == list(range(limits.MAX_BATCH))
    assert client.top(season, 1, after=written.write_token).total == limits.MAX_BATCH // 2

    corrections = [
        Adjustment(
            player_id=f"{n:0128}", action=Action.ACTION_CORRECT, score=f"{n}.{0:0400}", **large
        )
        for n in range(limits.MAX_BATCH)
    ]
    assert sum(each.ByteSize() for each in corrections) > limits.MAX_MESSAGE_BYTES
    written = client.adjust_players(season, corrections, reason="recount")
    assert [result.score for result in written.results] == list(range(limits.MAX_BATCH))
    top = client.top(season, 1, after=written.write_token)
    assert (top.total, ranked(top.entries)) == (limits.MAX_BATCH, f"{9_999:0128}#1")
    assert top.entries[0].metadata == large["metadata"]
