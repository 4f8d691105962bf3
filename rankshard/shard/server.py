"""A shard's life: it registers, serves, and hands its pieces on before it leaves."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

from rankshard.control.store import ControlStore, Member
from rankshard.errors import ControlUnavailable
from rankshard.runtime.tasks import clock, repeat, until_stopped
from rankshard.settings import ShardSettings
from rankshard.shard import tuning
from rankshard.shard.service import ShardService

_log = logging.getLogger(__name__)


class Registration:
    """Keeps a shard listed in the control store, through outages and wipes."""

    def __init__(self, control: ControlStore, member: Member, lease_seconds: int) -> None:
        self.member = member
        self._control = control
        self._lease_seconds = lease_seconds
        self._lease = 0
        self._listed: Member | None = None

    @property
    def is_listed(self) -> bool:
        return self._listed is not None

    async def renew(self) -> None:
        if not self._lease or not await self._control.renew_lease(self._lease):
            self._listed = None
            self._lease = await self._control.grant_lease(self._lease_seconds)
        if self._listed != (member := self.member):
            await self._control.register(self._lease, member)
            self._listed = member

    async def leave(self) -> None:
        if self._lease:
            with suppress(ControlUnavailable):
                await self._control.revoke_lease(self._lease)


async def run_shard(
    settings: ShardSettings, service: ShardService, listing: Registration, stopping: asyncio.Event
) -> None:
    async def drain_when_told() -> None:
        await stopping.wait()
        _log.info("draining")
        listing.member = replace(listing.member, draining=True)
        deadline = clock() + settings.drain_seconds
        while not service.may_stop and clock() < min(
            deadline, service.assigned_at + tuning.LEADERLESS_SECONDS
        ):
            await asyncio.sleep(0.05)
        await asyncio.sleep(tuning.LINGER_SECONDS)

    try:
        await until_stopped(
            asyncio.Event(),
            drain_when_told(),
            repeat("registration", listing.renew, settings.lease_seconds / 6),
            repeat("history", service.store.forget, 1.0),
            service.store.compact_forever(),
        )
    finally:
        await listing.leave()
