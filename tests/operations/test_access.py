"""Keys and overload, on one gateway."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness.servers import wait_until
from rankshard import Client
from rankshard.cli.local.cluster import LocalCluster
from rankshard.errors import Unauthenticated
from rankshard.v1.leaderboard_pb2 import BatchGetRanksRequest, GetRankRequest
from rankshard.v1.scores_pb2 import ScoreEvent
from rankshard_gateway.api import METHODS
from rankshard_gateway.http.routes import ROUTES
from tests.operations.support import connect, fetch, rankshard
from tests.support.clusters import play

MAX_CALLS = 50
MAX_MEGABYTES = 16
ROLES = ["read", "write", "admin"]
# Written out, so that a change to the gateway's own table shows here.
ADMIN_METHODS = {
    *(
        "AdjustPlayers",
        "ErasePlayer",
        "ReadmitPlayer",
        "BanPlayer",
        "UnbanPlayer",
        "GetHistory",
        "GetLayout",
        "GetStatus",
        "Verify",
        "Rebuild",
    ),
    *("CreateSeason", "UpdateSeason", "CloseSeason", "PruneSeason", "DeleteSeason"),
    *("CreateSeries", "UpdateSeries", "StopSeries", "DeleteSeries"),
    *("CreateKey", "ListKeys", "RevokeKey"),
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    environment = {
        "RANKSHARD_MAX_CALLS": str(MAX_CALLS),
        "RANKSHARD_MAX_REQUEST_MEGABYTES": str(MAX_MEGABYTES),
        "RANKSHARD_METRICS_ADDRESS": "127.0.0.1:0",
        "RANKSHARD_CONNECTION_SECONDS": "1",
    }
    folder = tmp_path_factory.mktemp("cluster")
    with LocalCluster(folder, shards=1, environment=environment) as started:
        yield started


@pytest.fixture(scope="module")
def admin(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture(scope="module")
def keys(admin):
    made = {role: admin.create_key(role, role).secret for role in ROLES}
    made["revoked"] = admin.create_key("revoked", "admin").secret
    admin.revoke_key("revoked")
    return made | {"none": "", "unknown": "rsk_" + "x" * 43}


@pytest.fixture(scope="module")
def channel(cluster):
    address = cluster.variables["RANKSHARD_ADDRESS"]
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as opened:
        yield opened


def begin(channel, name, key, request=b"", timeout=30):
    """On the wire, a unary call is a stream of one reply."""
    method = channel.unary_stream(f"/{METHODS[name].containing_service.full_name}/{name}")
    metadata = [("authorization", f"Bearer {key}")] if key else []
    return method(request, timeout=timeout, metadata=metadata)


def code_of(call):
    try:
        next(call)
    except grpc.RpcError as error:
        return error.code().name
    call.cancel()
    return "OK"


def expected_refusals(name):
    needed = "admin" if name in ADMIN_METHODS else "write" if name == "ApplyScores" else "read"
    refusals = dict.fromkeys(["none", "unknown", "revoked"], "UNAUTHENTICATED")
    return refusals | dict.fromkeys(ROLES[: ROLES.index(needed)], "PERMISSION_DENIED")


def metric(cluster, name):
    log = cluster.servers["gateway-0"].log_file.read_text()
    [port] = re.findall(r"metrics on port (\d+)", log)
    families = text_string_to_metric_families(fetch(f"http://127.0.0.1:{port}/metrics")[1])
    return sum(s.value for family in families for s in family.samples if s.name == name)


@pytest.mark.parametrize("name", METHODS)
def test_a_grpc_call_admits_only_its_roles(channel, keys, name):
    refusals = expected_refusals(name)
    for holder, key in keys.items():
        # A watch of all seasons is admitted and then says nothing.
        is_silent = name == "WatchRevisions" and holder not in refusals
        code = code_of(begin(channel, name, key, timeout=0.3 if is_silent else 30))
        refusal = code if code in ("UNAUTHENTICATED", "PERMISSION_DENIED") else None
        assert refusal == refusals.get(holder), holder


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.method)
def test_an_http_call_refuses_all_other_keys(cluster, keys, route):
    url = cluster.variables["RANKSHARD_HTTP"] + re.sub(r"\{\w+\}", "absent", route.path)
    for holder, code in expected_refusals(route.method).items():
        status, text = fetch(url, route.verb, "{}" if route.has_body else None, key=keys[holder])
        assert status == (401 if code == "UNAUTHENTICATED" else 403), holder
        assert json.loads(text)["error"]["reason"] == code


def test_only_health_needs_no_key(cluster, channel, keys):
    assert fetch(cluster.variables["RANKSHARD_HTTP"] + "/healthz")[0] == 200
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=30) == b"\x08\x01"
    reflect = channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    for metadata in ([], [("authorization", f"Bearer {keys['revoked']}")]):
        assert code_of(reflect(iter([b""]), timeout=30, metadata=metadata)) == "UNAUTHENTICATED"


def test_keys_overlap_in_a_rotation_and_are_not_stored(cluster, admin):
    address = cluster.variables["RANKSHARD_ADDRESS"]
    old = admin.create_key("old", "admin").secret
    new = rankshard("ledger", "admin-key", "new", "--data", cluster.data).stdout.strip()
    with Client(address, old) as before, Client(address, new) as after:
        assert before.list_keys() == after.list_keys()
        after.revoke_key("old")
        with pytest.raises(Unauthenticated):
            before.list_keys()
        assert after.list_keys()
    stored = b"".join(file.read_bytes() for file in cluster.data.glob("ledger.db*"))
    assert b'"name":"new"' in stored
    assert old.encode() not in stored
    assert new.encode() not in stored


@pytest.fixture
def stalled(cluster, admin, request):
    """A season, and a token that reads wait for until the coordinator is started again."""
    season = request.node.name[:60]
    admin.create_season(season)
    play(admin, season, {"a": 1})
    cluster.servers["coordinator-0"].stop()
    yield season, admin.apply_scores(season, [ScoreEvent(player_id="a", score=2)]).write_token
    cluster.servers["coordinator-0"].start()
    cluster.wait_until_ready()


def shed_and_served(cluster, calls, admitted):
    """The calls that wait also outlast their connection, which is renewed every second."""
    with ThreadPoolExecutor(len(calls)) as pool:
        codes = [pool.submit(code_of, call) for call in calls]
        shed = len(calls) - admitted
        wait_until(lambda: sum(code.done() for code in codes) >= shed, "calls to be shed", 30)
        held_bytes = metric(cluster, "rankshard_request_bytes")
        cluster.servers["coordinator-0"].start()
    assert sorted(code.result() for code in codes) == (
        ["OK"] * admitted + ["RESOURCE_EXHAUSTED"] * shed
    )
    return held_bytes


def test_too_many_calls_are_shed(cluster, channel, keys, stalled):
    request = GetRankRequest(season_id=stalled[0], player_id="a", after=stalled[1])
    sent = request.SerializeToString()
    calls = [begin(channel, "GetRank", keys["read"], sent, 90) for _ in range(3 * MAX_CALLS)]
    shed_and_served(cluster, calls, MAX_CALLS)


def test_too_many_bytes_are_shed(cluster, channel, keys, stalled):
    players = [f"{number:0128}" for number in range(10_000)]
    request = BatchGetRanksRequest(season_id=stalled[0], player_ids=players, after=stalled[1])
    sent = request.SerializeToString()
    calls = [begin(channel, "BatchGetRanks", keys["read"], sent, 90) for _ in range(30)]
    admitted = MAX_MEGABYTES * 2**20 // len(sent)
    assert shed_and_served(cluster, calls, admitted) == admitted * len(sent)
    assert metric(cluster, "rankshard_request_bytes") == 0


def test_an_http_body_is_shed_before_it_is_read(cluster, keys):
    base, path = cluster.variables["RANKSHARD_HTTP"], "/v1/seasons/absent/ranks:batchGet"

    def announce(size):
        connection = connect(base)
        headers = {"Authorization": f"Bearer {keys['read']}", "Content-Length": str(size)}
        connection.request("POST", path, None, headers)
        return closing(connection)

    with announce(MAX_MEGABYTES * 2**20):
        wait_until(lambda: metric(cluster, "rankshard_request_bytes"), "the first request", 30)
        with announce(2**20) as second:
            assert second.getresponse().status == 429
        assert fetch(base + path, "POST", "{}", key=keys["read"])[0] == 404
    wait_until(lambda: not metric(cluster, "rankshard_request_bytes"), "the bytes to be freed", 30)


def test_a_packed_body_counts_at_its_unpacked_size(cluster, keys, stalled):
    players = [f"{number:0128}" for number in range(10_000)]
    body = json.dumps({"player_ids": players, "after": stalled[1]}).encode()
    headers = {"Authorization": f"Bearer {keys['read']}", "Content-Encoding": "gzip"}
    with closing(connect(cluster.variables["RANKSHARD_HTTP"])) as connection:
        path = f"/v1/seasons/{stalled[0]}/ranks:batchGet"
        connection.request("POST", path, gzip.compress(body), headers)
        wait_until(lambda: metric(cluster, "rankshard_request_bytes") == len(body), "its size", 20)
