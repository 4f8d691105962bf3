"""Cuts a large job into calls, and joins their answers. No I/O."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, TypeVar

from google.protobuf.message import Message

from rankshard import limits
from rankshard.client.messages import Encoded
from rankshard.v1 import leaderboard_pb2 as pb

Item = TypeVar("Item")
Columns = TypeVar("Columns", pb.BatchGetRanksResponse, pb.BatchGetNeighborsResponse)

# A change of tiers, or an erasure, can make these appear or go between two parts.
_BLANKS: dict[str, Any] = {"tiers": "", "erased": False}
_SAME_IN_EVERY_PART = ("top_entries", "groupings")


def split(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Parts of at most `size`. There is always one, so an empty job still gets its answer."""
    remaining = iter(items)
    yield list(islice(remaining, size))
    while part := list(islice(remaining, size)):
        yield part


def write_requests(
    items: Iterable[Item], make: Callable[[list[Item]], Message]
) -> Iterator[Encoded]:
    """Each is within the limits, and is made only when the caller is done with the one before."""
    for part in split(items, limits.MAX_BATCH):
        yield from _halved_to_fit(part, make)


def _halved_to_fit(part: list[Item], make: Callable[[list[Item]], Message]) -> Iterator[Encoded]:
    request = make(part)
    # Measuring a message costs as much as serializing it, so these bytes are what is sent.
    data = request.SerializeToString()
    if len(data) <= limits.MAX_MESSAGE_BYTES or len(part) < 2:
        yield Encoded(request.DESCRIPTOR, data)
        return
    for half in split(part, (len(part) + 1) // 2):
        yield from _halved_to_fit(half, make)


def most_screens(radius: int | None, own_top: int = 0) -> int:
    """How many one call may ask for, even of a season with details, if each has `own_top` more."""
    radius = limits.DEFAULT_RADIUS if radius is None else min(max(radius, 0), limits.MAX_RADIUS)
    entries = 2 * radius + 1 + min(max(own_top, 0), limits.MAX_PAGE)
    return min(limits.MAX_SCREENS, limits.MAX_DETAILED_ENTRIES // entries)


def join_columns(parts: Sequence[Columns]) -> Columns:
    whole, *rest = parts
    if not rest:
        return whole
    for name, blank in _BLANKS.items():
        if any(getattr(part, name) for part in parts):
            for part in parts:
                column = getattr(part, name)
                column.extend([blank] * (len(part.ranks) - len(column)))
    for later in rest:
        for field, column in later.ListFields():
            if field.is_repeated and field.name not in _SAME_IN_EVERY_PART:
                getattr(whole, field.name).MergeFrom(column)
    return whole


def join_friends(parts: Sequence[pb.GetFriendsResponse]) -> pb.GetFriendsResponse:
    """Global ranks carry the season's order and its ties. Code points sort as UTF-8 does."""
    whole, *rest = parts
    for part in rest:
        whole.entries.MergeFrom(part.entries)
    whole.entries.sort(key=lambda entry: (entry.global_rank, entry.player_id))
    ranks: dict[int, int] = {}
    for position, entry in enumerate(whole.entries, 1):
        entry.position = position
        entry.rank = ranks.setdefault(entry.global_rank, position)
    return whole


def tie_and_next(entries: Sequence[pb.Entry]) -> list[str]:
    """Two who tie and one behind them, if there are such: only then do dense ranks differ."""
    for first, second in pairwise(entries):
        if first.rank == second.rank != entries[-1].rank:
            return [first.player_id, second.player_id, entries[-1].player_id]
    return []


def make_dense(entries: Iterable[pb.Entry]) -> None:
    ranks: dict[int, int] = {}
    for entry in entries:
        entry.rank = ranks.setdefault(entry.rank, len(ranks) + 1)
