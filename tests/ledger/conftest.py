import pytest

from rankshard.ledger import open_ledger


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path), []
    server = request.getfixturevalue("postgres")
    return "", [server.create_database(), server.create_database()]


@pytest.fixture
async def ledger(place):
    opened = await open_ledger(*place)
    yield opened
    await opened.close()
