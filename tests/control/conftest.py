import pytest

from harness.servers import Etcd
from rankshard.control import open_control
from rankshard.settings import ServerSettings


@pytest.fixture
async def connect():
    """Opens a store with the given settings, and closes it after the test."""
    stores = []

    async def open_store(**settings):
        stores.append(await open_control(ServerSettings(**settings)))
        return stores[-1]

    yield open_store
    for store in stores:
        await store.close()


@pytest.fixture
def etcd(tmp_path):
    with Etcd(tmp_path / "etcd") as server:
        yield server
