"""What a healthy cluster answers: the faults that other leaderboards shipped, and random play."""

import json
import random
import time
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

import rankshard
from chaos.checker.model import HIGHEST, LOWEST, Rules, Season, Write
from chaos.traffic.questions import entries_of
from chaos.traffic.writer import request_for, results_of
from harness.servers import PATIENCE, wait_until
from tests.product.support import Http
from tests.support.clusters import FIVE, new_season, play, ranked, readable
from tests.support.reads import check_reads

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def season(client):
    return new_season(client, FIVE)


def outcomes(results):
    return [rankshard.Outcome.Name(result.outcome).removeprefix("OUTCOME_") for result in results]


def test_rank_is_neither_position_nor_dense_rank(client, season):
    assert ranked(client.top(season).entries) == "a#1 b#2 c#2 d#4 e#5"


def test_rank_is_not_taken_from_the_page_offset(client, season):
    second = client.top(season, 2, page_token=client.top(season, 2).next_page_token)
    assert ranked(second.entries) == ranked(client.top(season, 2, start=3).entries) == "c#2 d#4"
    first = client.top(season, 2, page_token=second.previous_page_token)
    assert (ranked(first.entries), first.previous_page_token) == ("a#1 b#2", "")


def test_ties_have_one_order_however_they_arrive(client):
    for order in permutations("zxy"):
        season = new_season(client, dict.fromkeys(order, 7))
        assert ranked(client.top(season).entries) == "x#1 y#1 z#1"


def test_paging_does_not_shift_while_scores_change(client, season):
    first = client.top(season, 2)
    play(client, season, {"f": 60})
    assert ranked(client.top(season, 2, page_token=first.next_page_token).entries) == "c#2 d#4"


def test_neighbours_agree_with_the_top_and_are_clipped_at_the_edges(client, season):
    assert ranked(client.neighbors(season, "d", 1).entries) == "c#2 d#4 e#5"
    assert ranked(client.neighbors(season, "a", 2).entries) == "a#1 b#2 c#2"
    assert ranked(client.neighbors(season, "e", 2).entries) == "c#2 d#4 e#5"


def test_zero_is_not_absent(client):
    season = new_season(client, {"x": 0, "y": 0})
    assert [client.rank(season, name).entry.rank for name in "xy"] == [1, 1]
    with pytest.raises(rankshard.PlayerNotFound):
        client.rank(season, "z")
    with pytest.raises(rankshard.SeasonNotFound):
        client.rank("no-such-season", "x")


def test_absent_is_not_zero_and_a_malformed_event_spoils_no_other(client, season):
    results = play(client, season, {"f": None, "": 1, "..": 1, "a\0": 99, "x" * 129: 1, "e": 11})
    assert outcomes(results) == ["INVALID"] * 5 + ["APPLIED"]
    assert "score is missing" in results[0].message
    assert ranked(client.top(season).entries) == "a#1 b#2 c#2 d#4 e#5"
    with pytest.raises(rankshard.InvalidArgument, match="control character"):
        client.ranks(season, ["aaa", "aaa\0"])


def test_scores_do_not_overflow_their_range(client):
    season = new_season(client, max_score=1_000_000)
    results = play(client, season, {"a": 1_000_000, "b": 1_000_001, "c": 2**31})
    assert outcomes(results) == ["APPLIED", "INVALID", "INVALID"]


def test_a_worse_score_leaves_no_ghost(client, season):
    [result] = play(client, season, {"a": 45})
    assert (result.score, client.rank(season, "a").entry.score, client.top(season).total) == (
        50,
        50,
        5,
    )


def test_a_removal_leaves_no_old_ranks_and_a_later_result_counts(client, season):
    readable(client, season, client.remove(season, ["a"], reason="test"))
    assert ranked(client.top(season).entries) == "b#1 c#1 d#3 e#4"
    assert outcomes(play(client, season, {"a": 99}, completed_at=LONG_AGO)) == ["SUPERSEDED"]
    assert outcomes(play(client, season, {"a": 1})) == ["APPLIED"]


def test_a_banned_player_counts_nowhere_until_unbanned(client):
    season = new_season(client, regions=["eu"])
    play(client, season, FIVE, region="eu")
    readable(client, season, client.ban(season, ["a"], reason="test"))
    for region in ("", "eu"):
        assert ranked(client.top(season, 1, region=region).entries) == "b#1"
        assert client.rank(season, "b", region=region).entry.rank == 1
        assert ranked(client.neighbors(season, "b", 1, region=region).entries) == "b#1 c#1"
    [friend] = client.friends(season, ["a", "b"]).entries
    assert (friend.player_id, friend.rank, friend.global_rank) == ("b", 1, 1)
    assert outcomes(play(client, season, {"a": 99}, event_id="while-banned")) == ["BANNED"]
    readable(client, season, client.unban(season, ["a"], reason="test"))
    assert outcomes(play(client, season, {"a": 99}, event_id="while-banned")) == ["BANNED"]
    assert client.rank(season, "a", region="eu").entry.score == 50


