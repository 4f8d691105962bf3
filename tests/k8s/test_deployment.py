"""The cluster as the trial overlay describes it: TLS everywhere, etcd and PostgreSQL."""

import http.client
import itertools
import json
import re
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from pyetcd import etcdrpc

from harness.servers import wait_until
from rankshard.errors import PlayerNotFound, Unavailable
from rankshard.internal.v2 import cluster_pb2
from rankshard.runtime.rpc.network import GrpcNetwork
from rankshard.settings import ServerSettings
from rankshard.v1 import leaderboard_pb2, leaderboard_pb2_grpc, scores_pb2
from rankshard_coordinator.tuning import NAMED_SEASONS
from tests.k8s.deployment import COORDINATOR, GATEWAY, SHARD, Deployment
from tests.k8s.prometheus import Prometheus, alert_rules
from tests.operations.support import K8S, connect, fetch
from tests.support.clusters import ROOT, play, tampering

PLAYERS = 25_000
_TLS_FILES = ("ca", "cert", "key")
_NO_PROXY = [("grpc.enable_http_proxy", 0)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("deployment")) as deployment:
        deployment.start()
        deployment.client.create_season("large")
        play(deployment.client, "large", {f"p{n}": -n for n in range(1, PLAYERS + 1)})
        yield deployment


def channel_to(address, authority, identity=None, name=None):
    pair = [identity[key].encode() for key in ("tls.key", "tls.crt")] if identity else []
    credentials = grpc.ssl_channel_credentials(authority.encode(), *pair)
    override = [("grpc.ssl_target_name_override", name)] if name else []
    return grpc.secure_channel(address, credentials, _NO_PROXY + override)


def status_of(channel, path, key=""):
    try:
        channel.unary_unary(path)(b"", timeout=30, metadata=[("authorization", f"Bearer {key}")])
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_a_score_is_ranked_over_both_protocols(cluster):
    cluster.client.create_season("weekly")
    play(cluster.client, "weekly", {"a": 50, "b": 40, "c": 40})
    token = cluster.client.submit("weekly", "d", 30).write_token
    assert cluster.client.rank("weekly", "d", after=token).entry.rank == 4
    url = f"{cluster.https}/v1/seasons/weekly/players/c/rank?after={token}"
    status, text = fetch(url, key=cluster.key, ca_file=cluster.ca_file)
    assert (status, json.loads(text)["entry"]["rank"]) == (200, "2")


def test_the_public_ports_answer_nothing_in_plain_text(cluster):
    path = "/rankshard.v1.SeasonService/ListSeasons"
    with channel_to(cluster.grpc, cluster.ca_file.read_text()) as channel:
        assert status_of(channel, path, cluster.key) == "OK"
    with grpc.insecure_channel(cluster.grpc, _NO_PROXY) as channel:
        assert status_of(channel, path, cluster.key) == "UNAVAILABLE"
    with pytest.raises((OSError, http.client.HTTPException)):
        fetch(cluster.https.replace("https", "http") + "/healthz")


@pytest.mark.parametrize(
    ("workload", "service"), [(SHARD, "ShardService"), (COORDINATOR, "CoordinatorService")]
)
def test_inner_servers_refuse_an_outsider(cluster, workload, service):
    pod, own = cluster.pods_of(workload)[0], cluster.secrets["rankshard-cluster-tls"]
    address, secret = f"{pod.address}:{pod.port_named('grpc')}", cluster.secrets["rankshard"]
    described = cluster_pb2.DESCRIPTOR.services_by_name[service]
    paths = [f"/{described.full_name}/{method.name}" for method in described.methods]

    def statuses(channel, key):
        with channel:
            return {status_of(channel, path, key) for path in paths}

    def showing(identity):
        return channel_to(address, own["ca.crt"], identity, "rankshard-cluster")

    right = secret["cluster-secret"]
    assert statuses(grpc.insecure_channel(address, _NO_PROXY), right) == {"UNAVAILABLE"}
    assert statuses(showing(None), right) == {"UNAVAILABLE"}
    assert statuses(showing(cluster.secrets["rankshard-etcd-tls"]), right) == {"UNAVAILABLE"}
    assert statuses(showing(own), "") == {"UNAUTHENTICATED"}
    assert statuses(showing(own), cluster.key) == {"UNAUTHENTICATED"}
    if workload == SHARD:
        with showing(own) as channel:
            assert status_of(channel, f"/{described.full_name}/Read", right) == "OK"


async def test_a_server_with_a_strange_authority_is_told_why_it_fails(cluster):
    pod = cluster.pods_of(SHARD)[0]
    files = {name: pod.environment[f"RANKSHARD_ETCD_{name.upper()}"] for name in _TLS_FILES}
    network = GrpcNetwork(ServerSettings(**{f"cluster_{k}": file for k, file in files.items()}))
    address = f"{pod.address}:{pod.port_named('grpc')}"
    with pytest.raises(Unavailable, match="check both servers' certificates"):
        await network.call(address, cluster_pb2.ReadRequest(), cluster_pb2.ReadResponse, 30)


