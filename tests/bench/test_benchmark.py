import json
import subprocess
import sys
import uuid

import numpy as np
import pytest

from bench import checks, report
from bench.population import METADATA_BYTES, SHORT, STEAM, UUIDS, Population, Truth
from rankshard.cli import capacity
from rankshard.cli.capacity import Workload, plan
from rankshard.v1.leaderboard_pb2 import GetNeighborsResponse
from tests.support.clusters import ROOT

SMALL = (
    "--players=30000 --fewer-players=30000 --readers=10000 --rounds=1 "
    "--veterans=400 --tied=30000 --seconds=0.2 --feed-seconds=1 --seasons=40 "
    "--series-players=5000 --series=20 --league-players=6000 "
    "--write-seconds=0.3 --job-seconds=1 --event-rate=2000 --work-scale=0.002 "
    "--change-rate=10000 --screen-rate=5000 --top-change-rate=20000"
)
GAMES = ["series", "resets", "year", "leagues"]


def recorded():
    return json.loads((ROOT / "docs" / "performance.json").read_text())


@pytest.mark.timeout(420)
def test_a_small_run_checks_its_answers_and_gives_every_recorded_measure(tmp_path):
    out, parts = (
        tmp_path / "results.json",
        ["uuid", "rules", "writes", "veterans", "job", "long-work", "tie", "seasons", *GAMES],
    )
    command = [sys.executable, "-m", "bench", *parts, *SMALL.split(), f"--out={out}"]
    subprocess.run(command, cwd=ROOT, check=True)
    results = json.loads(out.read_text())
    assert {part: set(results[part]) for part in parts} == {
        part: set(recorded()[part]) for part in parts
    }
    report.main(out, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("measure", capacity.COSTS)
def test_the_plan_assumes_no_more_than_was_measured(measure):
    parts = ["writes"] if measure.startswith("writes") else ["uuid", "short"]

    def microseconds(figures, server):
        prefix = f"cpu_seconds_{server.replace('database', 'postgres')}"
        spent = sum(value for name, value in figures.items() if name.startswith(prefix))
        return 1e6 * spent / (figures["per_second"] * figures["seconds"])

    for server, assumed in vars(capacity.COSTS[measure]).items():
        measured = max(microseconds(recorded()[part][measure], server) for part in parts)
        if server == "database" and assumed:
            measured = max(measured, microseconds(recorded()["job"]["job"], server))
        assert not assumed or measured <= assumed <= 1.5 * measured


@pytest.mark.parametrize(("part", "id_bytes"), [("short", 12), ("uuid", 36)])
@pytest.mark.parametrize("load", ["both", "changes"])
def test_the_plan_has_room_for_the_memory_that_was_measured(part, id_bytes, load):
    figures, players = recorded()[part][load], int(recorded()[part]["options"]["players"])
    planned = plan(Workload(players, figures["per_second"], {}, replicas=1, id_bytes=id_bytes))
    room = planned.memory_per_shard_bytes * (planned.shards - 1)
    assert room >= figures["peak_bytes_per_player"] * players


@pytest.mark.parametrize(
    ("board", "rules"),
    [
        ("tiebreaks", {"tiebreaks": 2}),
        ("dense", {"is_dense": True}),
        ("dense_tiebreaks", {"tiebreaks": 2, "is_dense": True}),
        ("details", {"metadata_bytes": METADATA_BYTES}),
    ],
)
def test_the_plan_has_room_for_what_each_rule_was_measured_to_cost(board, rules):
    figures, options = recorded()["rules"], recorded()["rules"]["options"]
    given = options["fewer_players"], options["event_rate"], {}, 1, False, 36
    own, plain = Workload(*given, **rules), Workload(*given)
    planned = plan(own).memory_at_rest_bytes - plan(plain).memory_at_rest_bytes
    at_rest = [figures[f"{name}_memory"]["bytes_per_player"] for name in (board, "plain")]
    assert planned / own.players >= at_rest[0] - at_rest[1]
    room = plan(own).memory_per_shard_bytes * (plan(own).shards - 1)
    assert room >= figures[f"{board}_changing_screens"]["peak_bytes_per_player"] * own.players
    rates = [figures[f"{name}_batch_screens"]["per_cpu_second"] for name in ("plain", board)]
    assert own.slowdown >= rates[0] / rates[1]


def test_the_plan_has_room_for_what_a_grouping_and_a_period_were_measured_to_cost():
    leagues, series = recorded()["leagues"], recorded()["series"]
    given = leagues["options"]["league_players"], 1_000_000, {}, 1, False, 36
    plain, grouped, periodic = (
        plan(Workload(*given, **more)) for more in ({}, {"groupings": 1}, {"periods": 3})
    )
    # Without what its two shards take before they hold anything.
    empty = 130e6 / given[0]
    held = [leagues[f"{name}_close"]["bytes_per_player"] - empty for name in ("leagues", "plain")]
    assert grouped.memory_at_rest_bytes / plain.memory_at_rest_bytes >= held[0] / held[1]
    cost = series["series_events_postgres"]["cpu_times_plain"]
    assert periodic.ledger_databases / plain.ledger_databases >= cost


@pytest.mark.parametrize("game", [UUIDS, STEAM, SHORT])
def test_ids_are_distinct_and_rise_as_the_true_board_assumes(game):
    ids = Population(5_000, game).ids.tolist()
    assert ids == sorted(set(ids))
    assert game is not UUIDS or {uuid.UUID(each.decode()).version for each in ids} == {4}


def test_a_wrong_answer_ends_a_run():
    truth, player = Truth(Population(500, UUIDS)), np.array([7])
    [window] = truth.windows(player, 10)
    fields = "player_id", "score", "rank", "position"
    answer = GetNeighborsResponse(entries=[dict(zip(fields, row, strict=True)) for row in window])
    checks.neighbors(truth, player, answer)
    answer.entries[-1].rank += 1
    with pytest.raises(RuntimeError, match="wrong answer"):
        checks.neighbors(truth, player, answer)


def test_a_plan_survives_a_failure_and_grows_with_the_load():
    idle = plan(Workload(1_000, 0, {}))
    assert (idle.gateways, idle.shards, idle.coordinators, idle.ledger_databases) == (2, 3, 2, 1)
    busy = plan(Workload(50_000_000, 200_000, {"batch_ranks": 1_000_000}))
    singly = plan(Workload(50_000_000, 200_000, {"grpc_rank": 1_000_000}))
    assert idle.gateways < busy.gateways < singly.gateways
    screens = plan(Workload(50_000_000, 200_000, {"batch_screens": 1_000_000}))
    assert busy.gateways < screens.gateways < singly.gateways
    assert busy.ledger_databases > 1
    uuids = plan(Workload(50_000_000, 200_000, {}, id_bytes=36))
    assert uuids.memory_at_rest_bytes > 2 * busy.memory_at_rest_bytes
    assert busy.memory_per_shard_bytes * (busy.shards - 1) > busy.memory_at_rest_bytes
