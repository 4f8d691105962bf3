"""Every read of one version of a board, built on a few queries. It does no I/O itself."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np

from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, from_texts, spread
from rankshard.keys.details import ShownDetails, split_details
from rankshard.keys.groups import with_groups
from rankshard.model import ranking
from rankshard.model.manifest import Manifest
from rankshard.model.ranking import Extents, Rows, Windows
from rankshard.read import pieces
from rankshard.read.dense import DenseRanks
from rankshard.read.directory import Directory
from rankshard.read.pieces import Ask, Pieces
from rankshard.read.views import REGIONS_VIEW, Span, View, group_span, just_after, listed_span
from rankshard.read.wire import get_ints
from rankshard.runtime.tasks import all_of, both

_NO_INTS: Ints = np.empty(0, np.int64)


class BoardReader:
    """A place counts from 0 within a view. A position is a place plus 1.

    In the view of a grouping, each player is read in their own group.
    """

    def __init__(self, manifest: Manifest, ask: Ask) -> None:
        self.manifest = manifest
        # That of the keys in rows.
        self.format = manifest.rules.key_format.in_buckets
        # Those of a revision's erased players, in order. Whoever needs them fills them in.
        self.aliases = NO_KEYS
        self._buckets = Pieces(manifest.buckets, ask)
        self._directory = Directory(manifest, ask)
        self._dense = DenseRanks(self._buckets) if self.format.is_dense else None
        self._listed: dict[int, Span] = {}
        # By bucket: how many keys, of all views, are strictly better than its first.
        self._better_than_first: dict[int, int] = {}

    def span(self, view: View) -> Span:
        if isinstance(view, Span):
            return view
        if view not in self._listed:
            self._listed[view] = listed_span(self.manifest, view)
        return self._listed[view]

    async def group(self, grouping: int, value: str) -> Span:
        """One hop, which a caller may save by keeping the answer for this version."""
        prefix = self.format.prefixes(grouping, from_texts([value]))
        if not self._dense:
            return group_span(grouping, await self._extents(grouping, prefix), 0)
        counted, ties = await both(self._extents(grouping, prefix), self._dense.count_all(prefix))
        return replace(group_span(grouping, counted, 0), ties_before=int(ties[0]))

    async def players(
        self, view: View, player_ids: Keys, with_positions: bool
    ) -> tuple[Ints, Rows]:
        """Which of the players are in the view, by their index, and those players' rows."""
        span = self.span(view)
        if self.format.has_details or self._dense or span.is_divided:
            # Only a bucket has the details, and a window has both numbers in one query.
            alone = await self.windows(span, player_ids, 0)
            return np.flatnonzero(alone.counts), alone.with_groups()
        found = await self._directory.find_in(span, player_ids)
        keys = found.keys
        bounds = ranking.tie_starts(self.format, keys)
        if with_positions and ranking.has_ties(self.format):
            bounds = np.concatenate((bounds, keys))
        counts = await self.count_before(span, bounds) + 1
        positions = counts[len(counts) - len(keys) :] if with_positions else _NO_INTS
        return found.rows, Rows(keys, counts[: len(keys)], positions, groups=found.groups)

    async def windows(self, view: View, player_ids: Keys, radius: int) -> Windows:
        """Two hops, and one more if a window or its first tie crosses the edge of a bucket."""
        span, count = self.span(view), len(player_ids)
        found = await self._directory.find_in(span, player_ids)
        windows = await self._windows_at(span, found.keys, radius, found.rows, count)
        if found.groups is None:
            return windows
        return replace(windows, groups=spread(found.groups, found.rows, count))

    async def tops(self, grouping: int, groups: Extents, count: int) -> Windows:
        """The first entries of each of these groups, none of which is empty. The count is not 0."""
        span, rows = self.span(grouping), np.arange(len(groups.prefixes))
        return await self._windows_at(span, groups.prefixes, count - 1, rows, len(rows), groups)

    async def page(self, view: View, start: int, stop: int) -> Rows:
        span = self.span(view)
        keys, details = self._apart(await self.keys(span, start, stop))
        if span.is_divided and len(keys):
            return await self._ranked_in_groups(span, start, keys, details)
        rank = await self._rank_at(span, start, keys)
        return ranking.ranked(self.format, keys, details, rank, start + 1)

    async def count_ranked_up_to(self, view: View, rank: int) -> int:
        """How many have this rank or a better one."""
        span = self.span(view)
        if not ranking.has_ties(self.format) or not 0 < rank < span.total:
            return min(max(rank, 0), span.total)
        if not self._dense:
            last = await self.keys(span, rank - 1, rank)
        elif not len(last := await self._dense.tie_at(span, rank)):
            return span.total
        [count] = await self.count_before(span, ranking.tie_ends(self.format, last))
        return min(int(count), span.total)

    async def rank_of_newcomer(self, view: View, score: int, tiebreaks: Sequence[int]) -> int:
        span = self.span(view)
        start = ranking.newcomer_start(self.format, span.prefix, score, tiebreaks)
        return await self._count_ahead(span, start) + 1

    async def count_better(self, view: View, scores: Sequence[int]) -> Ints:
        """For each score, how many in the view have a better one."""
        span = self.span(view)
        return await self.count_before(span, self.format.score_starts(span.prefix, scores))

    async def find(self, player_ids: Keys) -> tuple[Ints, Keys]:
        """Which of the players are on the board, by their index, and their bare entry keys."""
        found = await self._directory.find(player_ids)
        keys = found.keys if found.groups is None else with_groups(found.keys, found.groups)
        return found.rows, keys

    async def count_before(self, view: View, keys: Keys) -> Ints:
        counts, start = np.empty(len(keys), np.int64), self.span(view).start
        if len(keys):
            got = await self._buckets.scatter(keys, pieces.count_query)
            counts[got.order] = get_ints(got.column()) + (self._buckets.offsets - start)[got.pieces]
        return counts

    async def keys(self, view: View, start: int, stop: int) -> Keys:
        span = self.span(view)
        start, stop = span.start + start, span.start + min(stop, span.total)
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

    async def _windows_at(
        self,
        span: Span,
        centres: Keys,
        radius: int,
        rows: Ints,
        count: int,
        own: Extents | None = None,
    ) -> Windows:
        """So many, of which these rows have a centre each. It is a key, or a group's prefix.

        In a grouping, each centre's group is counted meanwhile, unless `own` has them.
        """
        if not len(centres):
            return self._no_windows(span, count)
        query = partial(pieces.windows_query, radius=radius)
        weight = pieces.window_weight(radius, self.format.has_details)
        asking = self._buckets.scatter(centres, query, weight)
        if span.is_divided and not own:
            prefixes = self.format.prefixes_of(centres)
            got, own = await both(asking, self._extents(span.number, prefixes))
        else:
            got = await asking
        view_starts = own.starts[got.order] if own else span.start
        totals = own.totals[got.order] if own else span.total
        parts, details, sizes = [answer.keys for answer in got.answers], None, got.sizes
        if self.format.has_details:
            ragged = [answer.ragged for answer in got.answers if answer.ragged]
            whole = Blobs.chain(ragged or [Blobs.of([])])
            keys, details = split_details(whole, self.format.head_bytes)
            parts, sizes = [keys], sizes.sum(keepdims=True)
        first, before, counts, better = get_ints(got.column()).reshape(-1, 4).T
        part = np.arange(len(parts)).repeat(sizes)
        starts = counts.cumsum() - counts - np.array([0, *accumulate(map(len, parts))])[part]
        offsets = self._buckets.offsets[got.pieces] - view_starts
        places = offsets + first + before
        lows = np.maximum(places - radius, 0)
        lengths = np.minimum(places + radius + 1, totals) - lows
        is_whole = lengths == counts
        ranks = offsets + better + 1
        tied = np.flatnonzero((better == 0) & (offsets > 0) & is_whole)
        if self._dense:
            ranks = await self._dense.count_before_own(got.pieces, better) + 1
            if own:
                ranks -= await self._dense.count_all(own.prefixes[got.order])
            else:
                ranks -= await self._dense.start_of(span)
        elif len(tied) and ranking.has_ties(self.format):
            ranks[tied] -= await self._tied_earlier(
                got.pieces[tied], parts, part[tied], starts[tied]
            )
        if len(cut := np.flatnonzero(~is_whole)):
            # The edge that cuts each, which is its bucket's first place or else the next one's.
            sides = got.pieces[cut] + (offsets[cut] <= lows[cut])
            edges, firsts, which = np.unique(
                self._buckets.offsets[sides], return_index=True, return_inverse=True
            )
            cut_first = got.order[cut[firsts]].tolist()
            spans = [group_span(span.number, own, row) if own else span for row in cut_first]
            around, shifts = await self._around_edges(spans, edges, radius)
            at = shifts[which] + lows[cut]
            part[cut], starts[cut], ranks[cut] = len(parts), at, around.ranks[at]
            parts.append(around.keys)
            details = details and around.details and ShownDetails.chain([details, around.details])

        as_asked = np.zeros((6, count), np.int64)
        as_asked[:, rows[got.order]] = part, starts, lengths, ranks, lows + 1, places - lows
        listed = ranking.ranked_spans(self.format, parts, details, as_asked[:5].T)
        if not own:
            return Windows(listed, as_asked[2], centres=as_asked[5])
        own = own.spread(rows, count)
        listed = replace(listed, totals=own.totals.repeat(as_asked[2]))
        return Windows(listed, as_asked[2], centres=as_asked[5], own=own)

    def _no_windows(self, span: Span, count: int) -> Windows:
        rows, zeros = ranking.ranked(self.format, *self._apart(NO_KEYS)), np.zeros(count, np.int64)
        if not span.is_divided:
            return Windows(rows, zeros, centres=zeros)
        own = Extents(np.zeros(count, span.prefix.dtype), zeros, zeros)
        return Windows(replace(rows, totals=_NO_INTS), zeros, centres=zeros, own=own)

    async def _extents(self, grouping: int, prefixes: Keys) -> Extents:
        if grouping == REGIONS_VIEW:
            totals, numbers = np.array(self.manifest.totals), self.format.views(prefixes)
            return Extents(prefixes, (totals.cumsum() - totals)[numbers], totals[numbers])
        counts = await self.count_before(0, np.concatenate([prefixes, just_after(prefixes)]))
        starts, stops = counts.reshape(2, -1)
        return Extents(prefixes, starts, stops - starts)

    async def _ranked_in_groups(
        self, span: Span, start: int, keys: Keys, details: ShownDetails | None
    ) -> Rows:
        """Only the first group and the last may reach beyond these keys."""
        prefixes = self.format.prefixes_of(keys)
        firsts = np.flatnonzero(np.append(True, prefixes[1:] != prefixes[:-1]))
        lengths = np.diff(firsts, append=len(keys))
        ends = await self._extents(span.number, prefixes[[0, -1]])
        group, totals = group_span(span.number, ends, 0), lengths.copy()
        place, totals[[0, -1]] = span.start + start - group.start, ends.totals
        spans = np.ones((len(firsts), 5), np.int64)
        spans[:, 0], spans[:, 1], spans[:, 2] = 0, firsts, lengths
        spans[0, 3:] = await self._rank_at(group, place, keys), place + 1
        rows = ranking.ranked_spans(self.format, [keys], details, spans)
        return replace(rows, totals=totals.repeat(lengths))

    def _apart(self, keys: Keys) -> tuple[Keys, ShownDetails | None]:
        if not self.format.has_details:
            return keys, None
        return split_details(Blobs.of_keys(keys), self.format.head_bytes)

    async def _rank_at(self, span: Span, place: int, keys: Keys) -> int:
        """Of the first of these keys, which has this place."""
        if not (place and len(keys) and ranking.has_ties(self.format)):
            return place + 1
        return await self._count_ahead(span, ranking.tie_starts(self.format, keys[:1])) + 1

    async def _count_ahead(self, span: Span, start: Keys) -> int:
        """One less than the rank of a tie that begins at this bound."""
        [count] = await (self._dense or self).count_before(span, start)
        return int(count)

    async def _tied_earlier(
        self, buckets: Ints, parts: list[Keys], part: Ints, starts: Ints
    ) -> Ints:
        """Each window begins in its bucket's first tie. How many of that are in earlier ones."""
        known, numbers = self._better_than_first, buckets.tolist()
        if unknown := {number: row for row, number in enumerate(numbers) if number not in known}:
            keys = np.array([parts[part[row]][starts[row]] for row in unknown.values()])
            counts = await self.count_before(0, ranking.tie_starts(self.format, keys))
            known.update(zip(unknown, counts.tolist(), strict=True))
        return self._buckets.offsets[buckets] - np.array([known[n] for n in numbers], np.int64)

    async def _around_edges(
        self, spans: Sequence[Span], edges: Ints, radius: int
    ) -> tuple[Rows, Ints]:
        """All that windows across these edges can hold, each in its view.

        Also, for each edge, what must be added to a place to give its row.
        """
        places = edges - [span.start for span in spans]
        starts = np.maximum(places - 2 * radius, 0)
        ends = zip(spans, starts.tolist(), (places + 2 * radius + 1).tolist(), strict=True)
        pages = await all_of(*(self.page(*each) for each in ends))
        first_rows = np.cumsum([0, *(len(page.keys) for page in pages[:-1])])
        return Rows.chain(pages), first_rows - starts
