import secrets
from functools import partial

import pytest

from rankshard.cli.local.cluster import LocalCluster
from tests.product.support import Http
from tests.support.clusters import QUICK, play


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Small pieces, so that a season of a few thousand players has several buckets.
    settings = QUICK | {"RANKSHARD_MIN_PIECE_MEMBERS": "200"}
    with LocalCluster(tmp_path_factory.mktemp("cluster"), environment=settings) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def only_this_cluster(cluster, own_data_folder, monkeypatch):
    """Whatever a test runs finds this cluster."""
    for name, value in (cluster.variables | {"RANKSHARD_DATA": str(cluster.data)}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def http(cluster):
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as http:
        yield http


@pytest.fixture
def write(client):
    """Returns once the scores are readable."""
    return partial(play, client)


@pytest.fixture
def new_key(client):
    def create(role):
        return client.create_key(f"key-{secrets.token_hex(4)}", role)

    return create
