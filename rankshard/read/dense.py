"""Counts ties, for dense ranks. It does no I/O itself.

A bucket knows only its own ties, and one tie may lie across several. So each is asked for an
outline, once for a version, and a tie that goes on from the bucket before is counted once.
"""

import asyncio
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankshard.internal.v2.cluster_pb2 import Query
from rankshard.keys.columns import NO_KEYS, Ints, Keys
from rankshard.read.pieces import Pieces, count_query, slice_question
from rankshard.read.views import Span
from rankshard.read.wire import get_ints


@dataclass(frozen=True, slots=True)
class _Outline:
    # For each bucket, and for the end: how many ties, of all views, begin before it.
    begun: Ints
    # For each bucket: how many come before its first, which may have begun earlier.
    before_first: Ints


class DenseRanks:
    def __init__(self, buckets: Pieces) -> None:
        self._buckets = buckets
        self._outline: _Outline | None = None
        self._view_starts = {0: 0}
        # Concurrent reads wait for the first one's answers.
        self._outlining, self._starting = asyncio.Lock(), asyncio.Lock()

    async def count_before(self, span: Span, bounds: Keys) -> Ints:
        """How many of the view's ties come before each bound, none of which is inside one."""
        return await self.count_all(bounds) - await self.start_of(span)

    async def count_before_own(self, buckets: Ints, in_bucket: Ints) -> Ints:
        """As `count_all` for keys, given each one's bucket and how many ties that has before it."""
        return (await self._outlined()).before_first[buckets] + in_bucket

    async def tie_at(self, span: Span, rank: int) -> Keys:
        """The tie with this rank. Past the view's last, one of a later view or else none."""
        outline, place = await self._outlined(), await self.start_of(span) + rank - 1
        if place >= outline.begun[-1]:
            return NO_KEYS
        number = int(outline.begun.searchsorted(place, side="right")) - 1
        own = place - int(outline.before_first[number])
        question = slice_question(self._buckets.each[number], own, own + 1, of_ties=True)
        [answer] = await self._buckets.ask([question])
        return answer.keys

    async def count_all(self, bounds: Keys) -> Ints:
        """How many ties, of all views, come before each bound."""
        outline, counts = await self._outlined(), np.empty(len(bounds), np.int64)
        got = await self._buckets.scatter(bounds, partial(count_query, of_ties=True))
        own = get_ints(got.column())
        earlier = outline.begun[got.pieces]
        counts[got.order] = np.maximum(outline.before_first[got.pieces] + own, earlier)
        return counts

    async def start_of(self, span: Span) -> int:
        """It is kept for the views that the manifest lists, but groups are too many."""
        if span.ties_before is not None:
            return span.ties_before
        if not span.is_listed:
            return int((await self.count_all(span.prefix))[0])
        if span.number not in self._view_starts:
            async with self._starting:
                if span.number not in self._view_starts:
                    self._view_starts[span.number] = int((await self.count_all(span.prefix))[0])
        return self._view_starts[span.number]

    async def _outlined(self) -> _Outline:
        async with self._outlining:
            self._outline = self._outline or await self._ask_for_outline()
        return self._outline

    async def _ask_for_outline(self) -> _Outline:
        pieces = self._buckets.each
        filled = [number for number, piece in enumerate(pieces) if piece.count]
        answers = await self._buckets.ask([(pieces[n], Query(outline=True), 2) for n in filled])
        counts, goes_on = np.zeros((2, len(pieces)), np.int64)
        previous = None
        for number, answer in zip(filled, answers, strict=True):
            first, last = answer.keys.tolist()
            counts[number], goes_on[number] = get_ints(answer.column)[0], first == previous
            previous = last
        begun = np.cumsum([0, *(counts - goes_on)])
        return _Outline(begun, begun[:-1] - goes_on)
