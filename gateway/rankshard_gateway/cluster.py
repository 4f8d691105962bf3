"""What a gateway's handlers share: its copies of the catalog and the manifests, and its links."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from rankshard.batching import Batcher
from rankshard.control.store import ControlStore
from rankshard.errors import (
    InvalidArgument,
    RankshardError,
    SeasonNotFound,
    SeriesNotFound,
    Unavailable,
)
from rankshard.internal.v2.cluster_pb2 import LoadRequest, LoadResponse
from rankshard.ledger import Ledger
from rankshard.limits import check_name
from rankshard.model.season import Season
from rankshard.model.series.aliases import alias_named
from rankshard.model.series.record import Series
from rankshard.read.queries import Queries
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import Background, all_of, clock, repeat
from rankshard.settings import GatewaySettings
from rankshard_gateway import tuning
from rankshard_gateway.call import Call
from rankshard_gateway.manifests import Manifests


class Cluster:
    def __init__(
        self, settings: GatewaySettings, control: ControlStore, ledger: Ledger, network: Network
    ) -> None:
        self.settings = settings
        self.ledger = ledger
        self.network = network
        self.catalog = ledger.new_catalog()
        self.queries = Queries(network)
        self.manifests = Manifests(control, self.queries, self.catalog)
        self.background = Background()
        self.catalog.in_use = self.manifests.final_seasons
        # For each alias: its series as it then was, the season's id, and until when.
        self._aliases: LRUCache[str, tuple[Series, str, int]] = LRUCache(20_000)
        self._making = Batcher(self._make, batch_weight=10_000, queue_weight=10_000)
        # When the leader was last asked for each board, and what it said.
        self._loads: LRUCache[tuple[int, int], tuple[float, LoadResponse]] = LRUCache(20_000)

    async def run(self) -> None:
        try:
            await all_of(
                repeat("reading the catalog", self.catalog.refresh, tuning.CATALOG_SECONDS),
                repeat("reading the manifests", self.manifests.follow, 0.02),
            )
        finally:
            await self.background.stop()

    @property
    def is_ready(self) -> bool:
        return bool(self.manifests.adoptions and self.catalog.read_at)

    async def look_again(self, *season_ids: str) -> None:
        """After a miss in the catalog: another gateway may have just made the season or the key."""
        await asyncio.sleep(tuning.MISS_PAUSE_SECONDS)
        await self.catalog.refresh(ids=season_ids)

    def season_id(self, name: str) -> str:
        """The id that an alias stands for now. Any other name is its own."""
        catalog = self.catalog
        if name in catalog.by_id:
            return name
        if kept := self._aliases.get(name):
            series, season_id, until = kept
            if catalog.series.get(series.series_id) is series and catalog.now() < until:
                return season_id
        if not (alias := alias_named(name, catalog.series)):
            return name
        season_id, until = alias.season_id(catalog.by_time(alias.series), catalog.now())
        self._aliases[name] = alias.series, season_id, until
        return season_id

    async def season(self, name: str, *, fresh: bool = False) -> Season:
        catalog = self.catalog
        if not fresh and (season := catalog.by_id.get(self.season_id(name))):
            return season
        check_name("season id", name)
        asked = self.season_id(name)
        await (catalog.refresh(ids=[asked]) if fresh else self.look_again(asked))
        # It may have been kept while our idea of the time was ahead.
        self._aliases.pop(name, None)
        season_id = self.season_id(name)
        if season_id not in catalog.by_id and (alias := alias_named(name, catalog.series)):
            await self.make_seasons(alias.series, catalog.now())
            await catalog.refresh(ids=[season_id])
        # A reset may have passed meanwhile, to a season that nobody has made yet.
        if season := catalog.by_id.get(self.season_id(name)) or catalog.by_id.get(season_id):
            return season
        if series := catalog.series.get(name):
            own = " or ".join(f"{name}.{period}" for period in series.schedule.periods)
            raise SeasonNotFound(f"{name} is a series; name one of its seasons, as {own}")
        meant = f", for which {name} stands" if season_id != name else ""
        raise SeasonNotFound(f"there is no season {season_id}{meant}")

    async def season_by_uid(self, season_uid: int) -> Season | None:
        if season_uid not in self.catalog.by_uid:
            await self.catalog.refresh([season_uid])
        return self.catalog.by_uid.get(season_uid)

    async def pinned(self, name: str, season: Season, token_uid: int, call: Call) -> Season:
        """If the name is an alias: the season that it stood for when a token was issued."""
        if (
            not (own := season.in_series)
            or name == season.season_id
            or token_uid in (0, season.uid)
        ):
            return season
        first = await self.season_by_uid(token_uid)
        if (
            first
            and first.in_series
            and first.in_series.is_of_period(own)
            and call.may_see(first.season_id)
        ):
            return first
        raise InvalidArgument("the token is from another season, or one that has been deleted")

    async def series(self, series_id: str) -> Series:
        """As it is now."""
        check_name("series id", series_id)
        await self.catalog.refresh()
        if series := self.catalog.series.get(series_id):
            return series
        raise SeriesNotFound(f"there is no series {series_id}")

    async def make_seasons(self, series: Series, until: int) -> None:
        """Any that a result of that time needs. The leader has, unless it is down."""
        if any(series.unmade_from(period) <= until for period in range(len(series.progress))):
            await self._making.submit((series.uid, until))

    async def _make(self, wanted: list[tuple[int, int]]) -> list[None]:
        # Each series has its own time, or one early result would bring on the seasons of all.
        untils, now = dict(sorted(wanted)), self.catalog.now()
        await self.ledger.series.make_seasons([uid for uid in untils if untils[uid] <= now], now)
        for uid in [uid for uid in untils if untils[uid] > now]:
            await self.ledger.series.make_seasons([uid], untils[uid])
        await self.catalog.refresh()
        return [None] * len(wanted)

    def is_series(self, name: str) -> bool:
        return name in self.catalog.series

    def public_top(self, season: Season) -> int:
        """How many of its first entries anyone may read."""
        series = self.catalog.series.get(season.in_series.series_id) if season.in_series else None
        return max(season.public_top, series.public_top if series else 0)

    def leader_address(self) -> str:
        if not self.manifests.leader:
            raise Unavailable("no coordinator is leading")
        return self.manifests.leader.address

    def keep_loaded(self, season_uid: int, earlier_revision: int, *, is_missing: bool) -> str:
        """Tells the leader, now and then, that a board is read. Returns why it cannot load."""
        board = season_uid, earlier_revision
        asked_at, reply = self._loads.get(board) or (-tuning.LOAD_AGAIN_SECONDS, LoadResponse())
        pause = (
            tuning.LOAD_AGAIN_SECONDS
            if is_missing
            else reply.idle_seconds / 4 or tuning.LOAD_AGAIN_SECONDS
        )
        if clock() - asked_at >= pause:
            self._loads[board] = clock(), reply
            self.background.start(self._load(board))
        return reply.problem

    async def _load(self, board: tuple[int, int]) -> None:
        request, reply = LoadRequest(season_uid=board[0], revision=board[1]), LoadResponse()
        with suppress(RankshardError):
            reply = await self.network.call(
                self.leader_address(), request, LoadResponse, tuning.LOAD_SECONDS
            )
        self._loads[board] = clock(), reply
