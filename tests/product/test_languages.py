import json
import os
import shutil
from pathlib import Path

import pytest

from harness.servers import find_program
from tests.product.support import run
from tests.support.clusters import ROOT


def test_buf_finds_no_fault_in_the_protos(tmp_path):
    environment = os.environ | {"BUF_CACHE_DIR": str(tmp_path)}
    assert run(find_program("buf"), "lint", cwd=ROOT / "proto", env=environment) == ""


def test_grpcurl_needs_a_key_and_no_proto_file(cluster, new_season):
    address, key = cluster.variables["RANKSHARD_ADDRESS"], cluster.variables["RANKSHARD_READ_KEY"]
    keyless = find_program("grpcurl"), "-plaintext"
    grpcurl = *keyless, "-H", f"authorization: Bearer {key}"
    season = new_season()

    def rank(player, status=0):
        request = json.dumps({"season_id": season, "player_id": player})
        method = "rankshard.v1.LeaderboardService/GetRank"
        return run(*grpcurl, "-d", request, address, method, status=status)

    assert "Unauthenticated" in run(*keyless, address, "list", status=1)
    assert "rankshard.v1.ScoreService" in run(*grpcurl, address, "list").split()
    assert "rpc WatchTop" in run(*grpcurl, address, "describe", "rankshard.v1.LeaderboardService")
    assert json.loads(rank("d"))["entry"]["rank"] == "4"
    # grpcurl exits with 64 plus the status code.
    assert '"reason": "PLAYER_NOT_FOUND"' in rank("z", status=69)
    assert "SERVING" in run(*grpcurl, address, "grpc.health.v1.Health/Check")


@pytest.fixture(scope="module")
def node_example(tmp_path_factory):
    """A copy of the example's folder, with its packages installed."""
    top = tmp_path_factory.mktemp("node")
    folder = top / "examples/node"
    shutil.copytree(ROOT / "examples/node", folder, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copytree(ROOT / "proto/rankshard/v1", top / "proto/rankshard/v1")
    path = f"{find_program('node').parent}{os.pathsep}{os.environ['PATH']}"
    install = find_program("npm"), "ci", "--ignore-scripts", "--no-audit", "--prefer-offline"
    run(*install, cwd=folder, env=os.environ | {"PATH": path})
    return folder


def test_the_node_client_keeps_all_64_bits(node_example, new_season):
    client = find_program("node"), node_example / "client.js"
    season, score = new_season(), str(2**53 + 1)
    assert run(*client, season, "007", score).splitlines() == [
        "OUTCOME_APPLIED",
        f"007 is rank 1 of 6 with {score}",
        "a is rank 2 of 6 with 50",
        f"#1 007 {score}",
        "#2 a 50",
        "#3 b 40",
    ]
    assert "WHOLE_SCORE" in run(*client, season, "007", "1.5", status=2)
    assert "no season missing" in run(*client, "missing", "007", "1", status=1)


def test_concurrent_reads_in_node_get_the_answers_of_single_calls_in_few_batches(
    node_example, new_season, write
):
    season = new_season({}, group_by=["country"])
    scores = {f"p{index}": 2**63 - 1 - index // 2 for index in range(60)}
    for country, players in {"jp": list(scores)[::3], "br": list(scores)[1::3]}.items():
        write(season, {name: scores.pop(name) for name in players}, groups={"country": country})
    write(season, scores)

    checks = shutil.copy(Path(__file__).with_name("merged_reads.js"), node_example)
    assert run(find_program("node"), checks, season) == "all agree\n"
