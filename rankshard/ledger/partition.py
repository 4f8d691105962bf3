"""The steps of a transaction on partitions: lock the heads, read, and store what was decided."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import astuple

from rankshard.columns import CHECKSUM_MODULUS
from rankshard.decision import erasure_digest
from rankshard.delta import Delta
from rankshard.keys import entry_checksum
from rankshard.ledger.database import Row, Transaction
from rankshard.season import RANDOM_BITS, Window, era_of
from rankshard.standing import Event, Standing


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
    sequence: int
    is_sealed: int
    has_erasures: int
    now: int
    era: int

    @property
    def window(self) -> Window:
        return Window(self.starts_at, self.ends_at, self.grace)


async def lock_heads(transaction: Transaction, wanted: Iterable[tuple[int, int]]) -> list[Head]:
    return [Head(*row) for row in await transaction.fetch_for("lock_heads", sorted(wanted))]


async def find_standings(
    transaction: Transaction, players: Iterable[tuple[int, str]]
) -> list[Standing]:
    return [Standing(*row) for row in await transaction.fetch_for("find_standings", list(players))]


async def find_events(transaction: Transaction, ids: Iterable[tuple[int, str, str]]) -> list[Event]:
    return [Event(*row) for row in await transaction.fetch_for("find_events", list(ids))]


async def find_erased(transaction: Transaction, events: Sequence[Event]) -> dict[bytes, int]:
    """When each of these players and events was erased, by digest."""
    players = [erasure_digest(event.season_uid, event.player_id) for event in events]
    found = list(await transaction.fetch_for("find_tombstones", [(each,) for each in set(players)]))
    erased = {digest for digest, _ in found}
    their_events = [
        (erasure_digest(event.season_uid, event.player_id, event.event_id),)
        for event, player in zip(events, players, strict=True)
        if player in erased
    ]
    found += await transaction.fetch_for("find_tombstones", their_events)
    return {row[0]: row[1] for row in found}


@dataclass
class Commit:
    """What one transaction is about to store."""

    events: list[Event] = field(default_factory=list)
    standings: list[Standing] = field(default_factory=list)
    _heads: list[Row] = field(default_factory=list)
    _outbox: list[Row] = field(default_factory=list)
    _ended_eras: list[Row] = field(default_factory=list)

    def advance(self, head: Head, delta: Delta) -> None:
        """Moves the head past a change to the board, which may be empty."""
        where = (head.season_uid, head.partition)
        before = (head.position, head.nonce)
        if len(delta):
            if head.position and era_of(head.nonce) != head.era:
                self._ended_eras.append((*where, era_of(head.nonce), head.position))
            head.position += len(delta)
            head.nonce = head.era << RANDOM_BITS | secrets.randbits(RANDOM_BITS)
            head.count += delta.count
            head.checksum = (head.checksum + entry_checksum(delta)) % CHECKSUM_MODULUS
        mark = (head.position, head.nonce, head.count, head.checksum)
        if len(delta):
            self._outbox.append((*where, *before, *mark, head.now, delta.pack()))
        self._heads.append((*where, *mark, head.sequence, head.has_erasures))

    async def store(self, transaction: Transaction) -> None:
        await transaction.execute_for("insert_events", list(map(astuple, self.events)))
        await transaction.execute_for("store_standings", list(map(astuple, self.standings)))
        await transaction.execute_for("insert_outbox", self._outbox)
        await transaction.execute_for("store_eras", self._ended_eras)
        await transaction.execute_for("store_heads", self._heads)
