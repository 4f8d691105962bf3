"""Screens over HTTP and gRPC, on a real cluster."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from google.protobuf.json_format import MessageToDict

from rankshard import InvalidArgument, LimitExceeded

SCORES = {'q"uote\\': 2**63 - 1, "玩家": 0, "a": 0, "x" * 128: -1, "🎮": -(2**63)}


def as_json(message):
    fields = MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    return fields | {"as_of": None}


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
