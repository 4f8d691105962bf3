"""A partition's head: locking it, and moving it past a commit."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.formats.rows import partition_key
from rankshard.model.season import RANDOM_BITS, PlayWindow, Watermark, era_of

# A season's uid, and a partition.
Where = tuple[int, int]


class Head(Struct):
    """A row of the heads table, and the time and the era in which it was locked."""

    season_uid: int
    partition: int
    starts_at: int | None
    ends_at: int | None
    grace: int
    position: int
    nonce: int
    count: int
    checksum: int
    last_block: int
    is_sealed: int
    is_pruned: int
    has_tombstones: int
    now: int
    era: int

    @property
    def key(self) -> int:
        return partition_key(self.season_uid, self.partition)

    @property
    def watermark(self) -> Watermark:
        return Watermark(self.position, self.nonce, self.count, self.checksum)

    @property
    def window(self) -> PlayWindow:
        return PlayWindow(self.starts_at, self.ends_at, self.grace)


async def lock_heads(
    transaction: Transaction, wanted: Iterable[Where], *, only_free: bool = False
) -> dict[Where, Head]:
    name = "lock_free_heads" if only_free else "lock_heads"
    return {
        (row[0], row[1]): Head(*row) for row in await transaction.fetch_for(name, sorted(wanted))
    }


async def wait_for_writers(database: Database, places: set[Where]) -> None:
    """Those that hold these heads now."""
    if database.lanes == 1:
        # Its one writer has let go of them for the last transaction that we made.
        return
    while places:
        async with database.write() as transaction:
            places = places - (await lock_heads(transaction, places, only_free=True)).keys()
        if places:
            # One alone, since to hold some and wait for others would hold up their writers.
            async with database.write() as transaction:
                await lock_heads(transaction, [first := min(places)])
            places.remove(first)


@dataclass
class Advances:
    """What one transaction is about to store in the heads and the outbox."""

    _heads: list[Row] = field(default_factory=list)
    _outbox: list[Row] = field(default_factory=list)
    _ended_eras: list[Row] = field(default_factory=list)

    def add(self, head: Head, delta: Delta, has_changed_players: bool = False) -> None:
        """Moves the head past a commit.

        One that changes a player and no entry, as a ban can, takes a position too. Or else its
        token would outlast a restore that undoes it.
        """
        where = (head.season_uid, head.partition)
        before = (head.position, head.nonce)
        if length := max(len(delta), int(has_changed_players)):
            if head.position and era_of(head.nonce) != head.era:
                self._ended_eras.append((*where, era_of(head.nonce), head.position))
            head.position += length
            head.nonce = head.era << RANDOM_BITS | secrets.randbits(RANDOM_BITS)
            head.count += delta.count
            head.checksum = (head.checksum + entry_checksum(delta)) % CHECKSUM_MODULUS
        watermark = (head.position, head.nonce, head.count, head.checksum)
        if length:
            self._outbox.append((*where, *before, *watermark, head.now, delta.pack()))
        self._heads.append((*where, *watermark, head.last_block))

    async def store(self, transaction: Transaction) -> None:
        await transaction.execute_for("insert_outbox", self._outbox)
        await transaction.execute_for("store_eras", self._ended_eras)
        await transaction.execute_for("store_heads", self._heads)
