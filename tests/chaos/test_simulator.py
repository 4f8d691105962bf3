import gc
import os
import subprocess
import sys
import weakref
from collections import Counter
from dataclasses import replace
from functools import partial
from random import Random

import pytest

from chaos.bugs import BUGS
from chaos.simulator.simulation import play, simulate
from chaos.simulator.stories import dense_tie_story, outage_story, reset_story
from chaos.simulator.world.shape import draw_shape
from rankshard.failpoints import Failpoint
from rankshard_coordinator.epochs.board import Board
from tests.support.clusters import ROOT

SEEDS = 80
# Generous, since a change to the product changes what each seed does.
SEEDS_TO_CATCH = 300


def command(*arguments, hash_seed="0"):
    return subprocess.run(
        [sys.executable, "-m", "chaos.simulator", *arguments],
        cwd=ROOT,
        env=os.environ | {"PYTHONHASHSEED": hash_seed},
        capture_output=True,
        text=True,
    )


def test_the_product_passes_under_every_fault_and_through_every_kind_of_change():
    counts = Counter()
    for seed in range(SEEDS):
        verdict = simulate(seed)
        assert not verdict.check, f"seed {seed}: {verdict.detail}"
        counts += verdict.trace.counts
    faults = {"crash", "pause", "partition", "drain", "trap", "control store wiped"}
    messages = {"message lost", "message delayed", "message repeated"}
    changes = {"split", "merge", "move", "repair", "rebuild", "close", "revision", "erasure"}
    changes |= {"change of tiers", "series", "void", "ban everywhere", "unban everywhere"}
    assert not (faults | messages | changes) - counts.keys()
    assert min(counts["read"], counts["write"]) > 5 * SEEDS


@pytest.mark.parametrize("seed", range(4))
def test_dense_ranks_stay_exact_through_a_huge_tie_its_splits_and_merges_and_old_versions(seed):
    shape = draw_shape(Random(seed))
    small = replace(shape.coordinator, piece_members=6, min_piece_members=2)
    verdict = play(seed, partial(dense_tie_story, 0), replace(shape, coordinator=small))
    assert not verdict.check, verdict.detail
    counts = verdict.trace.counts
    assert counts["split"] and counts["merge"] >= 2
    assert counts["old read of a dense tie"] >= 40


@pytest.mark.parametrize("fault_seconds", [0, 4])
@pytest.mark.parametrize("seed", range(4))
def test_events_sent_twice_across_a_reset_with_no_leader_count_once_in_each_period(
    seed, fault_seconds
):
    verdict = play(seed, partial(reset_story, fault_seconds))
    assert not verdict.check, verdict.detail
    assert verdict.trace.counts["reset with no leader"]
    assert verdict.trace.counts["close"]


@pytest.mark.parametrize("seed", range(3))
def test_seasons_that_an_outage_missed_become_final_and_empty(seed):
    verdict = play(seed, outage_story)
    assert not verdict.check, verdict.detail
    assert verdict.trace.counts["close"] >= 3


@pytest.mark.parametrize("plant", BUGS)
def test_a_planted_bug_is_caught_and_its_seed_replays_it(plant):
    verdicts = (simulate(seed, plant) for seed in range(SEEDS_TO_CATCH))
    caught = next((each for each in verdicts if each.check in BUGS[plant].caught_by), None)
    assert caught, f"{plant} was not caught"
    again = simulate(caught.seed, plant)
    assert (again.detail, again.trace.digest()) == (caught.detail, caught.trace.digest())
    assert not simulate(caught.seed).check


def test_a_cluster_that_never_catches_up_fails(monkeypatch):
    monkeypatch.setattr(Board, "observe", lambda *_: None)
    assert any(simulate(seed).check == "recovery" for seed in range(10))


def test_an_exception_in_a_server_fails_the_run():
    with Failpoint.BOARD_SCANNED.armed(lambda: 1 / 0):
        verdict = simulate(0)
    assert verdict.check == "error"
    assert "ZeroDivisionError" in verdict.detail


def test_a_seed_gives_the_same_trace_whatever_ran_before_it():
    forwards = [simulate(seed).trace.digest() for seed in range(8)]
    backwards = [simulate(seed).trace.digest() for seed in reversed(range(8))]
    assert forwards == backwards[::-1]
    assert len(set(forwards)) == len(forwards)


def test_a_run_leaves_nothing_in_memory():
    trace = weakref.ref(simulate(0).trace)
    gc.collect()
    assert trace() is None


@pytest.mark.parametrize("seed", [1, 2])
def test_a_seed_gives_the_same_trace_in_another_process(seed):
    printed = command("--seed", str(seed), "--seconds", "12", "--trace", hash_seed=str(seed))
    assert printed.returncode == 0, printed.stderr
    assert printed.stdout.splitlines() == [*simulate(seed, seconds=12.0).trace.lines(), "passed"]


def test_a_failure_sets_the_exit_status_and_says_how_to_replay_it():
    printed = command("--seeds", "10", "--jobs", "2", "--plant", "early-publish")
    assert printed.returncode == 1, printed.stderr
    failed = next(seed for seed in range(10) if simulate(seed, "early-publish").check)
    assert f"--seed {failed} --plant early-publish --trace" in printed.stdout
