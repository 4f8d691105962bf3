import json
import subprocess
import sys
from pathlib import Path

import pytest

from bench import report
from rankshard import capacity
from rankshard.capacity import Workload, plan

ROOT = Path(__file__).parents[2]
SMALL = {
    "players": 30_000,
    "fewer-players": 30_000,
    "seconds": 0.2,
    "feed-seconds": 1,
    "change-rate": 10_000,
    "imported": 5_000,
    "tied": 30_000,
    "seasons": 40,
}


def recorded():
    return json.loads((ROOT / "docs" / "performance.json").read_text())


@pytest.mark.timeout(420)
def test_a_small_run_checks_its_answers_and_gives_every_recorded_measure(tmp_path):
    out, parts = tmp_path / "results.json", ["large", "writes", "tie", "seasons"]
    flags = [f"--{name}={value}" for name, value in SMALL.items()]
    subprocess.run(
        [sys.executable, "-m", "bench", *parts, *flags, f"--out={out}"], cwd=ROOT, check=True
    )
    results = json.loads(out.read_text())
    assert {part: set(results[part]) for part in parts} == {
        part: set(recorded()[part]) for part in parts
    }
    report.main(out, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("measure", capacity.COSTS)
def test_the_plan_assumes_no_more_than_was_measured(measure):
    figures = recorded()["writes" if measure.startswith("writes") else "large"][measure]
    operations = figures["per_second"] * figures["seconds"]
    for server, assumed in vars(capacity.COSTS[measure]).items():
        prefix = f"cpu_seconds_{server.replace('database', 'postgres')}"
        measured = (
            1e6 * sum(v for name, v in figures.items() if name.startswith(prefix)) / operations
        )
        assert not assumed or measured <= assumed <= 1.5 * measured


def test_a_plan_survives_a_failure_and_grows_with_the_load():
    idle = plan(Workload(1_000, 0, {}))
    assert (idle.gateways, idle.shards, idle.coordinators, idle.ledger_databases) == (2, 3, 2, 1)
    busy = plan(Workload(50_000_000, 200_000, {"batch_ranks": 1_000_000}))
    singly = plan(Workload(50_000_000, 200_000, {"grpc_rank": 1_000_000}))
    assert idle.gateways < busy.gateways < singly.gateways
    assert busy.ledger_databases > 1
    uuids = plan(Workload(50_000_000, 200_000, {}, id_bytes=36))
    assert uuids.memory_at_rest_bytes > 2 * busy.memory_at_rest_bytes
    assert busy.memory_per_shard_bytes * (busy.shards - 1) > busy.memory_at_rest_bytes
