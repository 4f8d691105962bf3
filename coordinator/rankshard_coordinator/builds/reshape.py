"""Splits, merges, moves and repairs. They copy from the published version, not from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from rankshard.errors import Unavailable
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import Keys
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest, Piece
from rankshard.read.pieces import slice_question
from rankshard.runtime.tasks import offload
from rankshard_coordinator import tuning
from rankshard_coordinator.builds.filling import BuildSlots, Filler
from rankshard_coordinator.epochs import routing
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.placement.plan import Placement, Reshape, Verb, boundary, cut, loads_of
from rankshard_coordinator.placement.shards import Reserve, Shards


@dataclass(frozen=True)
class Reshaper:
    shards: Shards
    filler: Filler
    placement: Placement
    _slots: BuildSlots = field(default_factory=BuildSlots)

    async def reshape(self, board: Board, plan: Sequence[Reshape], reserve: Reserve) -> None:
        size = sum(piece.count for each in plan for piece in each.old_pieces)
        async with self._slots.for_size(size * board.season.rules.key_format.weight):
            start = board.sound_manifest()
            old_pieces = [piece for each in plan for piece in _same_range(start, each.old_pieces)]
            with board.pinned(start.watermarks) as pin:
                with self.shards.holding(old_pieces):
                    copies = [await self._copy(board, start, each, reserve) for each in plan]
                draft = routing.with_pieces(
                    start, [one for new in copies for one in new if one.replicas]
                )
                # Most of the way first, while the board's own epochs go on.
                draft = await self.filler.catch_up(board, draft, pin, board.sound_manifest())
                async with board.lock:
                    draft = await self.filler.catch_up(board, draft, pin, board.sound_manifest())
                    await board.publish(self._joined(board.sound_manifest(), draft, plan))

    def _joined(self, published: Manifest, draft: Manifest, plan: Sequence[Reshape]) -> Manifest:
        for each in plan:
            old = _same_range(published, each.old_pieces)
            new = _same_range(draft, each.old_pieces) or [replace(old[0], replicas=())]
            stay = {replica.replica_id for replica in each.kept}
            kept = tuple(replica for replica in old[0].replicas if replica.replica_id in stay)
            new[0] = replace(new[0], replicas=kept + new[0].replicas)
            if not all(map(self.shards.has_replica, new)):
                raise Unavailable("a shard was lost meanwhile")
            published = routing.splice(published, new, old)
        return published

    async def _copy(
        self, board: Board, published: Manifest, plan: Reshape, reserve: Reserve
    ) -> list[Piece]:
        key_format, old_pieces = published.rules.key_format, _same_range(published, plan.old_pieces)
        pieces = await self._new_pieces(published, plan, old_pieces, reserve)
        if not pieces[0].replicas:
            return pieces

        def share(keys: Keys) -> tuple[list[Delta], list[Piece]]:
            shares = routing.share_out(pieces, Delta.adding(keys))
            return shares, [
                routing.grown(key_format, *pair) for pair in zip(pieces, shares, strict=True)
            ]

        step = -(-tuning.COPY_KEYS // key_format.weight)
        for piece in old_pieces:
            for start in range(0, piece.count, step):
                keys = await self._keys_of(piece, start, start + step)
                shares, pieces = await offload(len(keys), partial(share, keys))
                await self.filler.fill(published, pieces, shares)
        if routing.content_of(pieces) != routing.content_of(old_pieces):
            board.found_wrong(why := "a replica does not hold what the manifest says")
            raise routing.Mismatch(why)
        pieces = await self.filler.finish(published, pieces)
        if plan.verb is Verb.SPLIT:
            await Failpoint.SPLIT_COPIED.reach()
        return pieces

    async def _new_pieces(
        self, published: Manifest, plan: Reshape, old_pieces: list[Piece], reserve: Reserve
    ) -> list[Piece]:
        first = old_pieces[0]
        places = sorted({first.count * part // plan.parts for part in range(1, plan.parts)} - {0})
        pairs = [(await self._keys_of(first, at - 1, at + 1)).tolist() for at in places]
        bounds = [boundary(first.is_directory, *pair) for pair in pairs]
        empty = cut(first.is_directory, first.low, old_pieces[-1].high, bounds)
        kind = published.directory if first.is_directory else published.buckets
        siblings = loads_of(piece for piece in kind if piece not in old_pieces)
        members = sum(piece.count for piece in old_pieces) // len(empty)
        place = partial(self.placement.place, members, siblings, plan.kept)
        return [
            replace(piece, replicas=tuple(map(reserve, [plan.target] if plan.target else place())))
            for piece in empty
        ]

    async def _keys_of(self, piece: Piece, start: int, stop: int) -> Keys:
        question = slice_question(piece, start, min(stop, piece.count))
        [answer] = await self.shards.queries.ask([question])
        return answer.keys


def _same_range(manifest: Manifest, old_pieces: Sequence[Piece]) -> list[Piece]:
    low, high = old_pieces[0].low, old_pieces[-1].high
    pieces = manifest.directory if old_pieces[0].is_directory else manifest.buckets
    return [piece for piece in pieces if low <= piece.low and (not high or piece.low < high)]
