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
        now = self.catalog.read_at
        if due := [each.uid for each in self.catalog.series.values() if each.lacks(now, now)]:
            await self.ledger.series.make_seasons(due)
            await self.catalog.refresh()

    async def drop_seasons(self) -> None:
        while due := [each.uid for each in self.catalog.series.values() if self._may_drop(each)]:
            await self.ledger.series.drop_expired(due[: tuning.DROPPING_SERIES], self.term.number)
            await self.catalog.refresh()

    def _may_drop(self, series: Series) -> bool:
        if series.is_deleting or series.keep is None:
            return series.is_deleting
        live = self.catalog.by_time(series).seasons
        return any(place not in live for place in series.oldest_expired(self.catalog.read_at))
