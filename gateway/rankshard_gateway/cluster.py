"""What a gateway's handlers share: its copies of the catalog and the manifests, and its links."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from rankshard.control.store import ControlStore
from rankshard.errors import RankshardError, SeasonNotFound, Unavailable
from rankshard.internal.v2.cluster_pb2 import LoadRequest, LoadResponse
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.limits import check_name
from rankshard.model.season import Season
from rankshard.read.queries import Queries
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import Background, all_of, clock, repeat
from rankshard.settings import GatewaySettings
from rankshard_gateway import tuning
from rankshard_gateway.manifests import Manifests


class Cluster:
    def __init__(
        self, settings: GatewaySettings, control: ControlStore, ledger: Ledger, network: Network
    ) -> None:
        self.settings = settings
        self.ledger = ledger
        self.network = network
        self.catalog = Catalog(ledger.seasons)
        self.queries = Queries(network)
        self.manifests = Manifests(control, self.queries, self.catalog)
        self.background = Background()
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

    async def look_again(self) -> None:
        """After a miss in the catalog: another gateway may have just made the season or the key."""
        await asyncio.sleep(tuning.MISS_PAUSE_SECONDS)
        await self.catalog.refresh()

    async def season(self, season_id: str, *, fresh: bool = False) -> Season:
        if fresh or season_id not in self.catalog.by_id:
            check_name("season id", season_id)
            await (self.catalog.refresh() if fresh else self.look_again())
        if season := self.catalog.by_id.get(season_id):
            return season
        raise SeasonNotFound(f"there is no season {season_id}")

    def is_series(self, name: str) -> bool:
        made = (season.in_series for season in self.catalog.by_uid.values())
        return any(each and each.series_id == name for each in made)

    def public_top(self, season: Season) -> int:
        """How many of its first entries anyone may read."""
        return season.public_top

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
