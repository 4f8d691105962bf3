"""Aliases at a gateway alone, so that no leader makes seasons ahead of time."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from rankshard.ledger.drivers.sqlite import SqliteDatabase
from rankshard.model.season import Rules
from rankshard.model.series.record import Series
from rankshard.model.series.schedule import DAY, Schedule
from rankshard.settings import GatewaySettings
from rankshard.testing.clock import Clock
from rankshard.testing.inside.ledger import DirectConnection, StillLedger
from rankshard_gateway.cluster import Cluster


@pytest.fixture
def clock():
    return Clock(datetime(2027, 3, 1, 12, tzinfo=UTC))


@pytest.fixture
async def gateway(tmp_path, clock):
    database = SqliteDatabase(tmp_path / "ledger.db", partial(DirectConnection, clock))
    await (ledger := StillLedger(database, clock)).prepare()
    await ledger.series.create(Series("s", Rules(), Schedule(("daily",))), 1)
    yield Cluster(GatewaySettings(), None, ledger, None)
    await ledger.close()


@pytest.mark.parametrize(("name", "day"), [("s.daily", "03"), ("s.daily.previous", "02")])
async def test_an_alias_is_found_though_resets_pass_while_its_season_is_made(
    gateway, clock, monkeypatch, name, day
):
    make_seasons = gateway.ledger.series.make_seasons

    async def make_slowly(*given):
        await make_seasons(*given)
        clock.move_to(clock.now() + timedelta(days=2))

    clock.move_to(clock.now() + timedelta(days=2))
    monkeypatch.setattr(gateway.ledger.series, "make_seasons", make_slowly)
    assert (await gateway.season(name)).season_id == f"s.daily.2027-03-{day}"


async def test_an_alias_is_found_though_the_gateways_time_was_ahead(gateway, clock, monkeypatch):
    await gateway.catalog.refresh()
    with monkeypatch.context() as ahead:
        ahead.setattr(gateway.catalog, "now", lambda: clock.microseconds() + DAY)
        assert gateway.season_id("s.daily") == "s.daily.2027-03-02"
    assert (await gateway.season("s.daily")).season_id == "s.daily.2027-03-01"
