"""Makes each series' seasons in good time, and drops those that it no longer keeps."""

from dataclasses import dataclass

from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.series.record import Series
from rankshard_coordinator import tuning
from rankshard_coordinator.term import Term


@dataclass(frozen=True)
class SeriesUpkeep:
    term: Term
    ledger: Ledger
    catalog: Catalog

    async def make_seasons(self) -> None:
        if due := lacking_seasons(self.catalog):
            await self.ledger.series.make_seasons(due)
            await self.catalog.refresh()

    async def drop_seasons(self) -> None:
        while due := with_seasons_to_drop(self.catalog):
            await self.ledger.series.drop_expired(due[: tuning.DROPPING_SERIES], self.term.number)
            await self.catalog.refresh()


def lacking_seasons(catalog: Catalog) -> list[int]:
    """The uids of series."""
    now = catalog.read_at
    return [each.uid for each in catalog.series.values() if each.lacks(now, now)]


def with_seasons_to_drop(catalog: Catalog) -> list[int]:
    """The uids of series."""
    return [each.uid for each in catalog.series.values() if _may_drop(catalog, each)]


def _may_drop(catalog: Catalog, series: Series) -> bool:
    if series.is_deleting or series.keep is None:
        return series.is_deleting
    live = catalog.by_time(series).seasons
    return any(place not in live for place in series.oldest_expired(catalog.read_at))