def test_etcd_refuses_a_caller_with_no_certificate(cluster):
    own = cluster.secrets["rankshard-etcd-tls"]
    address = cluster.secrets["rankshard"]["etcd"].removeprefix("https://")
    request = etcdrpc.RangeRequest(key=b"/rankshard", range_end=b"/ranksharf", count_only=True)
    with channel_to(address, own["ca.crt"], own) as channel:
        assert etcdrpc.KVStub(channel).Range(request, timeout=30).count > 0
    with channel_to(address, own["ca.crt"]) as channel, pytest.raises(grpc.RpcError):
        etcdrpc.KVStub(channel).Range(request, timeout=30)


@pytest.fixture(scope="class")
def prometheus(cluster, tmp_path_factory):
    pods = [pod for kind in (GATEWAY, COORDINATOR, SHARD) for pod in cluster.pods_of(kind)]
    targets = [f"{pod.address}:{pod.port_named('metrics')}" for pod in pods]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), targets) as server:
        ready = "sum(rankshard_ready)"
        wait_until(lambda: server.value(ready) == len(pods), "every server to be scraped")
        yield server


def wait_for_value(prometheus, expression, expected):
    what = f"{expression} to be {expected}"
    wait_until(lambda: prometheus.value(expression) == expected, what, 30)


class TestMetrics:
    def test_they_tell_what_happened(self, cluster, prometheus):
        client = cluster.client
        client.create_season("counted", max_score=100)
        sent = [("a", 50), ("a", 40), ("a", 30), ("b", 101), ("", 1)]
        events = [scores_pb2.ScoreEvent(player_id=player, score=score) for player, score in sent]
        client.wait_until_readable("counted", client.apply_scores("counted", events).write_token)
        with pytest.raises(PlayerNotFound):
            client.neighbors("counted", "nobody")
        url = f"{cluster.https}/v1/seasons/counted/players/a/neighbors"
        assert fetch(url, ca_file=cluster.ca_file)[0] == 401
        errors = 'sum(rankshard_call_errors_total{method="GetNeighbors",'
        for expression, expected in {
            'sum(rankshard_events_total{outcome="unchanged"})': 2,
            'sum(rankshard_events_total{outcome="invalid"})': 2,
            'sum(rankshard_call_seconds_count{method="GetNeighbors"})': 2,
            errors + 'protocol="grpc",code="NOT_FOUND"})': 1,
            errors + 'protocol="http",code="UNAUTHENTICATED"})': 1,
            'sum(rankshard_bucket_members{season="large"})': PLAYERS,
            'rankshard_shards{state="serving"}': 3,
            'sum(rankshard_pieces{health!="whole"})': 0,
            "sum(rankshard_leader)": 1,
            "sum(rankshard_stale_seasons)": 0,
            "sum(rankshard_checksum_errors_total)": 0,
            "count(rankshard_epoch_phase_seconds_count > 0)": 3,
            "count(rankshard_event_to_publish_seconds_sum > 0)": 1,
        }.items():
            wait_for_value(prometheus, expression, expected)
        assert prometheus.query('ALERTS{alertstate="firing"}') == []

    def test_more_seasons_add_no_series(self, cluster, prometheus):
        def series_with(prefix):
            for number in range(NAMED_SEASONS):
                cluster.client.create_season(f"{prefix}-{number}")
            for number in range(NAMED_SEASONS):
                cluster.client.top(f"{prefix}-{number}")
            seasons = len(list(cluster.client.list_seasons()))
            wait_for_value(prometheus, "sum(rankshard_seasons)", seasons)
            wait_for_value(prometheus, "count(rankshard_season_players)", NAMED_SEASONS)

        series_with("some")
        series_with("more")
        named = 'count(count by (season) ({season!=""}))'
        wait_for_value(prometheus, named, NAMED_SEASONS)
        assert prometheus.value('rankshard_season_players{season="large"}') == PLAYERS

    def test_no_rule_panel_or_page_names_one_that_is_missing(self, cluster, prometheus):
        def has_seen_a_build():
            assert list(cluster.client.rebuild("large"))[-1].passed
            return prometheus.query("last_over_time(rankshard_build_progress_ratio[10m])")

        wait_until(has_seen_a_build, "a scrape during a rebuild")
        fetch(f"{cluster.https}/v1/seasons", ca_file=cluster.ca_file)
        panels = json.loads((K8S / "monitoring/dashboard.json").read_text())["panels"]
        expressions = [target["expr"] for panel in panels for target in panel["targets"]]
        expressions += [rule["expr"] for rule in alert_rules().values()]
        for expression in expressions:
            prometheus.query(expression.replace("$__rate_interval", "1m"))
        pattern = r"\b(?:rankshard|process)_[a-z_]+"
        selectors = set(re.findall(pattern + r"(?:\{[^}]*\})?", " ".join(expressions)))
        assert len(selectors) > 25
        for selector in selectors:
            # A healthy cluster has no such errors.
            selector = re.sub(r'code=~?"[^"]*"', 'code!=""', selector)
            seen = f"last_over_time({selector}[10m])"
            wait_until(lambda seen=seen: prometheus.query(seen), selector, 30)

        found = prometheus.query('last_over_time({__name__=~"rankshard_.*"}[10m])')
        exported = {re.sub("_(bucket|sum|count)$", "", s["metric"]["__name__"]) for s in found}
        page = (ROOT / "docs/operations.md").read_text()
        assert set(re.findall(r"`(rankshard_[a-z_]+)", page)) == exported

    def test_a_damaged_row_fires_the_checksum_alert(self, cluster, prometheus):
        cluster.client.create_season("damaged")
        play(cluster.client, "damaged", {"victim": 10})
        cluster.postgres.execute(cluster.dsn, tampering("victim", 11)["postgres"])
        assert not list(cluster.client.verify("damaged"))[-1].passed
        firing = 'ALERTS{alertname="RankshardChecksumErrors",alertstate="firing"}'
        wait_for_value(prometheus, firing, 1)
        cluster.client.delete_season("damaged")


