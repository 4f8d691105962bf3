"""The steps of a transaction on partitions: lock the heads, read, and store what was decided."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import astuple

from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger.drivers.database import Row, Transaction
from rankshard.model.decision import erasure_digest
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import RANDOM_BITS, PlayWindow, era_of
from rankshard.model.standing import Standing


def amendments_key(season_uid: int) -> int:
    """Events and standings are stored under a key, in the column `season_uid`.

    It is the season's uid until the close, which freezes those rows. What an admin changes after
    that is stored apart, in the first database, under this key.
    """
    return -season_uid


def season_of_key(key: int) -> int:
    return abs(key)


def to_event(row: Row) -> StoredEvent:
    """From the columns that the statements call `$EVENT`: the key, and the values' fields."""
    return StoredEvent(WriteRequest(*row[1:-7]), WriteAnswer(*row[-7:-4]), *row[-4:])


def _to_row(key: int, event: StoredEvent) -> Row:
    request, answer, at, sequence, attempt, revision = astuple(event)
    outcome, message, score, _ = astuple(answer)
    return (key, *astuple(request), outcome, message, score, at, sequence, attempt, revision)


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
    def window(self) -> PlayWindow:
        return PlayWindow(self.starts_at, self.ends_at, self.grace)


async def lock_heads(transaction: Transaction, wanted: Iterable[tuple[int, int]]) -> list[Head]:
    return [Head(*row) for row in await transaction.fetch_for("lock_heads", sorted(wanted))]


async def find_standings(
    transaction: Transaction, players: Iterable[tuple[int, str]]
) -> defaultdict[int, dict[str, Standing]]:
    """By key and player id, which is also how they are asked for."""
    found = defaultdict[int, dict[str, Standing]](dict)
    for row in await transaction.fetch_for("find_standings", list(players)):
        found[row[0]][row[1]] = Standing(*row[1:])
    return found


async def find_events(
    transaction: Transaction, ids: Iterable[tuple[int, str, str]]
) -> defaultdict[int, list[StoredEvent]]:
    """By key. Each is asked for by key, player id and event id."""
    found = defaultdict(list)
    for row in await transaction.fetch_for("find_events", list(ids)):
        found[row[0]].append(to_event(row))
    return found


async def find_erased(
    transaction: Transaction, ids: Sequence[tuple[int, str, str]]
) -> dict[bytes, int]:
    """When each player and event was erased, by digest. Takes season uids, and both ids."""
    players = [erasure_digest(uid, player_id) for uid, player_id, _ in ids]
    found = list(await transaction.fetch_for("find_tombstones", [(each,) for each in set(players)]))
    erased = {digest for digest, _ in found}
    their_events = [
        (erasure_digest(*each),)
        for each, player in zip(ids, players, strict=True)
        if player in erased
    ]
    found += await transaction.fetch_for("find_tombstones", their_events)
    return {row[0]: row[1] for row in found}


@dataclass
class Commit:
    """What one transaction is about to store."""

    _events: list[Row] = field(default_factory=list)
    _standings: list[Row] = field(default_factory=list)
    _heads: list[Row] = field(default_factory=list)
    _outbox: list[Row] = field(default_factory=list)
    _ended_eras: list[Row] = field(default_factory=list)

    def add(self, key: int, events: Iterable[StoredEvent], standings: Iterable[Standing]) -> None:
        self._events += [_to_row(key, event) for event in events]
        self._standings += [(key, *astuple(standing)) for standing in standings]

    def advance(self, head: Head, delta: Delta, has_changed_players: bool = False) -> None:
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
        self._heads.append((*where, *watermark, head.sequence, head.has_erasures))

    async def store(self, transaction: Transaction) -> None:
        await transaction.execute_for("insert_events", self._events)
        await transaction.execute_for("store_standings", self._standings)
        await transaction.execute_for("insert_outbox", self._outbox)
        await transaction.execute_for("store_eras", self._ended_eras)
        await transaction.execute_for("store_heads", self._heads)
