"""An epoch, the step from one version of a board to the next: read, prepare, publish.

Nothing that a reader can see changes before the publish, so an epoch may fail anywhere up to there.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

from msgspec.structs import replace

from rankshard.batching import Batcher
from rankshard.control.store import ControlStore, LeadershipLost, Publication, Stored
from rankshard.errors import ControlUnavailable, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.internal.v2.cluster_pb2 import Change, Receipt
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest, Piece, ReplicaRef, encode_manifest
from rankshard.read.wire import put_keys
from rankshard.runtime.tasks import offload, uninterrupted
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.epochs.routing import check_whole, route, with_pieces
from rankshard_coordinator.epochs.sources import Source
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term

_log = logging.getLogger(__name__)


class Epochs:
    def __init__(self, term: Term, control: ControlStore, shards: Shards) -> None:
        self._term = term
        self._control = control
        self._shards = shards
        self._writes = Batcher(
            self._write, batch_weight=tuning.PUBLISH_BATCH, queue_weight=tuning.WAITING_PUBLISHES
        )

    async def run(
        self,
        board: str,
        source: Source,
        published: Manifest,
        on_commit: Callable[[Manifest], None],
        expected_keys: int,
    ) -> tuple[Manifest, bool]:
        """Returns what was prepared, and whether it has all that the source had."""
        draft, is_last = await self.draft(source, published, expected_keys=expected_keys)
        draft = source.stamped(draft)
        # For a live board with nothing new, the heartbeat carries the later `as_of`.
        if (replace(draft, as_of=published.as_of) if source.is_live else draft) != published:
            await self.publish(board, draft, published, on_commit)
        return draft, is_last

    async def draft(
        self, source: Source, after: Manifest, up_to: Manifest | None = None, expected_keys: int = 0
    ) -> tuple[Manifest, bool]:
        """An epoch without its publish, which is how a build catches up."""
        with metrics.EPOCH_READ.time():
            increment = await source.read(after, up_to, expected_keys)
        return await self.prepare(increment.leads_to, increment.delta), increment.is_last

    async def prepare(self, manifest: Manifest, entries: Delta) -> Manifest:
        """The manifest after the change, with only the replicas that hold what they should."""
        if not len(entries):
            return manifest
        with metrics.EPOCH_PREPARE.time():
            routed = await offload(len(entries), partial(route, manifest, entries))
            pairs = zip(routed.manifest.pieces, routed.shares, strict=True)
            patience = tuning.STRAGGLER_SECONDS + tuning.SECONDS_PER_KEY * len(entries)
            ready = await self._gather({one: share for one, share in pairs if len(share)}, patience)
        pieces = [
            replace(piece, replicas=tuple(ready[piece])) if piece in ready else piece
            for piece in routed.manifest.pieces
        ]
        return with_pieces(routed.manifest, pieces)

    async def _gather(
        self, shares: dict[Piece, Delta], patience: float
    ) -> dict[Piece, list[ReplicaRef]]:
        """Waits a while for every replica, and then only until each piece has one."""
        version, fault = self._term.next_version(), "its shard is gone"
        ready: dict[Piece, list[ReplicaRef]] = {piece: [] for piece in shares}
        calls: dict[asyncio.Future[Receipt], tuple[Piece, ReplicaRef, Receipt]] = {}
        try:
            for piece, share in shares.items():
                right = Receipt(changes=len(share), count=piece.count, checksum=piece.checksum)
                for replica in filter(self._shards.is_live, piece.replicas):
                    call = Failpoint.RECEIPT.alter(self._send(replica, share, version), right)
                    calls[call] = piece, replica, right
            while calls and not all(ready.values()):
                done, _ = await asyncio.wait(calls, timeout=patience)
                for call in [call for call in calls if call in done]:
                    piece, replica, right = calls.pop(call)
                    if wrong := self._fault_in(call, replica, right):
                        fault = wrong
                    else:
                        ready[piece].append(replace(replica, version=version))
        finally:
            for call in calls:
                call.cancel()
        if not all(ready.values()):
            raise Unavailable(f"a piece could not be prepared: {fault}")
        return ready

    async def publish(
        self,
        board: str,
        draft: Manifest,
        previous: Manifest | None,
        on_commit: Callable[[Manifest], None],
        *,
        forget_earlier: bool = False,
    ) -> Manifest:
        """The commit point: one write, on condition that we lead and that it follows `previous`."""
        check_whole(draft)
        version = self._term.next_version()
        oldest = version if forget_earlier else previous.oldest_version if previous else 0
        manifest = replace(draft, version=version, oldest_version=oldest)
        stored = Stored(board, version, encode_manifest(manifest))

        async def commit() -> Manifest:
            with metrics.EPOCH_PUBLISH.time():
                publication = Publication(stored, previous.version if previous else 0)
                if not await self._writes.submit(publication):
                    raise self._term.end("the control store has manifests that we did not publish")
            on_commit(manifest)
            return manifest

        # A caller that is cancelled must keep the board's lock while the write may still land.
        return await uninterrupted(self._term.tasks.start(commit()))

    async def _write(self, publications: list[Publication]) -> Sequence[bool]:
        manifests = [publication.manifest for publication in publications]
        # A write that timed out may still land, and only repeating it decides that.
        while not self._term.ended.is_set():
            await Failpoint.BEFORE_PUBLISH.reach(manifests)
            try:
                are_current = await self._control.publish(self._term.claim, publications)
            except ControlUnavailable:
                await asyncio.sleep(tuning.RETRY_SECONDS)
                continue
            except LeadershipLost as error:
                raise self._term.end(str(error)) from None
            for manifest in compress(manifests, are_current):
                await Failpoint.AFTER_PUBLISH.reach(manifest)
            return are_current
        raise LeadershipLost("the term has ended")

    def _send(self, replica: ReplicaRef, share: Delta, version: int) -> asyncio.Future[Receipt]:
        change = Change(replica=replica.replica_id, base_version=replica.version, version=version)
        put_keys(change.keys, share.keys)
        change.signs = share.signs.tobytes()
        return self._shards.prepare(replica, change, len(share))

    def _fault_in(self, call: asyncio.Future[Receipt], replica: ReplicaRef, right: Receipt) -> str:
        if error := call.exception():
            return str(error)
        if (receipt := call.result()) == right:
            return ""
        metrics.WRONG_IN_PREPARE.inc(not receipt.refusal)
        fault = f"{replica.shard} refused: {receipt.refusal or 'its count or checksum is wrong'}"
        _log.error("a replica is lost: %s", fault)
        self._shards.lose(replica.replica_id)
        return fault
