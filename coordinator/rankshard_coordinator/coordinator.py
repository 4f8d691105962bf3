"""A coordinator: it stands by until it wins the election, and answers gateways while it leads."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

from rankshard.control import store
from rankshard.control.store import Claim, ControlStore, Cursor
from rankshard.errors import ControlUnavailable, SeasonNotFound, Unavailable
from rankshard.internal.v2 import cluster_pb2 as pb
from rankshard.ledger import Ledger
from rankshard.model.manifest import parse_board_name
from rankshard.model.season import Season
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import clock, repeat, until_stopped
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.leader.leader import Leader
from rankshard_coordinator.leader.status import status_of
from rankshard_coordinator.term import Term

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
        self.methods: dict[str, Callable[[Any], Any]] = {
            "Load": self.load,
            "Inspect": self.inspect,
            "Examine": self.examine,
        }

    async def run(self, address: str) -> None:
        candidate = store.LeaderRecord(self._settings.name or address, address)
        try:
            await repeat("leading", lambda: self._campaign(candidate), tuning.CAMPAIGN_SECONDS)
        finally:
            await self._resign()

    async def _campaign(self, candidate: store.LeaderRecord) -> None:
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
        control, ledger = self._control, self._ledger
        inherited = await control.changes(Cursor())
        terms = [each.version // tuning.VERSIONS_PER_TERM for each in inherited.manifests]
        self._last_term = number = await ledger.seasons.draw_term(max([self._last_term, *terms]))
        await control.record_term(claim, number)
        uids = [parse_board_name(each.board)[0] for each in inherited.manifests]
        await (catalog := ledger.new_catalog()).refresh(uids)
        self.leader = leader = Leader(
            Term(number, claim), self._settings, control, ledger, catalog, self._network, inherited
        )
        metrics.TERMS.inc()
        _log.info("leading in term %d", number)
        await leader.run()

    async def load(self, request: pb.LoadRequest) -> pb.LoadResponse:
        leader, season = await self._season(request.season_uid)
        problem = leader.boards.want(season, request.revision).backoff.problem
        return pb.LoadResponse(problem=problem, idle_seconds=self._settings.idle_seconds)

    async def inspect(self, _: pb.InspectRequest) -> pb.InspectResponse:
        return pb.InspectResponse(status=status_of(self._leading()))

    async def examine(self, request: pb.ExamineRequest) -> AsyncGenerator[pb.ExamineResponse]:
        leader, season = await self._season(request.season_uid)
        steps = leader.examiner.examine(leader.boards.want(season), request.rebuild, request.replay)
        async with aclosing(steps):
            async for progress in steps:
                leader.boards.want(season)
                yield pb.ExamineResponse(progress=progress)

    def _leading(self) -> Leader:
        if not self.leader:
            raise Unavailable("no coordinator is leading")
        return self.leader

    async def _season(self, season_uid: int) -> tuple[Leader, Season]:
        catalog = self._leading().catalog
        if season_uid not in catalog.by_uid:
            await catalog.refresh([season_uid])
        if season_uid not in catalog.by_uid:
            raise SeasonNotFound("the season has been deleted")
        return self._leading(), catalog.by_uid[season_uid]
