import os
import secrets

import pytest

from rankshard import AsyncClient, ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from tests.client.scripted import ScriptedGateway


@pytest.fixture(autouse=True)
def no_other_cluster(monkeypatch, tmp_path):
    """A developer's own cluster must never be found by a test."""
    for name in [name for name in os.environ if name.startswith("RANKSHARD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RANKSHARD_DATA", str(tmp_path))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    quick = {"RANKSHARD_EPOCH_SECONDS": "0.05"}
    with LocalCluster(tmp_path_factory.mktemp("cluster"), environment=quick) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with cluster.client() as client:
        yield client


@pytest.fixture
async def async_client(cluster):
    variables = cluster.variables
    async with AsyncClient(variables["RANKSHARD_ADDRESS"], variables["RANKSHARD_KEY"]) as client:
        yield client


@pytest.fixture
def new_season(client):
    def create(scores=None, **rules):
        season = f"season-{secrets.token_hex(4)}"
        client.create_season(season, **rules)
        scores = scores or {"a": 50, "b": 40, "c": 40, "d": 30, "e": 10}
        events = [ScoreEvent(player_id=player, score=score) for player, score in scores.items()]
        client.wait_until_readable(season, client.apply_scores(season, events).write_token)
        return season

    return create


@pytest.fixture
def gateway():
    with ScriptedGateway() as gateway:
        yield gateway
