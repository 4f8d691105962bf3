import os

import pytest

from harness.servers import Postgres
from rankshard.cli.local.cluster import LocalCluster
from tests.support import clusters


@pytest.fixture(scope="session", autouse=True)
def no_other_cluster(tmp_path_factory):
    """A developer's own cluster must never be found by a test."""
    for name in [name for name in os.environ if name.startswith("RANKSHARD_")]:
        if name != "RANKSHARD_SERVERS":
            del os.environ[name]
    os.environ["RANKSHARD_DATA"] = str(tmp_path_factory.mktemp("no-cluster"))


@pytest.fixture(autouse=True)
def own_data_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("RANKSHARD_DATA", str(tmp_path))


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    """With a default that rankshard must override."""
    folder = tmp_path_factory.mktemp("postgres")
    with Postgres(folder, fsync="off", synchronous_commit="off") as server:
        yield server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster"), environment=clusters.QUICK) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as connected:
        yield connected


@pytest.fixture
def new_season(client):
    return lambda scores=clusters.FIVE, **rules: clusters.new_season(client, scores, **rules)
