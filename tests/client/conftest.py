import pytest

from rankshard import AsyncClient
from tests.client.scripted import ScriptedGateway


@pytest.fixture
async def async_client(cluster):
    variables = cluster.variables
    async with AsyncClient(variables["RANKSHARD_ADDRESS"], variables["RANKSHARD_KEY"]) as client:
        yield client


@pytest.fixture
def gateway():
    with ScriptedGateway() as gateway:
        yield gateway
