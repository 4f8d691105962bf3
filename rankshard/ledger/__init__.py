"""The ledger, which is the only truth: seasons, events, standings, the outbox, revisions and keys.

It is written once, over a thin driver for SQLite and one for PostgreSQL.
"""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from rankshard.errors import LedgerUnavailable
from rankshard.ledger.catalog.api_keys import ApiKeys
from rankshard.ledger.catalog.seasons import Seasons
from rankshard.ledger.drivers import schema
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.drivers.postgres import PostgresDatabase
from rankshard.ledger.drivers.sqlite import SqliteDatabase
from rankshard.ledger.erasure.erasures import Erasures
from rankshard.ledger.lineage import Lineage
from rankshard.ledger.outbox import Outbox
from rankshard.ledger.revisions import Revisions
from rankshard.ledger.scans import Scans
from rankshard.ledger.writes import Writes
from rankshard.settings import LedgerUserSettings

_log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, databases: Sequence[Database]) -> None:
        self.databases = databases
        self.api_keys = ApiKeys(databases[0])
        self.seasons = Seasons(databases)
        self.writes = Writes(databases)
        self.outbox = Outbox(databases)
        self.lineage = Lineage(databases)
        self.scans = Scans(databases)
        self.revisions = Revisions(databases)
        self.erasures = Erasures(databases)

    async def close(self) -> None:
        for database in self.databases:
            await database.close()


async def open_ledger(data: str, dsns: Sequence[str]) -> Ledger:
    """The PostgreSQL databases if any are given, else a SQLite file in the folder `data`."""
    databases: list[Database] = [PostgresDatabase(dsn, number) for number, dsn in enumerate(dsns)]
    ledger = Ledger(databases or [SqliteDatabase(Path(data) / "ledger.db")])
    try:
        await schema.prepare(ledger.databases)
    except BaseException:
        await ledger.close()
        raise
    return ledger


async def wait_for_ledger(settings: LedgerUserSettings, stopping: asyncio.Event) -> Ledger | None:
    """For a server, which may start before its database. None if it is stopped first."""
    while not stopping.is_set():
        try:
            return await open_ledger(settings.data, settings.ledger.split())
        except LedgerUnavailable as error:
            _log.warning("waiting for the ledger: %s", error)
            await asyncio.sleep(1.0)
    return None
