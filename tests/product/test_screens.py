"""Screens over HTTP and gRPC, on a real cluster."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from rankshard import InvalidArgument, LimitExceeded
from tests.product.support import as_protobuf_would

SCORES = {'q"uote\\': 2**63 - 1, "玩家": 0, "a": 0, "x" * 128: -1, "🎮": -(2**63)}


def as_json(message):
    return as_protobuf_would(message) | {"as_of": None}


def test_http_says_what_grpc_does(http, client, new_season):
    season = new_season(SCORES)
    for name in SCORES:
        player = f"/v1/seasons/{season}/players/{quote(name)}"
        answers = {
            "rank": client.rank(season, name),
            "neighbors": client.neighbors(season, name),
            "neighbors?radius=1&top=3": client.neighbors(season, name, 1, top=3),
        }
        for path, answer in answers.items():
            assert json.load(http(f"{player}/{path}")) | {"as_of": None} == as_json(answer)
    body = {"player_ids": [*SCORES, "nobody"], "radius": 1, "top": 2}
    got = json.load(http(f"/v1/seasons/{season}/neighbors:batchGet", "POST", body))
    assert got | {"as_of": None} == as_json(client.batch_neighbors(season, **body))
    assert got["counts"] == [2, 3, 3, 3, 2, 0]


def test_http_says_what_grpc_does_of_a_season_with_every_rule(http, client, new_season):
    rules = {"score_format": "time3", "order": "asc", "ties": "dense", "details": True}
    season = new_season(tiebreaks=["q2:asc:time1", "laps:desc"], tiers=["pole:rank:1"], **rules)
    texts = ['"\\\n\1<b>', "", "é" * 512]
    events = [
        {
            "player_id": name,
            "event_id": name,
            "score_text": f"1:2{n % 2}.5",
            "metadata": texts[n % 3],
        }
        | {"tiebreak_texts": ["61.1", "-3"], "completed_at": f"2026-01-02T03:04:05.{10**n:06}Z"}
        for n, name in enumerate(SCORES)
    ]
    written = http(f"/internal/v1/seasons/{season}/scores:apply", "POST", {"events": events})
    client.wait_until_readable(season, json.load(written)["write_token"])
    path = f"/v1/seasons/{season}"
    answers = {
        "players/a/rank": client.rank(season, "a"),
        "players/a/neighbors?top=3": client.neighbors(season, "a", top=3),
        "leaderboard/top": client.top(season),
        "leaderboard/score-rank?score_text=80.5&tiebreak_texts=62&tiebreak_texts=0": (
            client.score_rank(season, "80.5", tiebreaks=[620, 0])
        ),
    }
    got = [json.load(http(f"{path}/{read}")) | {"as_of": None} for read in answers]
    assert got == list(map(as_json, answers.values()))
    assert got[-1]["rank"] == "2"
    assert got[0]["entry"] == {
        **{"player_id": "a", "score": "80500", "score_text": "1:20.500", "tier": "pole"},
        **{"rank": "1", "position": "1", "top_percent": 20.0},
        **{"tiebreaks": ["611", "-3"], "tiebreak_texts": ["1:01.1", "-3"]},
        **{"metadata": texts[2], "event_id": "a", "achieved_at": "2026-01-02T03:04:05.000100Z"},
    }
    rounded = {"events": [{"player_id": "a", "event_id": "1", "tiebreaks": [2.0**53, 0]}]}
    refused = http(f"/internal/v1/seasons/{season}/scores:apply", "POST", rounded)
    assert "go in tiebreak_texts" in json.load(refused)["error"]["message"]


def test_an_etag_covers_the_top(http, client, new_season):
    season = new_season({"erased-first": 9, "b": 5, "c": 4})
    client.close_season(season)
    path = f"/v1/seasons/{season}/players/c/neighbors?radius=0&top=1"
    etag = http(path).headers["ETag"]
    client.erase("erased-first", reason="asked")
    after = http(path, headers={"If-None-Match": etag})
    assert after.status == 200
    assert json.load(after)["top_entries"][0]["player_id"] != "erased-first"


def test_concurrent_single_calls_each_get_their_own_answer(http, new_season):
    season = new_season({f"p{n}": n for n in range(0, 200, 2)})

    def ask(number):
        name = "%00" if number % 50 == 1 else f"p{number}"
        got = json.load(http(f"/v1/seasons/{season}/players/{name}/neighbors?radius={number % 3}"))
        return (
            got["error"]["reason"] if "error" in got else [int(e["score"]) for e in got["entries"]]
        )

    def expected(number):
        if number % 2:
            return "INVALID_ARGUMENT" if number % 50 == 1 else "PLAYER_NOT_FOUND"
        return [n for n in range(198, -1, -2) if abs(n - number) <= 2 * (number % 3)]

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(ask, range(200))) == list(map(expected, range(200)))


def test_the_client_splits_what_is_over_the_limit_of_a_call(http, client, new_season):
    season, names = new_season(), ["a", "nobody"] * 1_001
    body = {"player_ids": names}
    error = json.load(http(f"/v1/seasons/{season}/neighbors:batchGet", "POST", body))["error"]
    assert (error["reason"], "2,000" in error["message"]) == ("LIMIT_EXCEEDED", True)
    screens = client.batch_neighbors(season, names, 1, top=2)
    assert list(screens.counts) == [2, 0] * 1_001
    assert list(screens.player_ids) == [each.player_id for each in screens.top_entries] * 1_001
    assert not client.batch_neighbors(season, []).counts


@pytest.mark.parametrize(
    ("sizes", "error", "cause"),
    [
        ({"radius": 101}, LimitExceeded, "radius"),
        ({"radius": -1}, InvalidArgument, "radius"),
        ({"top": 1_001}, LimitExceeded, "top"),
        ({"top": -1}, InvalidArgument, "top"),
    ],
)
def test_a_bad_size_is_named(client, new_season, sizes, error, cause):
    season = new_season()
    with pytest.raises(error, match=cause):
        client.neighbors(season, "a", **sizes)
    with pytest.raises(error, match=cause):
        client.batch_neighbors(season, ["a"], **sizes)
