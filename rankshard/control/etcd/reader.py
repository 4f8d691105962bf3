"""Reads of etcd: what changed since a cursor, and the manifests that a board used to have."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec import json
from pyetcd.etcdrpc import RangeRequest, ResponseOp, TxnRequest, TxnResponse

from rankshard.control import tuning
from rankshard.control.batches import batches
from rankshard.control.etcd import paths as etcd
from rankshard.control.etcd.endpoints import Endpoints, OutOfSpace, RevisionGone
from rankshard.control.store import Changes, Cursor, LeaderRecord, Member, Stored
from rankshard.errors import ControlUnavailable


class EtcdReader:
    def __init__(self, endpoints: Endpoints, paths: etcd.Paths) -> None:
        self._endpoints = endpoints
        self._paths = paths

    async def one(self, key: bytes, revision: int = 0) -> etcd.Message | None:
        return etcd.found((await self._read([etcd.get(key, revision)])).responses[0])

    async def leading_lease(self) -> tuple[int | None, int]:
        """The lease that holds the lead, and the store's revision."""
        answer = await self._read([etcd.get(self._paths.leader)])
        pair = etcd.found(answer.responses[0])
        return pair.lease if pair else None, answer.header.revision

    async def has_other_keys(self, revision: int) -> bool:
        """Whether etcd holds any that are not this cluster's, now or at that revision."""
        root = self._paths.root
        answer = await self._read(
            [*etcd.get_any_outside(root, 0), *etcd.get_any_outside(root, revision)]
        )
        return any(map(etcd.found, answer.responses))

    async def members(self) -> list[Member]:
        return _members((await self._read([etcd.get_under(self._paths.members)])).responses[0])

    async def changes(self, cursor: Cursor) -> Changes:
        """Costs three calls and the manifests that changed, however many boards there are."""
        try:
            return await self._cut(cursor)
        except RevisionGone:
            # Compaction overtook the cursor, or the store was wiped between two calls.
            return await self._cut(Cursor())

    async def wait_for_change(self, cursor: Cursor, timeout_seconds: float) -> None:
        # The watch starts from now, so compaction cannot cancel it. The reads find what it missed.
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(timeout_seconds),
                self._endpoints.watch(self._paths.journal) as stirred,
            ):
                while not await self._has_changed(cursor):
                    with suppress(TimeoutError):
                        async with asyncio.timeout(tuning.ETCD_POLL_SECONDS):
                            await stirred.wait()
                    stirred.clear()

    async def manifest_at(self, board: str, version: int) -> Stored | None:
        """A binary search of the key's history, along which versions only rise."""
        key = self._paths.manifest(board)
        pair = await self.one(key)
        if pair is None:
            return None
        low = pair.create_revision
        high = probe = pair.mod_revision
        while True:
            manifest = self._paths.stored(pair) if pair else None
            if manifest and manifest.version == version:
                return manifest
            if pair and manifest and manifest.version > version:
                high = pair.mod_revision - 1
            else:
                low = probe + 1
            if low > high:
                return None
            probe = (low + high + 1) // 2
            try:
                pair = await self.one(key, probe)
            except RevisionGone:
                pair = None

    async def _has_changed(self, cursor: Cursor) -> bool:
        try:
            return etcd.JournalEntry.of(await self.one(self._paths.journal)).nonce != cursor.nonce
        except ControlUnavailable:
            return False

    async def _cut(self, since: Cursor) -> Changes:
        paths = self._paths
        singles = (paths.generation, paths.journal, paths.heartbeat, paths.leader)
        head = await self._read([*map(etcd.get, singles), etcd.get_under(paths.members)])
        generation, journal, heartbeat, leader = map(etcd.found, head.responses[:-1])
        now = Cursor(_generation(generation), head.header.revision)

        touched = None
        if since.generation and since.generation == now.generation:
            touched = await self._touched_since(since, now, journal)
        if touched is None:
            manifests = await self._all_manifests(now)
            boards = frozenset(manifest.board for manifest in manifests)
        else:
            manifests, boards = await self._changed_manifests(since, now, touched)
        return Changes(
            cursor=Cursor(now.generation, now.serial, boards, etcd.JournalEntry.of(journal).nonce),
            manifests=manifests,
            heartbeat=heartbeat.value if heartbeat else None,
            leader=json.decode(leader.value, type=LeaderRecord) if leader else None,
            members=_members(head.responses[-1]),
        )

    async def _touched_since(
        self, since: Cursor, now: Cursor, last: etcd.Message | None
    ) -> set[str] | None:
        """Walks the journal back to the cursor. None if that is too far, or of another history."""
        touched: set[str] = set()
        pairs = [last]
        for _ in range(tuning.JOURNAL_CALLS):
            for pair in pairs:
                entry = etcd.JournalEntry.of(pair)
                if pair is None or pair.mod_revision <= since.serial:
                    return touched if entry.nonce == since.nonce else None
                touched.update(entry.boards)
                before = pair.mod_revision - 1
            revisions = range(before, since.serial - 1, -1)[: tuning.JOURNAL_ENTRIES_PER_CALL]
            reads = [etcd.get(self._paths.journal, revision) for revision in revisions]
            pairs = [etcd.found(response) for response in await self._read_within(now, reads)]
        return None

    async def _changed_manifests(
        self, since: Cursor, now: Cursor, touched: set[str]
    ) -> tuple[list[Stored], frozenset[str]]:
        manifests = []
        present = set()
        for batch in batches(sorted(touched)):
            reads = [etcd.get(self._paths.manifest(board), now.serial) for board in batch]
            for board, response in zip(batch, await self._read_within(now, reads), strict=True):
                if pair := etcd.found(response):
                    present.add(board)
                    # The journal also names boards whose publish was refused or repeated.
                    if pair.mod_revision > since.serial:
                        manifests.append(self._paths.stored(pair))
        if present == touched & since.boards:
            return manifests, since.boards
        return manifests, (since.boards - touched) | present

    async def _all_manifests(self, now: Cursor) -> list[Stored]:
        manifests: list[Stored] = []
        after = b""
        while True:
            read = etcd.get_under(
                self._paths.manifests, after=after, revision=now.serial, limit=tuning.PAGE_BOARDS
            )
            page = (await self._read_within(now, [read]))[0].response_range
            manifests += map(self._paths.stored, page.kvs)
            if not page.more:
                return manifests
            after = page.kvs[-1].key

    async def _read_within(self, cut: Cursor, reads: Sequence[etcd.Message]) -> list[etcd.Message]:
        """Reads from the store that the cut was taken of, and not from one wiped since."""
        check = etcd.get(self._paths.generation, cut.serial)
        generation, *responses = (await self._read([check, *reads])).responses
        if _generation(etcd.found(generation)) != cut.generation:
            raise RevisionGone("etcd was wiped during a read")
        return list(responses)

    async def _read(self, reads: Sequence[etcd.Message]) -> etcd.Message:
        try:
            return await self._endpoints.transact(TxnRequest(success=reads))
        except OutOfSpace:
            # When full, older releases refuse even a transaction that only reads.
            return await self._read_singly(reads)

    async def _read_singly(self, reads: Sequence[etcd.Message]) -> etcd.Message:
        """What a transaction would have answered: each range, at the revision of the first."""
        answer = TxnResponse()
        for read in reads:
            request = RangeRequest(revision=answer.header.revision)
            request.MergeFrom(read.request_range)
            response = await self._endpoints.read_range(request)
            answer.header.revision = answer.header.revision or response.header.revision
            answer.responses.append(ResponseOp(response_range=response))
        return answer


def _generation(pair: etcd.Message | None) -> int:
    return int(pair.value) if pair else 0


def _members(response: etcd.Message) -> list[Member]:
    return [json.decode(pair.value, type=Member) for pair in response.response_range.kvs]
