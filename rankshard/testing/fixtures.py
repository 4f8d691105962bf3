"""The pytest plugin, which pytest finds by itself wherever rankshard is installed."""

from collections.abc import Iterator
from typing import Any

import pytest

from rankshard.client.blocking import Client
from rankshard.client.link.transport import Transport
from rankshard.errors import FailedPrecondition
from rankshard.testing.cluster import Cluster


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rankshard(now): when the clock of rankshard_cluster begins")


@pytest.fixture
def rankshard_cluster(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Cluster]:
    """An empty cluster for this test, which a `Client()` that is made during the test finds."""
    mark = request.node.get_closest_marker("rankshard")
    with Cluster(*mark.args, **mark.kwargs) if mark else Cluster() as cluster:
        for name, value in cluster.variables.items():
            monkeypatch.setenv(name, value)
        _refuse_other_clusters(monkeypatch)
        yield cluster


@pytest.fixture
def rankshard_client(rankshard_cluster: Cluster) -> Client:
    """An admin's client of `rankshard_cluster`."""
    return rankshard_cluster.client()


def _refuse_other_clusters(monkeypatch: pytest.MonkeyPatch) -> None:
    """A client that a module made at its import may have found the real one."""
    method = Transport._method

    def guarded(transport: Transport, *arguments: Any) -> Any:
        if (address := transport._target.address) not in Cluster.addresses:
            raise FailedPrecondition(
                f"this test uses rankshard_cluster, and the client is for {address}; "
                "make the client during the test, or give your code rankshard_client"
            )
        return method(transport, *arguments)

    monkeypatch.setattr(Transport, "_method", guarded)
