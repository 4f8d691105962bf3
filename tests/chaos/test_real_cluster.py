"""The quick share of the chaos runs, on one real cluster."""

import asyncio
import gzip
import json
import subprocess
import sys

import pytest

from chaos.bugs import BUGS
from chaos.run import Plan
from chaos.runner import Runner
from chaos.scenario import scenario
from chaos.scenarios import SCENARIOS, scenario_for
from tests.support.clusters import ROOT

SEED = 1


@pytest.fixture(scope="module")
def play():
    with asyncio.Runner() as loop:
        runner = Runner()
        try:
            yield lambda plan: loop.run(runner.play(plan))
        finally:
            loop.run(runner.__aexit__())


def chaos(*arguments):
    command = [sys.executable, "-m", "chaos", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", ["shard-mid-epoch", "leader-after-publish", "gateway-mid-write"])
def test_a_scenario_passes_and_leaves_its_history(play, tmp_path, name):
    report = play(Plan(SCENARIOS[name], SEED, 0, tmp_path))
    assert report.violations == []
    with gzip.open(tmp_path / "history.jsonl.gz") as history:
        kinds = {json.loads(line)["type"] for line in history}
    assert kinds >= {"Read", "Attempt", "Commit", "Fault", "Reached", "Published"}
    assert (tmp_path / "timeline.png").read_bytes().startswith(b"\x89PNG")


def test_dense_ranks_stay_exact_through_a_huge_tie(play, tmp_path):
    assert play(Plan(SCENARIOS["dense-tie"], SEED, 0, tmp_path)).violations == []


def test_events_sent_twice_across_a_reset_with_no_leader_count_once_in_each_period(play, tmp_path):
    assert play(Plan(SCENARIOS["series-reset"], SEED, 0, tmp_path)).violations == []


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(play, tmp_path, bug):
    report = play(Plan(scenario_for(bug), SEED, 0, tmp_path, bug))
    assert report.has_caught_its_bug, report.violations


@pytest.mark.parametrize(
    "name", ["silent-client-links", "silent-server-links", "restore-under-tokens"]
)
def test_no_silence_or_restore_breaks_a_promise(play, tmp_path, name):
    assert play(Plan(SCENARIOS[name], SEED, 0, tmp_path)).violations == []


# Here, since a failure ends its cluster, and the next scenario needs another anyway.
def test_a_scenario_that_injects_nothing_fails(play, tmp_path):
    @scenario()
    async def idle(stage):
        await stage.new_version()

    report = play(Plan(idle, SEED, 0, tmp_path))
    assert "fault" in [violation.check for violation in report.violations]


@pytest.mark.parametrize("name", ["lone-replica-cut-off", "postgres-failover"])
def test_no_lost_replica_or_failover_breaks_a_promise(play, tmp_path, name):
    assert play(Plan(SCENARIOS[name], SEED, 0, tmp_path)).violations == []


def test_the_manual_has_every_scenario_that_is_listed():
    listed = [line.split()[0] for line in chaos("list").stdout.splitlines()]
    assert listed == list(SCENARIOS)
    manual = (ROOT / "docs" / "chaos.md").read_text()
    assert [name for name in listed if f"`{name}`" not in manual] == []


def test_an_unknown_scenario_is_refused_by_name():
    result = chaos("run", "earthquake")
    assert result.returncode == 2
    assert "'earthquake'" in result.stderr
