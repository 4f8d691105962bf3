"""A server's copy of the seasons and keys, and of the ledger's clock."""

import asyncio

from rankshard.batching import Batcher
from rankshard.errors import LedgerUnavailable
from rankshard.ledger import tuning
from rankshard.ledger.catalog.api_keys import ApiKey
from rankshard.ledger.catalog.seasons import CatalogNews, Seasons
from rankshard.model.season import SECOND, Season

_EVERYTHING = -1


class Catalog:
    def __init__(self, seasons: Seasons) -> None:
        self._seasons = seasons
        self.by_uid: dict[int, Season] = {}
        self.by_id: dict[str, Season] = {}
        # Deleted seasons whose rows are still in the ledger.
        self.unpurged: dict[int, Season] = {}
        # Valid keys by digest.
        self.api_keys: dict[str, ApiKey] = {}
        self.version = _EVERYTHING
        # The ledger's time just before the copy was last brought up to date.
        self.read_at = 0
        self._read_at_here = 0.0
        self._next_full_read = 0.0
        self._batcher = Batcher(self._read, batch_weight=10_000, queue_weight=10_000)

    def now(self) -> int:
        """The ledger's time, carried forward by a steady clock. This machine's date is not used."""
        elapsed = asyncio.get_running_loop().time() - self._read_at_here
        return self.read_at + int(elapsed * SECOND)

    async def refresh(self) -> None:
        """Returns with all that was committed before the call."""
        await self._batcher.submit(None)

    async def _read(self, callers: list[None]) -> list[None]:
        started = asyncio.get_running_loop().time()
        is_full = started >= self._next_full_read
        try:
            news = await self._seasons.news(_EVERYTHING if is_full else self.version)
            if not is_full and self._is_incomplete(news):
                news, is_full = await self._seasons.news(_EVERYTHING), True
        except LedgerUnavailable:
            self._next_full_read = 0.0
            raise
        if is_full:
            self.by_uid, self.by_id, self.unpurged = {}, {}, {}
            self._next_full_read = started + tuning.WHOLE_CATALOG_SECONDS
        self._adopt(news)
        self.read_at, self._read_at_here = news.now, started
        return callers

    def _is_incomplete(self, news: CatalogNews) -> bool:
        """After a restore or a purge, which takes rows away."""
        if news.count is None:
            return False
        known = {*self.by_uid, *self.unpurged, *(season.uid for season in news.seasons)}
        return news.version < self.version or news.count != len(known)

    def _adopt(self, news: CatalogNews) -> None:
        self.version = news.version
        if news.api_keys is not None:
            self.api_keys = {key.digest: key for key in news.api_keys if key.revoked_at is None}
        # Deletions first, since a new season may have taken the id.
        for season in sorted(news.seasons, key=lambda season: not season.deleted):
            if not season.deleted:
                self.by_uid[season.uid] = self.by_id[season.season_id] = season
                continue
            if self.by_uid.pop(season.uid, None):
                del self.by_id[season.season_id]
            self.unpurged[season.uid] = season
