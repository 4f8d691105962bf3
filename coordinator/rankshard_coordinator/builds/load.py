"""Builds a whole board from the ledger, and puts it in the place of the published one."""

from collections import Counter
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec.structs import replace

from rankshard.failpoints import Failpoint
from rankshard.keys.columns import NO_KEYS, Keys, by_width
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.formats import KeyFormat
from rankshard.ledger import Ledger
from rankshard.model.manifest import Manifest, Piece
from rankshard.runtime.tasks import both, offload
from rankshard_coordinator import tuning
from rankshard_coordinator.builds.filling import BuildSlots, Filler, Report
from rankshard_coordinator.epochs.board import Board, Pin
from rankshard_coordinator.epochs.routing import check_whole, route, with_pieces
from rankshard_coordinator.placement.plan import Placement, first_buckets, first_directory
from rankshard_coordinator.placement.shards import Reserve


@dataclass(frozen=True)
class Loader:
    ledger: Ledger
    filler: Filler
    placement: Placement
    scan_slots: BuildSlots

    async def draft(
        self, board: Board, reserve: Reserve, report: Report, replay: bool = False
    ) -> Manifest:
        """Not yet published. The caller has pinned the outbox."""
        source, season = board.source, board.season
        key_format = season.rules.key_format
        size = sum(head.count for head in await self.ledger.outbox.heads(season))
        as_of = source.catalog.read_at
        async with (
            self.scan_slots.for_size(size * key_format.entry_weight),
            source.scan(replay) as scan,
        ):
            total = sum(each.count for each in scan.watermarks)
            # A small board is its own sample.
            chunks = _by_length(scan.chunks) if key_format.has_details else scan.chunks
            if total < tuning.LARGE_BOARD:
                early = [chunk async for chunk in chunks]
                sample = np.concatenate([NO_KEYS, *map(key_format.bare, early)])
            else:
                early = []
                sample = key_format.bare(await self.ledger.scans.sample(season))
            totals = (0,) * season.rules.view_count
            draft = Manifest(season.uid, season.rules, scan.watermarks, (), (), totals, as_of)
            draft = with_pieces(draft, self._first_layout(key_format, sample, total, reserve))

            # Each chunk is routed while the shares of the one before are sent.
            unsent = [NO_DELTA] * len(draft.pieces)

            async def load(chunk: Keys) -> Manifest:
                nonlocal unsent
                routing = offload(len(chunk), partial(route, draft, Delta.adding(chunk)))
                routed, _ = await both(routing, self.filler.fill(draft, draft.pieces, unsent))
                unsent = routed.shares
                report("loading", routed.manifest.totals[0], total)
                return routed.manifest

            for chunk in early:
                draft = await load(chunk)
            async for chunk in chunks:
                draft = await load(chunk)
            await self.filler.fill(draft, draft.pieces, unsent)
        await Failpoint.BOARD_SCANNED.reach()
        report("sorting", 0, 0)
        draft = with_pieces(draft, await self.filler.finish(draft, draft.pieces))
        rest = await source.rest_of(scan, draft)
        check_whole(draft := await self.filler.epochs.prepare(rest.leads_to, rest.delta))
        return draft

    async def switch_to(self, board: Board, draft: Manifest, pin: Pin) -> Manifest:
        """No reader sees the board go back."""

        async def overtake(draft: Manifest) -> Manifest:
            is_last = False
            while not is_last and (source := board.source).must_advance(draft, board.manifest):
                draft, is_last = await self.filler.epochs.draft(source, draft)
                pin.follow(draft)
            return draft

        # Most of the way first, while the board's own epochs go on.
        draft = await overtake(draft)
        async with board.lock:
            return await board.publish(await overtake(draft), is_reloaded=True)

    def _first_layout(
        self, key_format: KeyFormat, sample: Keys, total: int, reserve: Reserve
    ) -> list[Piece]:
        placement = self.placement
        bucket_sample = key_format.for_buckets(Delta.adding(sample)).keys
        in_buckets = total * len(bucket_sample) // max(len(sample), 1)
        buckets = placement.parts_for(in_buckets, in_buckets, key_format.weight)
        kinds = (
            (first_buckets(bucket_sample, buckets), in_buckets),
            (first_directory(placement.parts_for(total, total)), total),
        )
        placed = []
        for pieces, members in kinds:
            siblings: Counter[int] = Counter()
            for piece in pieces:
                shards = placement.place(members // len(pieces), siblings)
                placed.append(replace(piece, replicas=tuple(map(reserve, shards))))
        return placed


async def _by_length(chunks: AsyncIterator[Keys]) -> AsyncIterator[Keys]:
    """So that a few long keys do not pad all that is held and sent."""
    async for chunk in chunks:
        for _, keys, _ in by_width(chunk):
            yield keys