def test_a_retry_never_counts_twice(client):
    season = new_season(client, operator="sum")
    with ThreadPoolExecutor(3) as threads:
        replies = list(threads.map(lambda _: client.submit(season, "a", 5, event_id="1"), range(3)))
    assert sorted(reply.results[0].duplicate for reply in replies) == [False, True, True]
    for reply in replies:
        assert client.rank(season, "a", after=reply.write_token).entry.score == 5


def test_an_old_write_does_not_land_on_a_new_one(client, season):
    client.correct(season, "a", 20, score_version=3, reason="test")
    assert outcomes(play(client, season, {"a": 90}, score_version=2)) == ["SUPERSEDED"]
    assert entries_of([client.rank(season, "a").entry]) == [("a", 20, 4, 4)]


def test_a_frozen_board_does_not_move(client, season):
    client.close_season(season)
    [before] = client.list_revisions(season)
    assert outcomes(play(client, season, {"e": 99})) == ["OUT_OF_SEASON"]
    assert client.list_revisions(season) == [before]
    top = client.top(season)
    assert (ranked(top.entries), top.state) == ("a#1 b#2 c#2 d#4 e#5", rankshard.State.STATE_FINAL)


def test_the_order_setting_is_not_lost(client):
    season = new_season(client, FIVE, order="asc")
    assert play(client, season, {"e": 20})[0].score == 10
    assert ranked(client.top(season).entries) == "e#1 d#2 b#3 c#3 a#5"


def test_under_first_the_time_breaks_ties_and_then_the_id(client):
    season = new_season(client, ties="first")

    def at(microseconds):
        return LONG_AGO + timedelta(microseconds=microseconds)

    play(client, season, {"z": 7}, completed_at=at(100))
    play(client, season, {"y": 7, "x": 7}, completed_at=at(900))
    assert ranked(client.top(season).entries) == "z#1 x#2 y#3"
    play(client, season, {"b": 7}, event_id="sent-twice")
    play(client, season, {"a": 7})
    assert play(client, season, {"b": 7}, event_id="sent-twice")[0].duplicate
    assert ranked(client.top(season, start=4).entries) == "b#4 a#5"
    readable(client, season, client.correct(season, "y", 7, completed_at=at(1), reason="test"))
    assert ranked(client.friends(season, ["x", "y", "a"]).entries) == "y#1 x#2 a#3"
    assert client.score_rank(season, 7).rank == 6


def test_under_latest_and_first_the_order_of_arrival_does_not_matter(client):
    season = new_season(client, operator="latest", ties="first")
    for name, seconds in (("z", 1), ("z", 3), ("a", 3), ("a", 1), ("m", 2)):
        play(client, season, {name: 10}, completed_at=LONG_AGO + timedelta(seconds=seconds))
    assert ranked(client.top(season).entries) == "m#1 a#2 z#3"


def test_a_player_stays_in_their_region_until_moved_with_a_higher_version(client):
    season = new_season(client, regions=["eu", "us"])
    play(client, season, {"a": 1}, region="eu")
    play(client, season, {"a": 2}, region="us")
    assert [client.top(season, region=name).total for name in ("eu", "us")] == [1, 0]
    readable(client, season, client.move(season, "a", "us", profile_version=2, reason="test"))
    late = client.move(season, "a", "eu", profile_version=2, reason="test")
    assert outcomes(late.results) == ["SUPERSEDED"]
    with pytest.raises(rankshard.PlayerNotFound):
        client.rank(season, "a", region="eu")
    with pytest.raises(rankshard.InvalidArgument, match="no region"):
        client.top(season, region="moon")


def test_as_of_advances_on_an_idle_season(client, season):
    first = client.top(season)
    later = first.as_of.ToMicroseconds() + 300_000
    wait_until(lambda: client.top(season).as_of.ToMicroseconds() > later, "a later as_of")
    assert ranked(client.top(season, max_staleness=5).entries) == ranked(first.entries)


def test_tokens_and_versions_do_not_cross_to_a_season_of_the_same_name(client, season):
    written, page = client.submit(season, "f", 1), client.top(season, 2)
    client.delete_season(season)
    client.create_season(season)
    assert client.top(season).total == 0
    for wrong in (
        {"after": written.write_token},
        {"page_token": page.next_page_token},
        {"after": "?"},
    ):
        with pytest.raises(rankshard.InvalidArgument):
            client.top(season, **wrong)
    with pytest.raises(rankshard.VersionExpired):
        client.top(season, version=page.leaderboard_version)