def read_over_grpc(cluster, players):
    """With a bare stub, since the project's client would hide a failure by retrying."""
    with channel_to(cluster.grpc, cluster.ca_file.read_text()) as channel:
        stub = leaderboard_pb2_grpc.LeaderboardServiceStub(channel)
        metadata = [("authorization", f"Bearer {cluster.key}")]
        # Many are always in flight, so that a gateway that stops too soon is sure to drop some.
        calls = deque()
        for number in players:
            request = leaderboard_pb2.GetRankRequest(season_id="large", player_id=f"p{number}")
            calls.append((number, stub.GetRank.future(request, timeout=30, metadata=metadata)))
            if len(calls) > 30:
                rank, call = calls.popleft()
                assert call.result().entry.rank == rank
        for rank, call in calls:
            assert call.result().entry.rank == rank


def read_over_http(cluster, players):
    headers = {"Authorization": f"Bearer {cluster.key}"}
    with closing(connect(cluster.https, cluster.ca_file)) as connection:
        for number in players:
            connection.request("GET", f"/v1/seasons/large/players/p{number}/rank", None, headers)
            body = json.loads(connection.getresponse().read())
            assert body.get("entry", {}).get("rank") == str(number), body


def write_below_everyone(cluster, players):
    for count, _ in enumerate(players):
        cluster.client.submit("large", f"late-{count}", -2 * PLAYERS)


def test_a_rolling_restart_fails_no_read_and_loses_no_write(cluster):
    finished = threading.Event()
    loads = [read_over_grpc, read_over_http, read_over_http, write_below_everyone]
    counts = [0] * len(loads)

    def players(worker):
        for number in itertools.count(worker, 7_919):
            if finished.wait(0 if loads[worker] is read_over_grpc else 0.01):
                return
            yield number % PLAYERS + 1
            counts[worker] += 1

    before = {pod.pid for kind in (SHARD, COORDINATOR, GATEWAY) for pod in cluster.pods_of(kind)}
    with ThreadPoolExecutor(len(loads) + 3) as pool:
        running = [pool.submit(load, cluster, players(n)) for n, load in enumerate(loads)]
        try:
            # All at once, as a new image or a changed setting has it.
            list(pool.map(cluster.roll, (SHARD, COORDINATOR, GATEWAY)))
        finally:
            finished.set()
        for load in running:
            load.result()
    print(f"{sum(counts[:-1])} reads, {counts[-1]} writes")
    assert min(counts) > 20
    assert len(before) == 7
    assert before.isdisjoint(pod.pid for pod in cluster.pods)
    total = PLAYERS + counts[-1]
    wait_until(lambda: cluster.client.top("large").total == total, "every write to show")
    wait_until(lambda: cluster.client.status().healthy, "the cluster to be healthy")


def test_logs_are_json_and_hold_no_secret(cluster):
    connection = connect(cluster.https, cluster.ca_file)
    connection.connect()
    with closing(connection):
        malformed = f"GET / HTTP/1.1\r\nAuthorization : Bearer {cluster.key}\r\n\r\n"
        connection.sock.sendall(malformed.encode())
        assert b" 400 " in connection.sock.recv(100)
    own = cluster.secrets["rankshard"]
    for pod in cluster.pods + cluster.ended:
        if pod.workload == "rankshard-etcd":
            continue
        text = pod.log.read_text()
        assert text
        for secret in (cluster.key, own["cluster-secret"], own["postgres-password"], "PRIVATE KEY"):
            assert secret not in text
        for line in text.splitlines():
            assert line.startswith("{"), line
            assert {"time", "level", "message"} <= json.loads(line).keys()
