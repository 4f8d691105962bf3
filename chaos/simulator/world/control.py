"""A control store in memory, with etcd's habits: leases, late writes, and total loss."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import TypeVar

from chaos.checker.findings import require
from chaos.simulator.world.loop import Process, VirtualLoop
from chaos.simulator.world.network import QUICK_SECONDS, Respond, Wires
from rankshard.control import store
from rankshard.errors import ControlUnavailable, RankshardError
from rankshard.failpoints import Failpoint

Result = TypeVar("Result")

CONTROL = "control"
CALL_SECONDS = 4.0


@dataclass
class _Data:
    generation: int
    serial: int = 0
    # Each lease's length, and when it ends.
    leases: dict[int, tuple[int, float]] = field(default_factory=dict)
    # Each shard's lease, and the turn of its registration.
    members: dict[str, tuple[store.Member, int, int]] = field(default_factory=dict)
    claim: store.Claim | None = None
    # That of the leader's last write, which no earlier one may follow.
    turn: int = 0
    heartbeat: bytes | None = None
    # Each board's manifests, oldest first, with their serials.
    manifests: dict[str, list[tuple[int, store.Stored]]] = field(default_factory=dict)


class ControlServer:
    def __init__(self, loop: VirtualLoop, on_publish: Callable[[store.Stored], None]) -> None:
        self._loop = loop
        self._on_publish = on_publish
        self.serials = count(1)
        self.data = _Data(next(self.serials))
        self.watches: list[asyncio.Future[None]] = []

    def wipe(self) -> None:
        self.data = _Data(next(self.serials))

    def claim(self) -> store.Claim | None:
        claim = self.data.claim
        return claim if claim and self._is_live(claim.lease) else None

    def grant(self, seconds: int) -> int:
        lease = next(self.serials)
        self.data.leases[lease] = seconds, self._loop.time() + seconds
        return lease

    def renew(self, lease: int) -> bool:
        if is_live := self._is_live(lease):
            seconds, _ = self.data.leases[lease]
            self.data.leases[lease] = seconds, self._loop.time() + seconds
        return is_live

    def register(self, lease: int, member: store.Member, turn: int) -> None:
        members = self.data.members
        if not self._is_live(lease) or (member.name in members and members[member.name][2] > turn):
            raise ControlUnavailable(f"cannot register {member.name}")
        members[member.name] = member, lease, turn

    def members(self) -> list[store.Member]:
        listed = (self.data.members[name] for name in sorted(self.data.members))
        return [member for member, lease, _ in listed if self._is_live(lease)]

    def campaign(self, lease: int, leader: store.LeaderRecord) -> store.Claim | None:
        if not self.claim() and self._is_live(lease):
            self.data.claim, self.data.turn = store.Claim(lease, leader), 0
        claim = self.claim()
        return claim if claim and claim.lease == lease else None

    def admit(self, claim: store.Claim, turn: int) -> None:
        """The fence on each of a leader's writes."""
        leading = self.claim()
        if Failpoint.FENCE.alter(not leading or leading.lease != claim.lease):
            raise store.LeadershipLost(f"{claim.leader.name} no longer leads")
        if Failpoint.FENCE.alter(turn < self.data.turn):
            raise ControlUnavailable("a later write under the same claim overtook this one")
        self.data.turn = turn

    def record_term(self, claim: store.Claim, term: int) -> None:
        self.data.claim = store.Claim(claim.lease, replace(claim.leader, term=term))

    def publish(self, publication: store.Publication) -> bool:
        manifest = publication.manifest
        history = self.data.manifests.setdefault(manifest.board, [])
        current = history[-1][1].version if history else 0
        is_refused = Failpoint.FENCE.alter(current != publication.previous_version)
        if not is_refused and current != manifest.version:
            history.append((self._revise(), manifest))
            self._on_publish(manifest)
        # Only the leader gets this far, and nobody else can have changed the board.
        is_current = not is_refused or current == manifest.version
        require(is_current, "order", f"the leader does not know what {manifest.version} replaces")
        return True

    def withdraw(self, boards: Sequence[str]) -> None:
        self._revise()
        for board in boards:
            self.data.manifests.pop(board, None)

    def beat(self, heartbeat: bytes) -> None:
        self._revise()
        self.data.heartbeat = heartbeat

    def changes(self, cursor: store.Cursor) -> store.Changes:
        data, claim = self.data, self.claim()
        since = cursor if cursor.generation == data.generation else store.Cursor()
        listed = frozenset(data.manifests)
        newest = (history[-1] for history in data.manifests.values())
        return store.Changes(
            store.Cursor(
                data.generation, data.serial, since.boards if since.boards == listed else listed
            ),
            [manifest for serial, manifest in newest if serial > since.serial],
            data.heartbeat,
            claim.leader if claim else None,
            self.members(),
        )

    def manifest_at(self, board: str, version: int) -> store.Stored | None:
        history = self.data.manifests.get(board, ())
        return next((manifest for _, manifest in history if manifest.version == version), None)

    def compact(self, serial: int) -> None:
        for history in self.data.manifests.values():
            while len(history) > 1 and history[1][0] <= serial:
                del history[0]

    def _is_live(self, lease: int) -> bool:
        return self._loop.time() < self.data.leases.get(lease, (0, 0.0))[1]

    def _revise(self) -> int:
        for watch in self.watches:
            self._loop.later(QUICK_SECONDS, _wake, watch)
        self.watches.clear()
        self.data.serial += 1
        return self.data.serial


