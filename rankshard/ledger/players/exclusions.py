"""Recognises erased ids, of which only a keyed digest is kept."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct, json

from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.runtime.tasks import offload

# No real id has a control character.
_STAND_IN_MARK = "\x01"


class Exclusion(Struct, frozen=True):
    erased_at: int
    is_readmitted: bool = False


@dataclass(frozen=True)
class Exclusions:
    """One database's, as one transaction sees them."""

    _transaction: Transaction
    _key: bytes
    _are_any: bool

    @staticmethod
    async def read(transaction: Transaction) -> "Exclusions":
        [(key, are_any)] = await transaction.fetch("read_digest_key")
        return Exclusions(transaction, key, bool(are_any))

    def __bool__(self) -> bool:
        return self._are_any

    def stand_in(self, player_id: str) -> str:
        """The id of the row that holds a season's ban on an erased player."""
        return _STAND_IN_MARK + self._digest(player_id).hex()

    async def find(self, player_ids: Collection[str]) -> dict[str, Exclusion]:
        if not self:
            return {}
        digests = await offload(
            4 * len(player_ids), lambda: {self._digest(each): each for each in player_ids}
        )
        found = await self._transaction.fetch_columns("find_exclusions", sorted(digests))
        return {digests[digest]: json.decode(record, type=Exclusion) for digest, record in found}

    async def store(self, player_id: str, exclusion: Exclusion, serial: int) -> None:
        row = self._digest(player_id), serial, json.encode(exclusion).decode()
        await self._transaction.execute_for("store_exclusions", [row])

    def _digest(self, player_id: str) -> bytes:
        return hashlib.blake2b(player_id.encode(), digest_size=16, key=self._key).digest()


async def spread_exclusions(databases: Sequence[Database]) -> None:
    """From the first database to the others, of which one may be new."""
    for database in databases[1:]:
        [(last,)] = await database.fetch("last_exclusion")
        while rows := await databases[0].fetch("exclusions_after", last, tuning.STEP_ROWS):
            async with database.write() as transaction:
                await transaction.execute_for("store_exclusions", rows)
            last = rows[-1][1]


def salted_digest(season_uid: int, player_id: str, event_id: str = "") -> bytes:
    text = f"{player_id}\0{event_id}".encode()
    return hashlib.blake2b(text, digest_size=16, key=str(season_uid).encode()).digest()


async def find_tombstones(
    transaction: Transaction, ids: Iterable[tuple[int, str, str]]
) -> dict[tuple[int, str, str], int]:
    """What an erasure left in format 1: its time, for each season, player and event of theirs.

    Takes a season's uid, a player's id, and an event's id or else an empty one.
    """
    digests = {salted_digest(*each): each for each in ids}
    found = await transaction.fetch_columns("find_tombstones", sorted(digests))
    return {digests[digest]: erased_at for digest, erased_at in found}
