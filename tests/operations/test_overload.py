"""A gateway with the default settings, under requests and callers that ask too much of it."""

import asyncio
import gzip
import json
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import grpc
import psutil
import pytest

from harness.servers import wait_until
from rankshard.cli.local.cluster import LocalCluster
from rankshard.limits import MAX_BATCH, MAX_MESSAGE_BYTES
from rankshard.settings import GatewaySettings
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.api import METHODS
from tests.operations.support import fetch
from tests.support.clusters import play

MIB = 2**20
PLAYERS = 30_000
APPLY = "/internal/v1/seasons/large/scores:apply"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster"), shards=1) as started:
        with started.client() as client:
            client.create_season("large")
            play(client, "large", {f"{number:0100}": number for number in range(PLAYERS)})
        started.key = started.variables["RANKSHARD_KEY"]
        yield started
        assert "Traceback" not in started.servers["gateway-0"].log_file.read_text()


def open_channel(cluster, library=grpc, *options):
    own = ("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)
    return library.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"], [*own, *options])


def path_of(name):
    return f"/{METHODS[name].containing_service.full_name}/{name}"


def bearing(key):
    return [("authorization", f"Bearer {key}")] if key else []


@contextmanager
def growing_by_at_most(cluster, megabytes):
    """At its peak. Afterwards nearly all must be given back."""
    gateway = psutil.Process(cluster.servers["gateway-0"].pid)
    Path(f"/proc/{gateway.pid}/clear_refs").write_text("5")
    before = gateway.memory_info().rss
    yield
    status = Path(f"/proc/{gateway.pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    assert (peak - before) / MIB < megabytes
    kept = before + megabytes * MIB / 4
    wait_until(lambda: gateway.memory_info().rss < kept, "the memory to be given back", 150)


def test_millions_of_parts_in_a_small_grpc_call_are_never_built(cluster):
    many = 8_000_000
    season = b"\x0a" + bytes([0x80, 0xA4, 0xE8, 0x03]) + b"\x3a\x00" * (many // 2)
    texts = b"\x12" + season[1:5] + b"\x5a\x00" * (many // 2)
    sent = [
        (path_of("ApplyScores"), b"\x12\x00" * many),
        (path_of("ApplyScores"), b"\x92\x00\x00" * (many // 2)),
        (path_of("AdjustPlayers"), b"\x1a\x00" * many),
        (path_of("BatchGetRanks"), b"\x3a\x00" * many),
        (path_of("CreateSeason"), season),
        (path_of("ApplyScores"), texts),
        (path_of("ApplyScores"), b"\x12\x00" * 20_000 + texts),
        (path_of("GetScoreRank"), b"\x52\x00" * many),
    ]
    with open_channel(cluster) as channel, growing_by_at_most(cluster, 128):

        def code_of(path, data, key):
            with pytest.raises(grpc.RpcError) as raised:
                method = channel.unary_unary(path)
                method(data, 60, bearing(key), compression=grpc.Compression.Gzip)
            return raised.value.code().name, "limit" in raised.value.details()

        for path, data in sent:
            assert code_of(path, data, "") == ("UNAUTHENTICATED", False)
            assert code_of(path, data, cluster.key) == ("INVALID_ARGUMENT", True)
        assert code_of("/grpc.health.v1.Health/Watch", season, "") == ("INVALID_ARGUMENT", True)
        too_long = bytes(4 * MAX_MESSAGE_BYTES)
        assert code_of(path_of("ApplyScores"), too_long, cluster.key)[0] == "RESOURCE_EXHAUSTED"


def test_millions_of_values_in_an_http_body_are_never_built(cluster):
    bodies = [
        b'{"events":[' + b"[]," * 5_000_000 + b"[]]}",
        b'{"a":' + b"[" * 16_000_000,
        b"{" + b",".join(b'"%d":0' % number for number in range(1_000_000)) + b"}",
        b'{"a":"' + b'\\",' * 5_000_000,
    ]
    url, packed = cluster.variables["RANKSHARD_HTTP"] + APPLY, {"Content-Encoding": "gzip"}
    with growing_by_at_most(cluster, 128):
        for body in bodies:
            assert fetch(url, "POST", body, key=cluster.key)[0] == 400
            small = gzip.compress(body, 1)
            assert fetch(url, "POST", small, key=cluster.key, headers=packed)[0] == 400
        bomb = gzip.compress(bytes(20 * MAX_MESSAGE_BYTES), 1)
        assert "LIMIT_EXCEEDED" in fetch(url, "POST", bomb, key=cluster.key, headers=packed)[1]


def test_a_full_batch_is_taken_whatever_its_ids_look_like(cluster):
    ids = [f"{number:05}" + ':[{,"\\' * 20 for number in range(MAX_BATCH)]
    optional = {"score_version": 1, "completed_at": "2020-01-01T00:00:00Z", "region": ""}
    events = [dict.fromkeys(["event_id", "player_id", "match_id"], each) for each in ids]
    body = json.dumps({"events": [each | optional | {"score": 1} for each in events]})
    url = cluster.variables["RANKSHARD_HTTP"] + APPLY.replace("large", "odd")
    with cluster.client() as client:
        client.create_season("odd")
        status, text = fetch(url, "POST", body, key=cluster.key)
        assert status == 200
        answer = client.ranks("odd", ids, after=json.loads(text)["write_token"], timeout=60)
    assert set(answer.ranks) == {1}


async def test_a_burst_beyond_the_core_is_shed_and_does_not_queue_to_its_deadline(cluster):
    slow = pb.GetDistributionRequest(season_id="large", limit=1_000).SerializeToString()
    async with open_channel(cluster, grpc.aio) as channel:
        method = channel.unary_unary(path_of("GetDistribution"))
        calls = [method(slow, timeout=30, metadata=bearing(cluster.key)) for _ in range(10_000)]
        codes = Counter([(await call.code()).name for call in calls])
        assert codes.keys() == {"OK", "RESOURCE_EXHAUSTED"}, codes
        assert await method(slow, metadata=bearing(cluster.key))


async def begin_streams(channel, cluster, name, request, count):
    """Each has sent a message, or at least its headers."""
    method, calls = channel.unary_stream(path_of(name)), []
    for _ in range(count // 50):
        calls += [
            method(request.SerializeToString(), metadata=bearing(cluster.key)) for _ in range(50)
        ]
        await asyncio.gather(*(call.initial_metadata() for call in calls[-50:]))
    assert not any(call.done() for call in calls)
    return calls


def exported(cluster):
    with cluster.client() as client:
        return sum(len(run.ranks) for run in client.export("large", live=True, timeout=60))


async def test_unread_exports_take_little_memory_and_keep_out_nobody(cluster):
    # So that this process does not take in what it will never read.
    small_window = ("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1_024)
    with growing_by_at_most(cluster, 256):
        async with open_channel(cluster, grpc.aio, *small_window) as channel:
            request = pb.ExportRequest(season_id="large", live=True)
            calls = await begin_streams(channel, cluster, "Export", request, 1_000)
            assert await asyncio.to_thread(exported, cluster) == PLAYERS
            await begin_streams(
                channel, cluster, "WatchTop", pb.WatchTopRequest(season_id="large"), 50
            )
            del calls


async def test_all_the_watches_that_a_gateway_takes_keep_out_no_export(cluster):
    async with open_channel(cluster, grpc.aio) as channel:
        request = pb.WatchTopRequest(season_id="large", limit=1)
        calls = await begin_streams(
            channel, cluster, "WatchTop", request, GatewaySettings.max_calls
        )
        one_more = channel.unary_stream(path_of("WatchTop"))(
            request.SerializeToString(), metadata=bearing(cluster.key)
        )
        assert (await one_more.code()).name == "RESOURCE_EXHAUSTED"
        assert await asyncio.to_thread(exported, cluster) == PLAYERS
        del calls
