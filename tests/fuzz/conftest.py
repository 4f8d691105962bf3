"""Seeded fuzzing of what we parse ourselves. `make fuzz` runs a longer share, on another seed."""

import os
import resource
from contextlib import contextmanager

import hypothesis
import psutil
import pytest

from tests.support.clusters import new_season, one_machine

SEED = int(os.environ.get("FUZZ_SEED", "0"))
SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
SPARE_BYTES = 256 * 2**20


@contextmanager
def capped(pid):
    """The process cannot take much more memory than it has."""
    before = resource.prlimit(pid, resource.RLIMIT_DATA)
    cap = psutil.Process(pid).memory_info().data + SPARE_BYTES
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, before[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, before)


@pytest.fixture
def fuzz():
    def run(check, *strategies, examples):
        settings = hypothesis.settings(
            max_examples=examples,
            deadline=None,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        # In rounds, since Hypothesis keeps a round's examples, and they count against the cap.
        for seed in range(SEED * SCALE, (SEED + 1) * SCALE):
            hypothesis.seed(seed)(settings(hypothesis.given(*strategies)(check)))()

    return run


@pytest.fixture
def own_memory_capped():
    with capped(os.getpid()):
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """At the end its logs must hold no traceback, and its gateway must never have died."""
    with one_machine(tmp_path_factory.mktemp("cluster"), shards=1) as started:
        with started.client() as client:
            scores = {name: ord(name) % 5 for name in "abcdefgh"}
            started.open = new_season(client, scores, regions=["eu"], ties="first")
            started.final = new_season(client, scores)
            client.close_season(started.final)
            client.ban(started.final, ["b", "c"], reason="r", evidence="e", approver="a")
        with capped(started.servers["gateway-0"].pid):
            yield started
        assert not started.servers["gateway-0"].deaths
