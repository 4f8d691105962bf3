import pytest

from tests.support.clusters import on_servers, one_machine


@pytest.fixture(scope="module", params=[one_machine, on_servers])
def cluster(request, tmp_path_factory):
    """A module's tests share it, once on SQLite and once on etcd and two PostgreSQL databases."""
    with request.param(tmp_path_factory.mktemp("cluster")) as started:
        yield started
