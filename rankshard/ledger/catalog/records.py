"""Rows that hold one value as JSON, and the lock under which the catalog changes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from msgspec import Struct, json

from rankshard.errors import FailedPrecondition, SeasonNotFound
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.model.season import Season

Record = TypeVar("Record", bound=Struct)


def to_json(record: Struct) -> str:
    return json.encode(record).decode()


def from_rows(kind: type[Record], rows: Sequence[Row]) -> list[Record]:
    return [json.decode(row[-1], type=kind) for row in rows]


async def read_season(source: Database | Transaction, season_uid: int) -> Season:
    found = from_rows(Season, await source.fetch("season_by_uid", season_uid))
    if not found or found[0].deleted:
        raise SeasonNotFound("the season has been deleted")
    return found[0]


def database_of(databases: Sequence[Database], season: Season, partition: int) -> Database:
    if (number := season.databases[partition]) >= len(databases):
        raise FailedPrecondition(
            f"season {season.season_id} uses ledger database {number + 1}, "
            "which this server has not been given"
        )
    return databases[number]


def databases_of(databases: Sequence[Database], season: Season) -> list[Database]:
    """Each once, in the ledger's order."""
    partitions = range(len(season.databases))
    return list(dict.fromkeys(database_of(databases, season, number) for number in partitions))


@dataclass(frozen=True)
class CatalogChange:
    transaction: Transaction
    now: int
    # Rises in commit order, so a reader can ask for what has changed since.
    version: int

    async def store(self, season: Season) -> Season:
        season_id = None if season.deleted else season.season_id
        values = (season.uid, season_id, self.version, to_json(season))
        await self.transaction.execute("store_season", *values)
        return season


@asynccontextmanager
async def change_catalog(home: Database, term: int = 0) -> AsyncIterator[CatalogChange]:
    """Given a term, only the leader of that term or a later one gets in."""
    async with home.write_as_leader(term) if term else home.write() as transaction:
        [(now, version)] = await transaction.fetch("lock_catalog")
        yield CatalogChange(transaction, now, version)
