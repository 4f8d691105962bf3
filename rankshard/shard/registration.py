"""Keeps a shard listed in the control store, through outages and wipes."""

from contextlib import suppress

from rankshard.control.store import ControlStore, Member
from rankshard.errors import ControlUnavailable


class Registration:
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
