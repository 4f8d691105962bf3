"""The pieces of one version, and which of them a question is for. It does no I/O itself."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from rankshard.internal.v2.cluster_pb2 import Query
from rankshard.keys.columns import Ints, Keys, by_range
from rankshard.model.manifest import Piece
from rankshard.read.queries import Question
from rankshard.read.wire import Answer, put_keys

Ask = Callable[[Sequence[Question]], Awaitable[Sequence[Answer]]]

# Listing this many keys is about as much work as searching for one.
_LISTED_PER_SEARCH = 4


@dataclass(frozen=True, slots=True)
class Scattered:
    """What several pieces said of a column of keys, each of its own."""

    # For each row of the answers: the index of its key, and the number of its piece.
    order: Ints
    pieces: Ints
    answers: Sequence[Answer]
    # How many rows each answer has.
    sizes: Ints

    def column(self) -> bytes:
        return b"".join([answer.column for answer in self.answers])


class Pieces:
    """A board's buckets, or its directory."""

    def __init__(self, pieces: Sequence[Piece], ask: Ask) -> None:
        self.each = pieces
        self.ask = ask

    async def scatter(
        self, keys: Keys, query: Callable[[Keys], Query], weight: int = 1
    ) -> Scattered:
        order, starts = by_range(self._bounds, keys)
        grouped = keys.take(order)
        questions = [
            (piece, query(grouped[start:stop]), weight * (stop - start))
            for piece, (start, stop) in zip(self.each, pairwise(starts.tolist()), strict=True)
            if start < stop
        ]
        sizes = starts[1:] - starts[:-1]
        numbers = np.arange(len(self.each)).repeat(sizes)
        return Scattered(order, numbers, await self.ask(questions), sizes[sizes > 0])

    @cached_property
    def offsets(self) -> Ints:
        """How many keys come before each piece, and how many there are."""
        return np.cumsum([0, *(piece.count for piece in self.each)])

    @cached_property
    def _bounds(self) -> Keys:
        return np.array([piece.low for piece in self.each[1:]], "S")


def window_weight(radius: int, has_details: bool) -> int:
    """Its work, in searches."""
    return (2 + 2 * radius // _LISTED_PER_SEARCH) * (1 + has_details)


def slice_question(piece: Piece, start: int, stop: int, of_ties: bool = False) -> Question:
    query = Query(slice=Query.Slice(start=start, stop=stop), of_ties=of_ties)
    return piece, query, (stop - start) // _LISTED_PER_SEARCH


def find_query(probes: Keys) -> Query:
    query = Query()
    put_keys(query.find, probes)
    return query


def count_query(keys: Keys, of_ties: bool = False) -> Query:
    query = Query(of_ties=of_ties)
    put_keys(query.count_keys, keys)
    return query


def windows_query(centres: Keys, radius: int) -> Query:
    query = Query()
    query.windows.radius = radius
    put_keys(query.windows.centres, centres)
    return query
