import os

import pytest


@pytest.fixture(scope="module", autouse=True)
def no_other_cluster(tmp_path_factory):
    """A developer's own cluster must never be found by a test."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("RANKSHARD_")]:
            patch.delenv(name)
        patch.setenv("RANKSHARD_DATA", str(tmp_path_factory.mktemp("no-cluster")))
        yield
