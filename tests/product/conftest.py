import os
import secrets

import pytest

from rankshard import ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from tests.product.support import BOARD, Http


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    # Small pieces, so that a season of a few thousand players has several buckets.
    settings = {"RANKSHARD_EPOCH_SECONDS": "0.05", "RANKSHARD_MIN_PIECE_MEMBERS": "200"}
    with LocalCluster(tmp_path_factory.mktemp("cluster"), environment=settings) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def only_this_cluster(cluster, monkeypatch):
    """Whatever a test runs finds this cluster, and never a developer's own."""
    for name in list(os.environ):
        if name.startswith("RANKSHARD_") and name != "RANKSHARD_SERVERS":
            monkeypatch.delenv(name)
    for name, value in (cluster.variables | {"RANKSHARD_DATA": str(cluster.data)}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture
def http(cluster):
    with Http(cluster.variables["RANKSHARD_HTTP"], cluster.variables["RANKSHARD_KEY"]) as http:
        yield http


@pytest.fixture
def write(client):
    """Returns once the scores are readable."""

    def write(season, scores, region=""):
        events = [
            ScoreEvent(player_id=player, score=score, region=region)
            for player, score in scores.items()
        ]
        client.wait_until_readable(season, client.apply_scores(season, events).write_token)

    return write


@pytest.fixture
def new_season(client, write):
    def create(scores=BOARD, **rules):
        season = client.create_season(f"season-{secrets.token_hex(4)}", **rules).season_id
        write(season, scores)
        return season

    return create


@pytest.fixture
def new_key(client):
    def create(role):
        return client.create_key(f"key-{secrets.token_hex(4)}", role)

    return create