RULES = [
    {},
    {"order": "asc", "ties": "first", "regions": ["eu", "亚洲"]},
    {"operator": "latest", "regions": ["eu", "亚洲"]},
    {"operator": "latest", "order": "asc", "ties": "first"},
    {"operator": "sum", "order": "asc"},
    {"operator": "sum", "ties": "first", "regions": ["eu", "亚洲"]},
]


@pytest.mark.parametrize("seed", range(len(RULES)))
def test_random_play_matches_the_model_at_new_and_old_versions(client, seed):
    chance, rules = random.Random(seed), RULES[seed]
    season, model = new_season(client, **rules), Season(Rules(**rules))
    regions, stems = (
        rules.get("regions", []),
        ["", "p", "P", " é", "玩家", "🎮", "a/b{c}%", "x" * 40],
    )
    names = [chance.choice([*stems, "y" * 124]) + str(number) for number in range(220)]
    sent, versions, long_ago = [], [], int(LONG_AGO.timestamp() * 1e6)

    def score():
        return chance.choice([0, 1, 7, 7, 7, -3, LOWEST, HIGHEST, chance.randint(-500, 500)])

    def event():
        version = chance.randrange(9) if chance.random() < 0.15 else None
        when, where = long_ago + chance.randrange(6), chance.choice(["", *regions])
        ids = chance.choice(names), str(chance.randrange(25))
        return Write(*ids, "score", score(), version, when, where)

    def check(response, writes):
        now = time.time_ns() // 1_000
        assert results_of(response) == [model.submit(write, now) for write in writes]

    for turn in range(7):
        sent += (fresh := [event() for _ in range(130)])
        batch = fresh + chance.sample(sent, 25)
        chance.shuffle(batch)
        check(client.apply_scores(season, request_for(season, batch).events), batch)

        actions = [("correct", score(), None, long_ago), ("remove",), ("ban",), ("unban",)]
        actions += [("move", None, turn, None, chance.choice(regions))] if regions else []
        targets = chance.sample(names[:30], len(actions))
        batch = [Write(name, str(turn), *each) for name, each in zip(targets, actions, strict=True)]
        adjustments = request_for(season, batch).adjustments
        check(client.adjust_players(season, adjustments, reason="test"), batch)

        after = client.apply_scores(season, []).write_token
        version = client.top(season, 1, after=after, timeout=PATIENCE).leaderboard_version
        versions += [(version, region, model.board(region)) for region in ["", *regions]]
        for at, region, board in (
            versions[-1],
            chance.choice(versions),
            versions[-1 - len(regions)],
        ):
            check_reads(client, season, board, chance, version=at, region=region)

    wait_until(lambda: len(client.layout(season).buckets) > 2, "the buckets to split")
    for replay in (False, True):
        assert list(client.verify(season, replay=replay))[-1].passed
    client.close_season(season)
    check_reads(client, season, model.board(), chance, revision=1)


def http(cluster, path, body=None):
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as call:
        return json.load(call(path, "POST" if body else "GET", body))


def test_any_id_survives_http(cluster, client):
    season = new_season(client)
    names = ["a/b", "{c}", "100%", "%2F", "a b+c?#", "玩家", "...", "007", "rank:x"]
    events = [{"player_id": name, "event_id": "1", "score": str(HIGHEST)} for name in names]
    token = http(cluster, f"/internal/v1/seasons/{season}/scores:apply", {"events": events})[
        "write_token"
    ]
    for name in names:
        path = (
            f"/v1/seasons/{season}/players/{urllib.parse.quote(name, safe='')}/rank?after={token}"
        )
        entry = http(cluster, path)["entry"]
        assert (entry["player_id"], entry["score"], entry["rank"]) == (name, str(HIGHEST), "1")


@pytest.mark.parametrize(
    ("path", "body", "limit"),
    [
        ("/v1/seasons/{}/leaderboard/top?limit=1001", None, "1,000"),
        ("/v1/seasons/{}/players/a/neighbors?radius=101", None, "100"),
        ("/v1/seasons/{}/ranks:batchGet", {"player_ids": ["a"] * 10_001}, "10,000"),
        ("/v1/seasons/{}/friends:rank", {"player_ids": ["a"] * 5_001}, "5,000"),
        ("/internal/v1/seasons/{}/scores:apply", {"events": [{}] * 10_001}, "10,000"),
    ],
)
def test_each_limit_is_refused_by_name(cluster, season, path, body, limit):
    error = http(cluster, path.format(season), body)["error"]
    assert error["reason"] == "LIMIT_EXCEEDED"
    assert error["message"].endswith(f"over the limit of {limit}")


@pytest.mark.parametrize("score", [9007199254740993.0, "9007199254740993.0", "1_0", "١"])
def test_http_never_rounds_or_guesses_a_score(cluster, season, score):
    body = {"events": [{"player_id": "a", "event_id": "1", "score": score}]}
    error = http(cluster, f"/internal/v1/seasons/{season}/scores:apply", body)["error"]
    assert "plain digits" in error["message"]
