"""The pytest plugin, which pytest finds by itself wherever rankshard is installed."""

from collections.abc import Iterator

import pytest

from rankshard.client.blocking import Client
from rankshard.testing.cluster import Cluster


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "rankshard(now): when the clock of rankshard_cluster begins")


@pytest.fixture
def rankshard_cluster(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Cluster]:
    """An empty cluster for this test, which any `Client()` with no arguments finds."""
    mark = request.node.get_closest_marker("rankshard")
    with Cluster(*mark.args, **mark.kwargs) if mark else Cluster() as cluster:
        for name, value in cluster.variables.items():
            monkeypatch.setenv(name, value)
        yield cluster


@pytest.fixture
def rankshard_client(rankshard_cluster: Cluster) -> Client:
    """An admin's client of `rankshard_cluster`."""
    return rankshard_cluster.client()
