"""Holds each call back until all that follows from the earlier ones, and from the time, is done."""

import asyncio
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rankshard.errors import RankshardError
from rankshard.model.manifest import board_name
from rankshard.runtime.rpc.server import Handler
from rankshard.runtime.tasks import clock
from rankshard.testing.clock import Clock
from rankshard.testing.inside import tuning
from rankshard.testing.inside.loop import SkippingLoop
from rankshard.v1.operations_pb2 import ROLE_READ, ROLE_WRITE
from rankshard_coordinator.leader.series_upkeep import lacking_seasons, with_seasons_to_drop
from rankshard_coordinator.lifecycle.close import is_due_to_close
from rankshard_gateway.access.guard import Guard
from rankshard_gateway.access.policy import POLICIES, Policy
from rankshard_gateway.api import METHODS, Api
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster


class SettlingGuard(Guard):
    def __init__(self, gateway: Cluster, ledger_clock: Clock, loop: SkippingLoop) -> None:
        super().__init__(gateway)
        self._clock = ledger_clock
        self._loop = loop
        self._turn = asyncio.Lock()
        self._may_have_changed = True

    def api(self) -> Api:
        """One behind this guard, whose calls wait for no timer."""
        api = Api(self._cluster, self)
        for name, method in METHODS.items():
            if not method.server_streaming:
                api.handlers[name] = self._hurried(api.handlers[name], POLICIES[name])
        return api

    async def authorize(
        self, authorization: str, policy: Policy, request: Any = None, seconds: float | None = None
    ) -> Call:
        """A watch comes by here after each pause, so it never sees a move that is half done."""
        async with self._turn:
            # A score depends on no board, so a run of them is published once.
            if self._may_have_changed and policy.role != ROLE_WRITE:
                await self._settle()
        return await super().authorize(authorization, policy, request, seconds)

    async def move_to(self, moment: datetime) -> None:
        async with self._turn:
            self._clock.move_to(moment)
            await self._settle()

    def _hurried(self, handler: Handler, policy: Policy) -> Handler:
        async def handle(*arguments: Any) -> Any:
            try:
                with self._loop.hurrying():
                    return await handler(*arguments)
            finally:
                self._may_have_changed |= policy.role > ROLE_READ

        return handle

    async def _settle(self) -> None:
        since, deadline = self._clock.microseconds(), clock() + tuning.SETTLE_SECONDS
        self._may_have_changed = False
        try:
            with self._loop.hurrying():
                while awaited := await self._awaited(since):
                    if clock() > deadline:
                        raise RankshardError(f"the test cluster is stuck on {awaited}; see its log")
                    await asyncio.sleep(tuning.LOOK_SECONDS)
        except BaseException:
            self._may_have_changed = True
            raise

    async def _awaited(self, since: int) -> str:
        await self._cluster.catalog.refresh()
        await self._cluster.manifests.refresh()
        return next(_unfinished(self._cluster, since), "")


def _unfinished(gateway: Cluster, since: int) -> Iterator[str]:
    catalog, manifests = gateway.catalog, gateway.manifests
    if manifests.heartbeat.as_of < since:
        yield "its leader"
    for uid, season in catalog.unsettled.items():
        name, newest = season.season_id, manifests.newest_with_time(board_name(uid))
        if season.is_final or season.is_window_pending or is_due_to_close(season, catalog.read_at):
            yield f"a job of season {name}"
        elif not newest or newest[1] < since:
            yield f"the board of season {name}"
    if lacking_seasons(catalog) or with_seasons_to_drop(catalog) or catalog.unpurged:
        yield "making or deleting seasons"
