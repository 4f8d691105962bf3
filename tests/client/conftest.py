import pytest

from rankshard import AsyncClient
from rankshard.cli.local.cluster import LocalCluster
from tests.client.scripted import ScriptedGateway


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    quick = {"RANKSHARD_EPOCH_SECONDS": "0.05"}
    with LocalCluster(tmp_path_factory.mktemp("cluster"), environment=quick) as cluster:
        yield cluster


@pytest.fixture
async def async_client(cluster):
    variables = cluster.variables
    async with AsyncClient(variables["RANKSHARD_ADDRESS"], variables["RANKSHARD_KEY"]) as client:
        yield client


@pytest.fixture
def gateway():
    with ScriptedGateway() as gateway:
        yield gateway
