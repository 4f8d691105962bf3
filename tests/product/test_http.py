import asyncio
import gzip
import json
import random
from types import SimpleNamespace

import pytest
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from rankshard import DeadlineExceeded
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard_gateway.api import METHODS
from rankshard_gateway.http import requests
from rankshard_gateway.http.encoding import to_json
from tests.product.support import as_protobuf_would

SAMPLES = {
    FieldDescriptor.CPPTYPE_STRING: ["", '"é\\ <b>\u2028🙂'],
    FieldDescriptor.CPPTYPE_BOOL: [False, True],
    FieldDescriptor.CPPTYPE_DOUBLE: [0.0, 100.0, 1 / 3, 2e-7],
    FieldDescriptor.CPPTYPE_INT32: [0, -7, 2**31 - 1],
    FieldDescriptor.CPPTYPE_INT64: [0, MIN_SCORE, MAX_SCORE],
    FieldDescriptor.CPPTYPE_ENUM: [0, 1, 2, 99],
}


def random_fields(descriptor, chance):
    if descriptor.file.package == "google.protobuf":
        return {"seconds": chance.randrange(2**31), "nanos": chance.choice([0, 1_000, 5 * 10**8])}

    def value(field):
        if field.message_type:
            return random_fields(field.message_type, chance)
        return chance.choice(SAMPLES[field.cpp_type])

    def values(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, own = field.message_type.fields
            return {value(key): value(own) for _ in range(2)}
        return [value(field), value(field)] if field.is_repeated else value(field)

    return {field.name: values(field) for field in descriptor.fields if chance.random() < 0.7}


def test_every_reply_is_encoded_as_protobuf_itself_would():
    chance = random.Random(1)
    for method in 30 * list(METHODS.values()):
        reply = GetMessageClass(method.output_type)(**random_fields(method.output_type, chance))
        assert json.loads(to_json(reply)) == as_protobuf_would(reply)


@pytest.mark.parametrize("read", ["leaderboard/top", "players/a/rank", "players/a/neighbors"])
def test_an_etag_outlasts_as_of_but_not_a_write(http, new_season, write, read):
    season = new_season()
    path = f"/v1/seasons/{season}/{read}"
    first = http(path)
    etag, as_of = first.headers["ETag"], json.load(first)["as_of"]
    while json.load(http(path))["as_of"] == as_of:
        http.close()

    for held in (etag, f'"other", {etag.removeprefix("W/")}', "*"):
        again = http(path, headers={"If-None-Match": held})
        assert (again.status, again.headers["ETag"], again.read()) == (304, etag, b"")
    assert http(path, key="", headers={"If-None-Match": etag}).status == 401
    write(season, {"f": 60})
    assert http(path, headers={"If-None-Match": etag}).status == 200


def test_an_erased_id_does_not_live_on_in_a_cache(http, client, new_season):
    season = new_season({"to-be-erased": 1})
    client.close_season(season)
    path = f"/v1/seasons/{season}/leaderboard/top"
    etag = http(path).headers["ETag"]
    client.erase("to-be-erased", reason="asked")
    after = http(path, headers={"If-None-Match": etag})
    assert after.status == 200
    assert json.load(after)["entries"][0]["player_id"].startswith("erased-")


def test_what_an_admin_reads_is_not_cached(http):
    headers = http("/internal/v1/keys").headers
    assert (headers["Cache-Control"], headers["ETag"]) == ("no-store", None)


def test_a_bad_escape_is_not_taken_for_another_id(http, new_season):
    players = f"/v1/seasons/{new_season({'%FF': 3, 'a/b:watch': 2, '{é}?': 1})}/players"
    for rank, escaped in enumerate(["%25FF", "a%2Fb%3Awatch", "%7B%C3%A9%7D%3F"], 1):
        assert json.load(http(f"{players}/{escaped}/rank"))["entry"]["rank"] == str(rank)
    assert json.load(http(f"{players}/%FF/rank"))["error"]["reason"] == "INVALID_ARGUMENT"


async def test_a_stalled_upload_is_cut_off(monkeypatch):
    monkeypatch.setattr("rankshard_gateway.tuning.BODY_SECONDS", 0.01)
    with pytest.raises(DeadlineExceeded, match="did not arrive"):
        await requests._receive(SimpleNamespace(read=asyncio.Event().wait))


def test_a_packed_body_is_read_or_refused_by_name(http, new_season):
    path, packed = (
        f"/v1/seasons/{new_season()}/ranks:batchGet",
        gzip.compress(b'{"player_ids":["b"]}'),
    )

    def send(body, encoding="gzip"):
        return json.load(http(path, "POST", body, headers={"Content-Encoding": encoding}))

    assert send(packed)["ranks"] == ["2"]
    for body in (b"not gzip", packed[:-4], packed[:12] + b"\xff" + packed[13:], packed + b"more"):
        assert (send(body)["error"]["code"], "gzip" in send(body)["error"]["message"]) == (
            400,
            True,
        )
    assert "Content-Encoding" in send(packed, "compress")["error"]["message"]


@pytest.mark.parametrize("read", ["leaderboard/top", "players/a/rank", "leaderboard/top:watch"])
def test_head_answers_as_get_does(http, new_season, read):
    path = f"/v1/seasons/{new_season()}/{read}"
    head, get = http(path, "HEAD"), http(path)
    assert (head.status, head.read()) == (200, b"")
    assert [head.headers[name] for name in ("ETag", "Content-Type")] == [
        get.headers[name] for name in ("ETag", "Content-Type")
    ]
    assert http(path, "HEAD", key="").status == 401


def test_a_wrong_name_is_told_the_values_and_a_parameter_counts_once(http, new_season):
    error = json.load(http("/internal/v1/seasons", "POST", {"season_id": "x", "order": "asc"}))
    assert error["error"]["message"] == "order 'asc' is none of ORDER_DESC, ORDER_ASC"
    twice = http(f"/v1/seasons/{new_season()}/leaderboard/top?limit=1&limit=2")
    assert json.load(twice)["error"]["message"] == "limit is given twice"
