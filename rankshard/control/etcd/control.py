"""The control store of a cluster, on etcd. `paths` says what is stored where.

A cursor's serial is what etcd calls a revision.

A paused member may apply a copy of a request long after another member has answered it. So every
write here is conditional, in a way that makes such a copy do nothing.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from msgspec import json
from pyetcd.etcdrpc import TxnRequest

from rankshard.control import store, tuning
from rankshard.control.batches import batches, publication_batches
from rankshard.control.etcd import paths as etcd
from rankshard.control.etcd.endpoints import Endpoints, Forbidden, LeaseGone, RevisionGone
from rankshard.control.etcd.reader import EtcdReader
from rankshard.errors import ControlUnavailable
from rankshard.failpoints import Failpoint

_log = logging.getLogger(__name__)


class EtcdControl(store.ControlStore):
    def __init__(self, endpoints: Endpoints, prefix: str) -> None:
        self._endpoints = endpoints
        self._paths = etcd.Paths(prefix)
        self._reader = EtcdReader(endpoints, self._paths)
        # The leader's writes go one at a time, so that they reach etcd in the order of their turns.
        self._writing = asyncio.Lock()
        self._turn = 0
        self._may_compact = True

    async def grant_lease(self, ttl_seconds: int) -> int:
        return await self._endpoints.grant_lease(ttl_seconds)

    async def renew_lease(self, lease: int) -> bool:
        return await self._endpoints.renew_lease(lease)

    async def revoke_lease(self, lease: int) -> None:
        with suppress(LeaseGone):
            await self._endpoints.revoke_lease(lease)

    async def register(self, lease: int, member: store.Member) -> None:
        # To etcd, lease 0 means "for ever".
        if not lease:
            raise LeaseGone("the lease has expired")
        key = self._paths.member(member.name)
        for _ in range(tuning.REGISTER_ATTEMPTS):
            current = await self._reader.one(key)
            request = TxnRequest(
                compare=[etcd.last_written_at(key, current.mod_revision if current else 0)],
                success=[etcd.put(key, json.encode(member), lease)],
            )
            if (await self._endpoints.transact(request)).succeeded:
                return
        raise ControlUnavailable(f"another shard keeps registering as {member.name}")

    async def members(self) -> list[store.Member]:
        return await self._reader.members()

    async def campaign(self, lease: int, leader: store.LeaderRecord) -> store.Claim | None:
        if not lease:
            return None
        paths = self._paths
        # A standby asks often, and a read, unlike a refused write, costs etcd no disk.
        leading = await self._reader.one(paths.leader)
        if leading is None:
            generation = etcd.put(paths.generation, b"%d" % _random_mark())
            request = TxnRequest(
                compare=[etcd.is_absent(paths.leader)],
                success=[
                    etcd.put(paths.leader, json.encode(leader), lease),
                    etcd.put(paths.turn, bytes(8)),
                    etcd.nested(compare=[etcd.is_absent(paths.generation)], success=[generation]),
                    etcd.get(paths.leader),
                ],
                failure=[etcd.get(paths.leader)],
            )
            with suppress(LeaseGone):
                leading = etcd.found((await self._endpoints.transact(request)).responses[-1])
        if leading is None or leading.lease != lease:
            return None
        return store.Claim(lease, json.decode(leading.value, type=store.LeaderRecord))

    async def record_term(self, claim: store.Claim, term: int) -> None:
        record = json.encode(replace(claim.leader, term=term))
        await self._fenced(claim, [etcd.put(self._paths.leader, record, claim.lease)])

    async def publish(
        self, claim: store.Claim, publications: Sequence[store.Publication]
    ) -> list[bool]:
        results = []
        for batch in publication_batches(publications):
            journal = self._journal([publication.manifest.board for publication in batch])
            responses = await self._fenced(claim, [journal, *map(self._replacement, batch)])
            results += [_is_current(response.response_txn) for response in responses[1:]]
        return results

    async def withdraw(self, claim: store.Claim, boards: Sequence[str]) -> None:
        for batch in batches(boards):
            deletions = [etcd.delete(self._paths.manifest(board)) for board in batch]
            await self._fenced(claim, [self._journal(batch), *deletions])

    async def beat(self, claim: store.Claim, heartbeat: bytes) -> None:
        await self._fenced(claim, [self._journal([]), etcd.put(self._paths.heartbeat, heartbeat)])

    async def changes(self, cursor: store.Cursor) -> store.Changes:
        return await self._reader.changes(cursor)

    async def wait_for_change(self, cursor: store.Cursor, timeout_seconds: float) -> None:
        await self._reader.wait_for_change(cursor, timeout_seconds)

    async def manifest_at(self, board: str, version: int) -> store.Stored | None:
        return await self._reader.manifest_at(board, version)

    async def compact(self, claim: store.Claim, serial: int) -> None:
        # Compaction cannot be part of a transaction. This check writes nothing, so it passes even
        # when etcd is out of space, and a compaction that slips past it costs only history.
        lease, newest_serial = await self._reader.leading_lease()
        if lease != claim.lease:
            raise _lost(claim)
        if serial > 0 and self._may_compact:
            with suppress(RevisionGone):
                self._may_compact = await self._compact_if_alone(min(serial, newest_serial))
            if not self._may_compact:
                _log.warning(
                    "etcd holds other keys or has roles, so rankshard does not compact it: "
                    "it must run with --auto-compaction-retention"
                )

    async def close(self) -> None:
        await self._endpoints.close()

    async def _compact_if_alone(self, revision: int) -> bool:
        """A compaction drops the history of every key, whoever owns it."""
        with suppress(Forbidden):
            if not await self._reader.has_other_keys(revision):
                await self._endpoints.compact(revision)
                return True
        return False

    def _journal(self, boards: Sequence[str]) -> etcd.Message:
        return etcd.put(
            self._paths.journal, etcd.JournalEntry(_random_mark(), tuple(boards)).encode()
        )

    def _replacement(self, publication: store.Publication) -> etcd.Message:
        manifest = publication.manifest
        key = self._paths.manifest(manifest.board)
        return etcd.nested(
            compare=Failpoint.FENCE.alter(etcd.has_version(key, publication.previous_version)),
            success=[etcd.put(key, etcd.manifest_value(manifest))],
            failure=[etcd.nested(compare=etcd.has_version(key, manifest.version))],
        )

    async def _fenced(
        self, claim: store.Claim, operations: Sequence[etcd.Message]
    ) -> list[etcd.Message]:
        try:
            async with asyncio.timeout(2 * tuning.CALL_SECONDS), self._writing:
                answer = await self._endpoints.transact(self._in_turn(claim, operations))
        except TimeoutError:
            raise ControlUnavailable("etcd is too slow for the writes that are waiting") from None
        if answer.succeeded:
            return list(answer.responses[1:])
        leading = etcd.found(answer.responses[0])
        if leading and leading.lease == claim.lease:
            raise ControlUnavailable("a later write under the same claim overtook this one")
        raise _lost(claim)

    def _in_turn(self, claim: store.Claim, operations: Sequence[etcd.Message]) -> etcd.Message:
        paths = self._paths
        # By the clock, so that a claim outlives the object that won it.
        self._turn = max(self._turn + 1, time.monotonic_ns())
        is_not_overtaken = etcd.value_below(paths.turn, (self._turn + 1).to_bytes(8))
        return TxnRequest(
            compare=Failpoint.FENCE.alter(
                [*etcd.held_by(paths.leader, claim.lease), is_not_overtaken]
            ),
            success=[etcd.put(paths.turn, self._turn.to_bytes(8)), *operations],
            failure=[etcd.get(paths.leader)],
        )


def _is_current(replacement: etcd.Message) -> bool:
    return bool(replacement.succeeded or replacement.responses[0].response_txn.succeeded)


def _random_mark() -> int:
    return secrets.randbits(63) | 1


def _lost(claim: store.Claim) -> store.LeadershipLost:
    return store.LeadershipLost(f"{claim.leader.name} no longer leads")
