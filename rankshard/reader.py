"""Every read of one version of a board, built on find, count and slice. It does no I/O itself."""

from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import NO_KEYS, Ints, Keys, Words, side_by_side
from rankshard.internal.v1.cluster_pb2 import Answer, Query
from rankshard.keys import HASH_BYTES, player_hashes
from rankshard.manifest import Manifest, Piece
from rankshard.queries import Question
from rankshard.tasks import all_of
from rankshard.wire import get_ints, get_keys, put_keys

Ask = Callable[[Sequence[Question]], Awaitable[Sequence[Answer]]]


@dataclass(frozen=True, slots=True)
class Rows:
    """Entries of one view, in parallel columns."""

    keys: Keys
    ranks: Ints
    # Empty unless asked for.
    positions: Ints


class BoardReader:
    """A place counts from 0 within a view. A position is a place plus 1."""

    def __init__(self, manifest: Manifest, ask: Ask) -> None:
        self.manifest = manifest
        self.format = manifest.rules.key_format
        self._ask = ask

    async def players(self, view: int, player_ids: Keys, with_positions: bool) -> tuple[Ints, Rows]:
        """Which of the players are in the view, by their index, and those players' rows."""
        found, entries = await self.find(player_ids)
        if view:
            in_region = self.format.views(entries) == view
            found, entries = found[in_region], entries[in_region]
        keys = self.format.in_view(entries, view)
        if self.format.has_times:
            positions = await self.count_before(view, keys) + 1
            return found, Rows(keys, positions, positions)
        better = self.count_better(view, self.format.folded_scores(keys))
        if not with_positions:
            return found, Rows(keys, await better + 1, found[:0])
        ranks, positions = await all_of(better, self.count_before(view, keys))
        return found, Rows(keys, ranks + 1, positions + 1)

    async def page(self, view: int, start: int, stop: int) -> Rows:
        keys = await self.keys(view, start, stop)
        positions = np.arange(start + 1, start + 1 + len(keys))
        if self.format.has_times or not len(keys):
            return Rows(keys, positions, positions)
        scores = self.format.folded_scores(keys)
        first_rank = 1 + int((await self.count_better(view, scores[:1]))[0]) if start else 1
        return Rows(keys, shared_ranks(scores, positions, first_rank), positions)

    async def count_ranked_up_to(self, view: int, rank: int) -> int:
        """How many have this rank or a better one."""
        total = self.manifest.totals[view]
        if self.format.has_times or not 0 < rank < total:
            return min(max(rank, 0), total)
        last = await self.keys(view, rank - 1, rank)
        return await self.count_as_good(view, self.format.folded_scores(last))

    async def count_as_good(self, view: int, score: Words) -> int:
        """How many have this one folded score, or a better one."""
        # No time and no UTF-8 begins with this byte.
        beyond = side_by_side(self.format.score_starts(view, score), np.array([b"\xff"]))
        return int((await self.count_before(view, beyond))[0])

    async def find(self, player_ids: Keys) -> tuple[Ints, Keys]:
        """Which of the players are on the board, by their index, and those players' entry keys."""
        if not len(player_ids):
            return np.empty(0, np.int64), NO_KEYS
        hashes = player_hashes(player_ids, self.manifest.season_uid)
        order = hashes.argsort()
        hashes, player_ids = hashes[order], player_ids[order]
        questions = []
        cuts = hashes.searchsorted(self._hash_bounds)
        for piece, share in _shares(self.manifest.directory, cuts, len(hashes)):
            query = Query()
            query.find.hashes = hashes[share].tobytes()
            put_keys(query.find.player_ids, player_ids[share])
            questions.append((piece, query, share.stop - share.start))
        data = b"".join([answer.column for answer in await self._ask(questions)])
        rows = np.frombuffer(data, [("found", "?"), ("head", f"V{self.format.head_bytes}")])
        entries = side_by_side(rows["head"], player_ids)
        return (
            (order, entries)
            if rows["found"].all()
            else (order[rows["found"]], entries[rows["found"]])
        )

    async def count_better(self, view: int, scores: Words) -> Ints:
        """For each folded score, how many in the view have a better one."""
        order = scores.argsort()
        scores = scores[order]

        def query(share: slice) -> Query:
            return Query(count_scores=Query.CountScores(view=view, scores=scores[share].tobytes()))

        return await self._count(view, self.format.score_starts(view, scores), order, query)

    async def count_before(self, view: int, keys: Keys) -> Ints:
        order = keys.argsort()
        keys = keys[order]

        def query(share: slice) -> Query:
            made = Query()
            put_keys(made.count_keys, keys[share])
            return made

        return await self._count(view, keys, order, query)

    async def keys(self, view: int, start: int, stop: int) -> Keys:
        offset = self._view_starts[view]
        start, stop = offset + start, offset + min(stop, self.manifest.totals[view])
        questions = []
        number = bisect_right(self._bucket_starts, start) - 1
        while start < stop:
            first, piece = self._bucket_starts[number], self.manifest.buckets[number]
            end = min(stop, first + piece.count)
            if end > start:
                questions.append(slice_question(piece, start - first, end - first))
            start, number = end, number + 1
        if not questions:
            return NO_KEYS
        return np.concatenate([get_keys(answer.keys) for answer in await self._ask(questions)])

    async def _count(
        self, view: int, ordered: Keys, order: Ints, query: Callable[[slice], Query]
    ) -> Ints:
        counts = np.empty(len(order), np.int64)
        if not len(order):
            return counts
        buckets = self.manifest.buckets
        cuts = ordered.searchsorted(self._bucket_bounds)
        shares = list(_shares(buckets, cuts, len(order)))
        answers = await self._ask(
            [(piece, query(own), own.stop - own.start) for piece, own in shares]
        )
        starts = np.repeat(self._bucket_starts[:-1], np.append(cuts[1:], len(order)) - cuts)
        within = get_ints(b"".join([answer.column for answer in answers]))
        counts[order] = within + starts - self._view_starts[view]
        return counts

    @cached_property
    def _hash_bounds(self) -> NDArray[np.uint32]:
        lows = [piece.low.ljust(HASH_BYTES, b"\0") for piece in self.manifest.directory]
        return np.frombuffer(b"".join(lows), ">u4").astype(np.uint32)

    @cached_property
    def _bucket_bounds(self) -> Keys:
        return np.array([piece.low for piece in self.manifest.buckets], "S")

    @cached_property
    def _bucket_starts(self) -> list[int]:
        return [0, *accumulate(piece.count for piece in self.manifest.buckets)]

    @cached_property
    def _view_starts(self) -> list[int]:
        return [0, *accumulate(self.manifest.totals)]


def shared_ranks(scores: Words, positions: Ints, first_rank: int) -> Ints:
    """For consecutive entries: each has the rank of the one before it if they tie."""
    ranks = positions.copy()
    ranks[1:][scores[1:] == scores[:-1]] = 0
    ranks[:1] = first_rank
    return np.maximum.accumulate(ranks)


def slice_question(piece: Piece, start: int, stop: int) -> Question:
    return piece, Query(slice=Query.Slice(start=start, stop=stop)), (stop - start) // 10


def _shares(pieces: Sequence[Piece], cuts: Ints, count: int) -> Iterator[tuple[Piece, slice]]:
    """Each piece's stretch of a sorted column, given where each begins."""
    starts = cuts.tolist()
    for piece, start, stop in zip(pieces, starts, [*starts[1:], count], strict=True):
        if start < stop:
            yield piece, slice(start, stop)
