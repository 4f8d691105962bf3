"""A coordinator: it stands by until it wins the election, and answers gateways while it leads."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

from rankshard.control import store
from rankshard.control.store import Claim, ControlStore, Cursor
from rankshard.errors import ControlUnavailable, SeasonNotFound, Unavailable
from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.ledger import Ledger
from rankshard.network import Network
from rankshard.process import until_stopped
from rankshard.season import Season
from rankshard.settings import CoordinatorSettings
from rankshard.tasks import clock, repeat
from rankshard_coordinator import metrics
from rankshard_coordinator.examine import examine
from rankshard_coordinator.leader import Leader
from rankshard_coordinator.status import status_of
from rankshard_coordinator.term import VERSIONS_PER_TERM, Term

CAMPAIGN_SECONDS = 0.2

_log = logging.getLogger(__name__)


class Coordinator:
    def __init__(
        self, settings: CoordinatorSettings, control: ControlStore, ledger: Ledger, network: Network
    ) -> None:
        self._settings = settings
        self._control = control
        self._ledger = ledger
        self._network = network
        self._lease = 0
        self._last_term = 0
        self.leader: Leader | None = None

    async def run(self, address: str) -> None:
        candidate = store.Leader(self._settings.name or address, address)
        try:
            await repeat("leading", lambda: self._campaign(candidate), CAMPAIGN_SECONDS)
        finally:
            await self._resign()

    async def _campaign(self, candidate: store.Leader) -> None:
        if not self._lease or not await self._control.renew_lease(self._lease):
            self._lease = await self._control.grant_lease(self._settings.lease_seconds)
        if claim := await self._control.campaign(self._lease, candidate):
            try:
                await until_stopped(asyncio.Event(), self._keep_lease(), self._lead(claim))
            finally:
                self.leader = None
                await self._resign()

    async def _resign(self) -> None:
        """Each term has a lease of its own, so a late write from the last one is fenced out."""
        lease, self._lease = self._lease, 0
        if lease:
            with suppress(ControlUnavailable):
                await self._control.revoke_lease(lease)

    async def _keep_lease(self) -> None:
        lease_seconds, renewed_at = self._settings.lease_seconds, clock()
        while clock() - renewed_at < lease_seconds:
            await asyncio.sleep(lease_seconds / 6)
            with suppress(ControlUnavailable):
                if not await self._control.renew_lease(self._lease):
                    break
                renewed_at = clock()
        _log.warning("stepping down: the lease has expired")

    async def _lead(self, claim: Claim) -> None:
        published = (await self._control.changes(Cursor())).manifests
        seen = max([self._last_term, *(each.version // VERSIONS_PER_TERM for each in published)])
        self._last_term = number = await self._ledger.seasons.draw_term(seen)
        await self._control.record_term(claim, number)
        leader = Leader(
            Term(number, claim, self._settings, self._control, self._ledger, self._network)
        )
        await leader.adopt()
        self.leader = leader
        metrics.TERMS.inc()
        _log.info("leading in term %d", number)
        await leader.run()

    async def load(self, request: pb.LoadRequest) -> pb.LoadResponse:
        leader, season = await self._season(request.season_uid)
        problem = leader.want(season, request.revision).builder.problem
        return pb.LoadResponse(problem=problem, idle_seconds=self._settings.idle_seconds)

    async def inspect(self, _: pb.InspectRequest) -> pb.InspectResponse:
        return pb.InspectResponse(status=status_of(self._leading()))

    async def examine(self, request: pb.ExamineRequest) -> AsyncGenerator[pb.ExamineResponse]:
        leader, season = await self._season(request.season_uid)
        builder = leader.want(season).builder
        async with aclosing(examine(builder, request.rebuild, request.replay)) as steps:
            async for progress in steps:
                leader.want(season)
                yield pb.ExamineResponse(progress=progress)

    def _leading(self) -> Leader:
        if not self.leader:
            raise Unavailable("no coordinator is leading")
        return self.leader

    async def _season(self, season_uid: int) -> tuple[Leader, Season]:
        catalog = self._leading().term.catalog
        if season_uid not in catalog.by_uid:
            await catalog.refresh()
        if season_uid not in catalog.by_uid:
            raise SeasonNotFound("the season has been deleted")
        return self._leading(), catalog.by_uid[season_uid]
