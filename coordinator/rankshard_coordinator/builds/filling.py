"""What every build does with its new pieces: sends them keys, sorts them, and catches them up."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import Filling
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest, Piece, ReplicaRef
from rankshard.read.wire import format_message, put_keys
from rankshard.runtime.tasks import all_of
from rankshard_coordinator import tuning
from rankshard_coordinator.epochs.board import Board, Pin
from rankshard_coordinator.epochs.epoch import Epochs
from rankshard_coordinator.epochs.routing import Mismatch
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term

# Told a phase, how much of it is done, and how much there is.
Report = Callable[[str, int, int], None]


class BuildSlots:
    """Lets one large job run at a time, since it holds much memory, and small ones beside it."""

    def __init__(self) -> None:
        self._large = asyncio.Semaphore(1)
        self._small = asyncio.Semaphore(tuning.SMALL_BUILDS)

    def for_size(self, members: int) -> asyncio.Semaphore:
        return self._large if members >= tuning.LARGE_BOARD else self._small


@dataclass(frozen=True)
class Filler:
    term: Term
    shards: Shards
    epochs: Epochs

    async def fill(self, board: Manifest, pieces: Sequence[Piece], shares: Sequence[Delta]) -> None:
        calls = []
        for piece, share in zip(pieces, shares, strict=True):
            for replica in piece.replicas if len(share) else ():
                filling = _filling(board, piece, replica)
                put_keys(filling.keys, share.keys)
                calls.append(self.shards.fill(replica, filling, len(share)))
        await all_of(*calls)

    async def finish(self, board: Manifest, pieces: Sequence[Piece]) -> list[Piece]:
        version = self.term.next_version()

        async def finish(piece: Piece, replica: ReplicaRef) -> ReplicaRef:
            filling = _filling(board, piece, replica)
            filling.version, filling.count, filling.checksum = version, piece.count, piece.checksum
            receipt = await self.shards.fill(replica, filling, piece.count)
            if not receipt.refusal and receipt.count < piece.count:
                raise Unavailable("a shard has lost what it was sent, as in a restart; try again")
            is_right = (receipt.count, receipt.checksum) == (piece.count, piece.checksum)
            if wrong := receipt.refusal or (not is_right and "its checksum differs"):
                raise Mismatch(f"a new replica is wrong: {wrong}")
            return replace(replica, version=version)

        async def finish_all(piece: Piece) -> Piece:
            replicas = await all_of(*(finish(piece, replica) for replica in piece.replicas))
            return replace(piece, replicas=tuple(replicas))

        return await all_of(*map(finish_all, pieces))

    async def catch_up(self, board: Board, draft: Manifest, pin: Pin, goal: Manifest) -> Manifest:
        """Brings a draft to exactly the entries of a published version that it is not ahead of."""
        while (before := draft.watermarks) != goal.watermarks:
            draft, _ = await self.epochs.draft(board.source_of(draft), draft, goal)
            if draft.watermarks == before:
                raise Unavailable("the live board is not on the ledger's history")
            pin.follow(draft)
        return draft


def _filling(board: Manifest, piece: Piece, replica: ReplicaRef) -> Filling:
    return Filling(
        replica=replica.replica_id,
        low=piece.low,
        high=piece.high,
        is_directory=piece.is_directory,
        key_format=format_message(board.rules.key_format),
        season_uid=board.season_uid,
    )