class SimulatedControl(store.ControlStore):
    """One process's connection to the server."""

    def __init__(self, server: ControlServer, wires: Wires, process: Process) -> None:
        self._server = server
        self._wires = wires
        self._process = process
        self._writing = asyncio.Lock()

    async def grant_lease(self, ttl_seconds: int) -> int:
        return await self._ask("grant", lambda: self._server.grant(ttl_seconds))

    async def renew_lease(self, lease: int) -> bool:
        return await self._ask("renew", lambda: self._server.renew(lease))

    async def revoke_lease(self, lease: int) -> None:
        await self._ask("revoke", lambda: self._server.data.leases.pop(lease, None))

    async def register(self, lease: int, member: store.Member) -> None:
        turn = next(self._server.serials)
        await self._ask("register", lambda: self._server.register(lease, member, turn))

    async def members(self) -> list[store.Member]:
        return await self._ask("members", self._server.members)

    async def campaign(self, lease: int, leader: store.LeaderRecord) -> store.Claim | None:
        return await self._ask("campaign", lambda: self._server.campaign(lease, leader))

    async def record_term(self, claim: store.Claim, term: int) -> None:
        await self._fenced("term", claim, lambda: self._server.record_term(claim, term))

    async def publish(
        self, claim: store.Claim, publications: Sequence[store.Publication]
    ) -> list[bool]:
        publish = self._server.publish
        return await self._fenced("publish", claim, lambda: list(map(publish, publications)))

    async def withdraw(self, claim: store.Claim, boards: Sequence[str]) -> None:
        await self._fenced("withdraw", claim, lambda: self._server.withdraw(boards))

    async def beat(self, claim: store.Claim, heartbeat: bytes) -> None:
        await self._fenced("beat", claim, lambda: self._server.beat(heartbeat))

    async def changes(self, cursor: store.Cursor) -> store.Changes:
        return await self._ask("changes", lambda: self._server.changes(cursor))

    async def wait_for_change(self, cursor: store.Cursor, timeout_seconds: float) -> None:
        if cursor.serial >= self._server.data.serial:
            self._server.watches.append(watch := self._wires.loop.create_future())
            self._wires.loop.later(timeout_seconds, _wake, watch)
            await watch

    async def manifest_at(self, board: str, version: int) -> store.Stored | None:
        return await self._ask("manifest", lambda: self._server.manifest_at(board, version))

    async def compact(self, claim: store.Claim, serial: int) -> None:
        await self._fenced("compact", claim, lambda: self._server.compact(serial))

    async def close(self) -> None:
        """There is no socket to close."""

    async def _fenced(self, label: str, claim: store.Claim, work: Callable[[], Result]) -> Result:
        def if_leading() -> Result:
            self._server.admit(claim, turn)
            return work()

        async with self._writing:
            turn = next(self._server.serials)
            return await self._ask(label, if_leading)

    async def _ask(self, label: str, work: Callable[[], Result]) -> Result:
        def deliver(respond: Respond) -> None:
            try:
                respond(work())
            except RankshardError as error:
                respond(error)

        result: Result = await self._wires.exchange(
            self._process, CONTROL, label, deliver, CALL_SECONDS, ControlUnavailable
        )
        return result


def _wake(watch: asyncio.Future[None]) -> None:
    if not watch.done():
        watch.set_result(None)
