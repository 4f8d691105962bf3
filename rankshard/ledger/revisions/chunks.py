"""The chunks of a season's revisions. Revision 1 is all its entries, and a later one a change.

An erasure writes new copies of some chunks, under the season's next number of `rewrites`, and then
raises that number. So readers see all of its changes or none, though each was a step of its own.
"""

from collections.abc import AsyncGenerator, Iterable
from typing import NamedTuple

from rankshard.keys.delta import Delta
from rankshard.ledger.drivers.database import Row, Transaction
from rankshard.model.season import Season

_PLACE_BITS = 32


class Chunk(NamedTuple):
    revision: int
    # The rewrite that made it, and then its place in the revision.
    number: int

    @property
    def place(self) -> int:
        return self.number % (1 << _PLACE_BITS)

    def as_of(self, rewrites: int) -> "Chunk":
        return Chunk(self.revision, rewrites << _PLACE_BITS | self.place)


def in_use(season: Season, rows: Iterable[Row]) -> list[Chunk]:
    """In order. Each row begins with a revision and a number."""
    chunks = sorted(Chunk(*row[:2]) for row in rows)
    seen = [each for each in chunks if each.number >> _PLACE_BITS <= season.rewrites]
    newest = {each.as_of(0): each for each in seen}
    return [newest[each] for each in sorted(newest)]


async def each_chunk(
    home: Transaction, season: Season, last_revision: int
) -> AsyncGenerator[tuple[Chunk, Delta]]:
    """The season must have been read in this transaction, here and below."""
    for chunk in in_use(season, await home.fetch("list_chunks", season.uid)):
        if chunk.revision <= last_revision:
            [(packed,)] = await home.fetch("read_chunk", season.uid, *chunk)
            yield chunk, Delta.unpack(packed)


async def changes(home: Transaction, season: Season, after: int, up_to: int) -> Delta:
    rows = await home.fetch("read_amendments", season.uid, after, up_to)
    packed = {Chunk(revision, number): own for revision, number, own in rows}
    return Delta.join([Delta.unpack(packed[chunk]) for chunk in in_use(season, rows)])
