from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import pytest

from rankshard.control import open_control
from rankshard.control.store import ControlStore
from rankshard.settings import ServerSettings
from tests.control.steps import Connect
from tests.support.servers import Etcd


@pytest.fixture
async def connect() -> AsyncIterator[Connect]:
    """Opens a store with the given settings, and closes it after the test."""
    stores = []

    async def open_store(**settings: str) -> ControlStore:
        stores.append(await open_control(ServerSettings(**settings)))  # type: ignore[arg-type]
        return stores[-1]

    yield open_store
    for store in stores:
        await store.close()


@pytest.fixture
def etcd(tmp_path: Path) -> Iterator[Etcd]:
    with Etcd(tmp_path / "etcd") as server:
        yield server
