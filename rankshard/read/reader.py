"""Every read of one version of a board, built on a few queries. It does no I/O itself."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate

import numpy as np

from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, side_by_side
from rankshard.keys.details import ShownDetails, split_details
from rankshard.keys.formats import player_hashes
from rankshard.model import ranking
from rankshard.model.manifest import Manifest
from rankshard.model.ranking import Rows, Windows
from rankshard.read import pieces
from rankshard.read.dense import DenseRanks
from rankshard.read.pieces import Ask, Pieces
from rankshard.read.wire import get_ints
from rankshard.runtime.tasks import all_of

_NO_INTS: Ints = np.empty(0, np.int64)


class BoardReader:
    """A place counts from 0 within a view. A position is a place plus 1."""

    def __init__(self, manifest: Manifest, ask: Ask) -> None:
        self.manifest = manifest
        self.format = manifest.rules.key_format
        # Those of a revision's erased players, in order. Whoever needs them fills them in.
        self.aliases = NO_KEYS
        self._buckets = Pieces(manifest.buckets, ask)
        self._directory = Pieces(manifest.directory, ask)
        self._dense = DenseRanks(self._buckets) if self.format.is_dense else None
        # By bucket: how many keys, of all views, are strictly better than its first.
        self._better_than_first: dict[int, int] = {}

    async def players(self, view: int, player_ids: Keys, with_positions: bool) -> tuple[Ints, Rows]:
        """Which of the players are in the view, by their index, and those players' rows."""
        if self.format.has_details or self._dense:
            # Only a bucket has the details, and a window has both numbers in one query.
            alone = await self.windows(view, player_ids, 0)
            return np.flatnonzero(alone.counts), alone.rows
        found, keys = await self._find_in(view, player_ids)
        bounds = ranking.tie_starts(self.format, keys)
        if with_positions and ranking.has_ties(self.format):
            bounds = np.concatenate((bounds, keys))
        counts = await self.count_before(view, bounds) + 1
        positions = counts[len(counts) - len(keys) :] if with_positions else _NO_INTS
        return found, Rows(keys, counts[: len(keys)], positions)

    async def windows(self, view: int, player_ids: Keys, radius: int) -> Windows:
        """Two hops, and one more if a window or its first tie crosses the edge of a bucket."""
        found, centres = await self._find_in(view, player_ids)
        if not len(found):
            nothing = np.zeros(len(player_ids), np.int64)
            return Windows(ranking.ranked(self.format, *self._apart(NO_KEYS)), nothing)
        query = partial(pieces.windows_query, radius=radius)
        weight = pieces.window_weight(radius, self.format.has_details)
        got = await self._buckets.scatter(centres, query, weight)
        parts, details, sizes = [answer.keys for answer in got.answers], None, got.sizes
        if self.format.has_details:
            whole = Blobs.chain([answer.ragged for answer in got.answers if answer.ragged])
            keys, details = split_details(whole, self.format.head_bytes)
            parts, sizes = [keys], sizes.sum(keepdims=True)
        first, before, counts, better = get_ints(got.column()).reshape(-1, 4).T
        part = np.arange(len(parts)).repeat(sizes)
        starts = counts.cumsum() - counts - np.array([0, *accumulate(map(len, parts))])[part]
        offsets = self._buckets.offsets[got.pieces] - self._view_starts[view]
        places = offsets + first + before
        lows = np.maximum(places - radius, 0)
        lengths = np.minimum(places + radius + 1, self.manifest.totals[view]) - lows
        is_whole = lengths == counts
        ranks = offsets + better + 1
        tied = np.flatnonzero((better == 0) & (offsets > 0) & is_whole)
        if self._dense:
            ranks = await self._dense.count_before_own(view, got.pieces, better) + 1
        elif len(tied) and ranking.has_ties(self.format):
            ranks[tied] = await self._first_ranks(
                view, got.pieces[tied], parts, part[tied], starts[tied]
            )
        if len(cut := np.flatnonzero(~is_whole)):
            # The edge that cuts each, which is its bucket's first place or else the next one's.
            sides = got.pieces[cut] + (offsets[cut] <= lows[cut])
            edges = self._buckets.offsets[sides] - self._view_starts[view]
            around, rows = await self._around_edges(view, edges, lows[cut], radius)
            part[cut], starts[cut], ranks[cut] = len(parts), rows, around.ranks[rows]
            parts.append(around.keys)
            details = details and around.details and ShownDetails.chain([details, around.details])

        as_asked = np.zeros((5, len(player_ids)), np.int64)
        as_asked[:, found[got.order]] = part, starts, lengths, ranks, lows + 1
        return Windows(ranking.ranked_spans(self.format, parts, details, as_asked.T), as_asked[2])

    async def page(self, view: int, start: int, stop: int) -> Rows:
        keys = await self.keys(view, start, stop)
        better = start
        if start and len(keys) and ranking.has_ties(self.format):
            better = await self._count_ahead(view, ranking.tie_starts(self.format, keys[:1]))
        return ranking.ranked(self.format, *self._apart(keys), better + 1, start + 1)

    async def count_ranked_up_to(self, view: int, rank: int) -> int:
        """How many have this rank or a better one."""
        total = self.manifest.totals[view]
        if not ranking.has_ties(self.format) or not 0 < rank < total:
            return min(max(rank, 0), total)
        if not self._dense:
            last = await self.keys(view, rank - 1, rank)
        elif not len(last := await self._dense.tie_at(view, rank)):
            return total
        [count] = await self.count_before(view, ranking.tie_ends(self.format, last))
        return min(int(count), total)

    async def rank_of_newcomer(self, view: int, score: int, tiebreaks: Sequence[int]) -> int:
        start = ranking.newcomer_start(self.format, view, score, tiebreaks)
        return await self._count_ahead(view, start) + 1

    async def count_better(self, view: int, scores: Sequence[int]) -> Ints:
        """For each score, how many in the view have a better one."""
        return await self.count_before(view, self.format.score_starts(view, scores))

    async def find(self, player_ids: Keys) -> tuple[Ints, Keys]:
        """Which of the players are on the board, by their index, and those players' bare keys."""
        if not len(player_ids):
            return _NO_INTS, NO_KEYS
        probes = side_by_side(player_hashes(player_ids, self.manifest.season_uid), player_ids)
        got = await self._directory.scatter(probes, pieces.find_query)
        rows = np.frombuffer(got.column(), self._found_row)
        entries = side_by_side(rows["head"], player_ids.take(got.order))
        if rows["found"].all():
            return got.order, entries
        return got.order[rows["found"]], entries[rows["found"]]

    async def count_before(self, view: int, keys: Keys) -> Ints:
        counts = np.empty(len(keys), np.int64)
        if len(keys):
            got = await self._buckets.scatter(keys, pieces.count_query)
            offsets = self._buckets.offsets - self._view_starts[view]
            counts[got.order] = get_ints(got.column()) + offsets[got.pieces]
        return counts

    async def keys(self, view: int, start: int, stop: int) -> Keys:
        offset = self._view_starts[view]
        start, stop = offset + start, offset + min(stop, self.manifest.totals[view])
        questions, bucket_starts = [], self._buckets.offsets.tolist()
        number = bisect_right(bucket_starts, start) - 1
        while start < stop:
            first, piece = bucket_starts[number], self.manifest.buckets[number]
            end = min(stop, first + piece.count)
            if end > start:
                questions.append(pieces.slice_question(piece, start - first, end - first))
            start, number = end, number + 1
        if not questions:
            return NO_KEYS
        return np.concatenate([answer.keys for answer in await self._buckets.ask(questions)])

    def _apart(self, keys: Keys) -> tuple[Keys, ShownDetails | None]:
        if not self.format.has_details:
            return keys, None
        return split_details(Blobs.of_keys(keys), self.format.head_bytes)

    async def _count_ahead(self, view: int, start: Keys) -> int:
        """One less than the rank of a tie that begins at this bound."""
        [count] = await (self._dense or self).count_before(view, start)
        return int(count)

    async def _find_in(self, view: int, player_ids: Keys) -> tuple[Ints, Keys]:
        found, entries = await self.find(player_ids)
        if view:
            in_region = self.format.views(entries) == view
            found, entries = found[in_region], entries[in_region]
        return found, self.format.in_view(entries, view)

    async def _first_ranks(
        self, view: int, buckets: Ints, parts: list[Keys], part: Ints, starts: Ints
    ) -> Ints:
        """Each window begins in its bucket's first tie, which may begin in an earlier bucket."""
        known, offset = self._better_than_first, self._view_starts[view]
        numbers = buckets.tolist()
        if unknown := {number: row for row, number in enumerate(numbers) if number not in known}:
            keys = np.array([parts[part[row]][starts[row]] for row in unknown.values()])
            bounds = ranking.tie_starts(self.format, keys)
            counts = await self.count_before(view, bounds) + offset
            known.update(zip(unknown, counts.tolist(), strict=True))
        return np.array([known[number] - offset + 1 for number in numbers])

    async def _around_edges(
        self, view: int, edges: Ints, places: Ints, radius: int
    ) -> tuple[Rows, Ints]:
        """All that windows across these edges can hold, and the row in it of each place."""
        distinct, which = np.unique(edges, return_inverse=True)
        starts = np.maximum(distinct - 2 * radius, 0)
        spans = zip(starts.tolist(), (distinct + 2 * radius).tolist(), strict=True)
        pages = await all_of(*(self.page(view, *span) for span in spans))
        first_rows = np.cumsum([0, *(len(page.keys) for page in pages[:-1])])
        return Rows.chain(pages), (first_rows - starts)[which] + places

    @cached_property
    def _found_row(self) -> np.dtype[np.void]:
        head, gap = self.format.head_bytes, self.format.gap_bytes
        return np.dtype([("found", "?"), ("head", f"V{head}"), ("rest", f"V{gap - head}")])

    @cached_property
    def _view_starts(self) -> list[int]:
        return [0, *accumulate(self.manifest.totals)]
