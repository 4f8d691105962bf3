import json
import os
import shutil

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


def test_the_node_client_keeps_all_64_bits(new_season, tmp_path, monkeypatch):
    folder, node = tmp_path / "examples/node", find_program("node")
    shutil.copytree(ROOT / "examples/node", folder, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copytree(ROOT / "proto/rankshard/v1", tmp_path / "proto/rankshard/v1")
    monkeypatch.setenv("PATH", str(node.parent), prepend=os.pathsep)
    monkeypatch.chdir(folder)
    run(find_program("npm"), "ci", "--ignore-scripts", "--no-audit", "--prefer-offline")

    season, score = new_season(), str(2**53 + 1)
    assert run(node, "client.js", season, "007", score).splitlines() == [
        "OUTCOME_APPLIED",
        f"007 is rank 1 of 6 with {score}",
        f"#1 007 {score}",
        "#2 a 50",
        "#3 b 40",
    ]
    assert "WHOLE_SCORE" in run(node, "client.js", season, "007", "1.5", status=2)
    assert "no season missing" in run(node, "client.js", "missing", "007", "1", status=1)
