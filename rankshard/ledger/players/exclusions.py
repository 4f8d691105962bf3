"""Recognises the ids that are erased or banned everywhere. Only a keyed digest of each is kept."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct, json

from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import change_catalog, to_json
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.runtime.tasks import offload

# No real id has a control character.
_STAND_IN_MARK = "\x01"


class Ban(Struct, frozen=True):
    banned_at: int
    reason: str
    actor: str


class Exclusion(Struct, frozen=True, omit_defaults=True):
    # 0 if the id has never been erased.
    erased_at: int = 0
    is_readmitted: bool = False
    ban: Ban | None = None

    @property
    def is_erased(self) -> bool:
        return self.erased_at > 0 and not self.is_readmitted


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
        return _STAND_IN_MARK + self.digest(player_id).hex()

    async def find(self, player_ids: Collection[str]) -> dict[str, Exclusion]:
        if not self:
            return {}
        digests = await offload(4 * len(player_ids), lambda: self._digests(player_ids))
        found = await self._transaction.fetch_columns("find_exclusions", await self._among(digests))
        return {digests[digest]: json.decode(record, type=Exclusion) for digest, record in found}

    def digest(self, player_id: str) -> bytes:
        [digest] = self._digests([player_id])
        return digest

    def _digests(self, player_ids: Iterable[str]) -> dict[bytes, str]:
        # Taking in the key is half the work of a digest, so it is done once.
        keyed, digests = hashlib.blake2b(digest_size=16, key=self._key), {}
        for player_id in player_ids:
            own = keyed.copy()
            own.update(player_id.encode())
            digests[own.digest()] = player_id
        return digests

    async def _among(self, digests: Collection[bytes]) -> list[bytes]:
        """Those worth asking for. An import has many, and the table most often has few."""
        if few := len(digests) // tuning.IDS_FOR_EACH_LISTED_EXCLUSION:
            listed = await self._transaction.fetch("some_exclusions", few + 1)
            if len(listed) <= few:
                return sorted(digest for (digest,) in listed if digest in digests)
        return sorted(digests)


async def edit_exclusion(
    databases: Sequence[Database], digest: bytes, edit: Callable[[Exclusion], Exclusion], term: int
) -> None:
    """Returns once every database has the change."""
    async with change_catalog(databases[0], term) as change:
        found = await change.transaction.fetch_columns("find_exclusions", [digest])
        old = json.decode(found[0][1], type=Exclusion) if found else Exclusion()
        if (new := edit(old)) != old:
            row = digest, change.version, to_json(new)
            await change.transaction.execute_for("store_exclusions", [row])
    await spread_exclusions(databases)


async def digest_of(home: Database, player_id: str) -> bytes:
    async with home.read() as transaction:
        return (await Exclusions.read(transaction)).digest(player_id)


async def exclusion_of(transaction: Transaction, player_id: str) -> Exclusion:
    found = await (await Exclusions.read(transaction)).find([player_id])
    return found.get(player_id, Exclusion())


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
