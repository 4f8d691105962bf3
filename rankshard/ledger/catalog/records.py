"""Rows that hold one value as JSON, and the lock under which the catalog changes."""

import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from msgspec import Struct, json
from msgspec.structs import astuple

from rankshard.errors import FailedPrecondition, SeasonNotFound
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.formats.rows import AMENDMENTS
from rankshard.limits import check_at_most
from rankshard.model.season import Season
from rankshard.model.series.record import Series, journal_of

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


async def read_seasons(transaction: Transaction, season_uids: Iterable[int]) -> dict[int, Season]:
    """By uid. Those that have been deleted are left out."""
    rows = await transaction.fetch_columns("seasons_by_uids", sorted(set(season_uids)))
    return {season.uid: season for season in from_rows(Season, rows) if not season.deleted}


def ids_with(prefix: str, after: str = "") -> tuple[str, str]:
    """The first that may follow `after` and have the prefix, and one beyond the last."""
    return max(prefix, after and f"{after} "), f"{prefix}~"


def placed(databases: Sequence[Database], partitions: int) -> tuple[int, ...]:
    """The database of each partition, given how many go in one that can write several at once."""
    count = len(databases) * (partitions if databases[0].lanes > 1 else 1)
    check_at_most("partitions of a season", count, AMENDMENTS)
    return tuple(number % len(databases) for number in range(count))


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
        await self.store_all([season])
        return season

    async def store_all(self, seasons: Sequence[Season]) -> None:
        final = [(each.uid, int(each.is_settled)) for each in seasons if each.is_final]
        await self.transaction.execute_for("count_settled", final)
        rows: list[Row] = []
        for each in seasons:
            name = None if each.deleted else each.season_id
            stage = each.state, int(each.is_settled)
            rows.append((each.uid, name, self.version, *stage, to_json(each)))
        await self.transaction.execute_for("store_seasons", rows)

    async def draw_uids(self, count: int) -> list[int]:
        """Short, because one begins every row. The check makes them unique."""
        uids: set[int] = set()
        while len(uids) < count:
            uids |= {secrets.randbits(47) + 1 for _ in range(count - len(uids))}
            taken = await self.transaction.fetch_columns("uids_in_use", sorted(uids))
            uids -= {uid for (uid,) in taken}
        return sorted(uids)

    async def add_heads(self, databases: Sequence[Database], seasons: Sequence[Season]) -> None:
        """Those in other databases than the first commit before this change does."""
        rows = defaultdict[Database, list[Row]](list)
        for season in seasons:
            window, journal_uid = astuple(season.window), journal_of(season).uid
            for partition in range(len(season.databases)):
                row = season.uid, partition, *window, journal_uid
                rows[database_of(databases, season, partition)].append(row)
        await self.transaction.execute_for("insert_heads", rows.pop(databases[0], []))
        for database, own in rows.items():
            async with database.write() as transaction:
                await transaction.execute_for("insert_heads", own)

    async def series_owning(self, name: str) -> Series | None:
        """The one that has this id, or whose seasons may."""
        parts = name.split(".")
        ids = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
        found = from_rows(Series, await self.transaction.fetch_columns("series_by_ids", ids))
        return next((series for series in found if series.owns(name)), None)


@asynccontextmanager
async def change_catalog(home: Database, term: int = 0) -> AsyncIterator[CatalogChange]:
    """Given a term, only the leader of that term or a later one gets in."""
    async with home.write_as_leader(term) if term else home.write() as transaction:
        [(now, version)] = await transaction.fetch("lock_catalog")
        yield CatalogChange(transaction, now, version)
