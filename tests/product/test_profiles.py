"""GetPlayer gives what GetRank gives, in every open season."""

import random
import secrets

import pytest
from google.protobuf.json_format import ParseDict

from harness.servers import PATIENCE, wait_until
from rankshard import ScoreEvent
from rankshard.v1.leaderboard_pb2 import Entry
from tests.support.clusters import one_machine, play, readable
from tests.support.wire import over_grpc, over_http, succeed

TIERS = [{"name": "top", "percent": 30}, {"name": "good", "score": 3}]
RULES = {
    "plain": {},
    "tiered": {"tiers": TIERS},
    "tiered-alike": {"tiers": TIERS},
    "tiered-apart": {"tiers": TIERS[1:]},
    "first": {"ties": "TIES_FIRST", "order": "ORDER_ASC"},
    "dense": {"ties": "TIES_DENSE", "regions": ["north"]},
    "laps": {"score_format": "time3", "tiebreaks": [{"name": "hits"}], "details": True},
    "grouped": {"group_by": ["country"], "league_size": 30, "regions": ["north"]},
    "grouped-dense": {"group_by": ["country"], "ties": "TIES_DENSE", "details": True},
}
PLAYERS = ["x", "é" * 64, *(f"player-{number}" for number in range(150))]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its pieces are so small that ties cross them."""
    with one_machine(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def event(rules, player_id, chance):
    return ScoreEvent(
        player_id=player_id,
        score=chance.choice([0, 1, 2, 2, 2, 2, 2, 3, 4]),
        tiebreaks=[chance.randrange(2) for _ in rules.get("tiebreaks", ())],
        metadata="replay/" * chance.randrange(3) if "details" in rules else "",
        region=chance.choice(["", *rules.get("regions", ())]),
        groups={"country": "jp"} if "group_by" in rules and chance.random() < 0.7 else {},
    )


def seasons_in(profile):
    return [each["season_id"] for each in profile["seasons"]]


def test_each_entry_is_the_one_that_its_season_gives(cluster, client):
    chance, holders = random.Random(1), {}
    for name, rules in RULES.items():
        succeed(cluster, "CreateSeason", season=rules | {"season_id": (season := f"all.{name}")})
        holders[season] = PLAYERS[:2] + chance.sample(PLAYERS[2:], chance.randrange(100, 140))
        events = [event(rules, each, chance) for each in holders[season]]
        readable(client, season, client.apply_scores(season, events))
    for season in holders:
        wait_until(lambda season=season: len(client.layout(season).buckets) > 1, "a split")

    for player_id in PLAYERS[:25]:
        profile = succeed(cluster, "GetPlayer", player_id=player_id, prefix="all.")
        assert seasons_in(profile) == sorted(name for name in holders if player_id in holders[name])
        for each in profile["seasons"]:
            alone = client.rank(each["season_id"], player_id)
            entry = ParseDict(each["entry"], Entry())
            assert (entry, int(each["total"]), each["stale"]) == (alone.entry, alone.total, False)
    key = cluster.variables["RANKSHARD_READ_KEY"]
    for season in over_http(cluster, "GetPlayer", {"player_id": "x"}, key).body["seasons"]:
        asked = {"season_id": season["season_id"], "player_id": "x"}
        assert season["entry"] == over_http(cluster, "GetRank", asked, key).body["entry"]


def test_it_has_the_writes_that_it_names_and_no_closed_season(cluster, client):
    stem, tokens = secrets.token_hex(4), []
    for name in "dcba":
        client.create_season(f"{stem}.{name}")
        written = client.apply_scores(f"{stem}.{name}", [ScoreEvent(player_id=stem, score=1)])
        tokens.append(written.write_token)
    profile = succeed(cluster, "GetPlayer", player_id=stem, after=tokens)
    assert seasons_in(profile) == [f"{stem}.{name}" for name in "abcd"]
    client.close_season(f"{stem}.a")
    client.delete_season(f"{stem}.b")
    profile = succeed(cluster, "GetPlayer", player_id=stem, after=tokens)
    assert seasons_in(profile) == [f"{stem}.c", f"{stem}.d"]
    assert not seasons_in(succeed(cluster, "GetPlayer", player_id=stem, prefix="none"))
    key = cluster.variables["RANKSHARD_READ_KEY"]
    for after, cause in ((tokens[:1] * 101, "limit of 100"), (["junk"], "not a token")):
        code, message, _ = over_grpc(cluster, "GetPlayer", {"player_id": "a", "after": after}, key)
        assert (code, cause in message) == ("INVALID_ARGUMENT", True)


def test_a_url_has_room_for_all_the_write_tokens_that_it_may_have(cluster, client):
    periods = ["daily", "weekly", "monthly", "all-time", "3d", "14d", "28d", "6h"]
    client.create_series(series := f"r{secrets.token_hex(4)}", periods=periods)
    token = client.submit(series, "a", 1).write_token
    fields = {"player_id": "a", "prefix": f"{series}.all", "after": [token] * 100}
    answer = over_http(cluster, "GetPlayer", fields, cluster.variables["RANKSHARD_READ_KEY"])
    assert seasons_in(answer.body) == [f"{series}.all-time"]
    client.delete_series(series)


def test_its_etag_leaves_out_the_times(cluster, client):
    client.create_season("tagged")
    play(client, "tagged", {"a": 1})
    asked = cluster, "GetPlayer", {"player_id": "a", "prefix": "tagged"}
    first = over_http(*asked, key := cluster.variables["RANKSHARD_READ_KEY"])
    wait_until(lambda: over_http(*asked, key).body != first.body, "a later as_of")
    held = {"If-None-Match": first.headers["ETag"]}
    assert over_http(*asked, key, headers=held).code == "304"
    play(client, "tagged", {"a": 2})
    assert over_http(*asked, key, headers=held).code == "OK"


def test_a_board_that_is_not_loaded_is_not_passed_over(cluster, client):
    cluster.servers["coordinator-0"].stop()
    try:
        client.create_season("unloaded")
        client.apply_scores("unloaded", [ScoreEvent(player_id="a", score=1)])
        key = cluster.variables["RANKSHARD_READ_KEY"]

        def answered():
            # The gateway answers just before the deadline, which a busy machine can miss.
            answer = over_grpc(cluster, "GetPlayer", {"player_id": "a"}, key, timeout=2)
            return answer.code != "DEADLINE_EXCEEDED" and answer

        code, message, _ = wait_until(answered, "an answer in time")
        assert (code, "season unloaded" in message) == ("UNAVAILABLE", True)
    finally:
        cluster.servers["coordinator-0"].start()
    client.top("unloaded", 1, timeout=PATIENCE)
    assert seasons_in(succeed(cluster, "GetPlayer", player_id="a", prefix="un")) == ["unloaded"]
