"""A server's copy of the catalog, and of the ledger's clock.

It has a settled season only while that is in use, so that years of them slow nothing.
"""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable

from rankshard.batching import Batcher
from rankshard.errors import LedgerUnavailable
from rankshard.ledger import tuning
from rankshard.ledger.catalog.api_keys import ApiKey
from rankshard.ledger.catalog.news import News, read_news
from rankshard.ledger.drivers.database import Database
from rankshard.model.season import SECOND, Place, Season
from rankshard.model.series.aims import ByTime
from rankshard.model.series.record import Series
from rankshard.v1.seasons_pb2 import STATE_FINAL

# Seasons' uids and ids.
_Wanted = tuple[Iterable[int], Iterable[str]]


class Catalog:
    def __init__(self, home: Database) -> None:
        self._home = home
        self.unsettled: dict[int, Season] = {}
        # These two also have some that are settled. To be sure of one, refresh it by name.
        self.by_uid: dict[int, Season] = {}
        self.by_id: dict[str, Season] = {}
        # Gives the uids of the seasons that must stay.
        self.in_use: Callable[[], Iterable[int]] = tuple
        self._settled_seasons = 0
        # Deleted seasons whose rows are still in the ledger.
        self.unpurged: dict[int, Season] = {}
        self.series: dict[str, Series] = {}
        # By a series' uid: its seasons that are not FINAL. Each dict is replaced, never changed.
        self._live: dict[int, dict[Place, Season]] = {}
        # Valid keys by digest.
        self.api_keys: dict[str, ApiKey] = {}
        self.version: int | None = None
        # The ledger's time just before the copy was last brought up to date.
        self.read_at = 0
        self._read_at_here = 0.0
        self._next_full_read = 0.0
        self._batcher = Batcher(self._read, batch_weight=10_000, queue_weight=10_000)

    def now(self) -> int:
        """The ledger's time, carried forward by a steady clock. This machine's date is not used."""
        elapsed = asyncio.get_running_loop().time() - self._read_at_here
        return self.read_at + int(elapsed * SECOND)

    def count_states(self) -> Counter[int]:
        unsettled = Counter[int](season.state for season in self.unsettled.values())
        return unsettled + Counter({STATE_FINAL: self._settled_seasons})

    def by_time(self, series: Series, *periods: int) -> ByTime:
        """For all of its periods, if none is given."""
        return ByTime(
            series, self._live.get(series.uid, {}), periods or range(len(series.progress))
        )

    async def refresh(self, uids: Iterable[int] = (), ids: Iterable[str] = ()) -> None:
        """Returns with all that was committed before the call, and with the seasons named."""
        await self._batcher.submit((uids, ids))

    async def _read(self, callers: list[_Wanted]) -> list[None]:
        started = asyncio.get_running_loop().time()
        uids = {uid for own, _ in callers for uid in own}
        ids = {name for _, own in callers for name in own}
        try:
            if not (is_full := started >= self._next_full_read):
                news = await read_news(self._home, self.version, False, uids, ids)
                is_full = self._is_incomplete(news)
            if is_full:
                uids |= set(self.in_use()) - self.unsettled.keys()
                news = await read_news(self._home, self.version, True, uids, ids)
        except LedgerUnavailable:
            self._next_full_read = 0.0
            raise
        if is_full:
            self._clear_but_for(set(self.in_use()) - uids - self.unsettled.keys())
            self._next_full_read = started + tuning.WHOLE_CATALOG_SECONDS
        self._adopt(news)
        self.read_at, self._read_at_here = news.now, started
        return [None] * len(callers)

    def _is_incomplete(self, news: News) -> bool:
        if not news.summary:
            return False
        is_live = {each.uid: not (each.is_settled or each.deleted) for each in news.seasons}
        count = len(self.unsettled) + sum(
            own - (uid in self.unsettled) for uid, own in is_live.items()
        )
        count += len(self.series) + sum(each.series_id not in self.series for each in news.series)
        follows = news.summary.forgotten_version <= (self.version or 0) <= news.version
        return not follows or count != news.summary.count

    def _clear_but_for(self, uids: set[int]) -> None:
        """Those have come into use since the read began."""
        self.by_uid = {uid: season for uid in uids if (season := self.by_uid.get(uid))}
        self.by_id = {season.season_id: season for season in self.by_uid.values()}
        self.unsettled, self.unpurged, self.series, self._live = {}, {}, {}, {}

    def _adopt(self, news: News) -> None:
        self.version = news.version
        self.series.update((each.series_id, each) for each in news.series)
        # Deletions first, since a new season may have taken the id.
        for season in sorted(news.seasons, key=lambda season: not season.deleted):
            if season != self.by_uid.get(season.uid):
                self._adopt_season(season)
        if summary := news.summary:
            self.api_keys = {key.digest: key for key in summary.api_keys if key.revoked_at is None}
            self._settled_seasons = summary.settled_seasons
            for uid in self.unpurged.keys() - summary.deleted_uids:
                del self.unpurged[uid]

    def _adopt_season(self, season: Season) -> None:
        if self.by_uid.pop(season.uid, None):
            self.by_id.pop(season.season_id, None)
        self.unsettled.pop(season.uid, None)
        if own := season.in_series:
            live = self._live.pop(own.series_uid, {}) | {own.place: season}
            if season.deleted or season.is_final:
                del live[own.place]
            self._live |= {own.series_uid: live} if live else {}
        if season.deleted:
            self.unpurged[season.uid] = season
            return
        self.by_uid[season.uid] = self.by_id[season.season_id] = season
        if not season.is_settled:
            self.unsettled[season.uid] = season
