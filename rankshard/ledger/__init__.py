"""The ledger, which is the only truth: the catalog, events, standings, the outbox and revisions.

It is written once, over a thin driver for SQLite and one for PostgreSQL.
"""

import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path

from rankshard.errors import LedgerUnavailable
from rankshard.ledger.catalog.api_keys import ApiKeys
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.catalog.seasons import Seasons
from rankshard.ledger.catalog.series import SeriesCatalog
from rankshard.ledger.drivers import schema
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.drivers.postgres import PostgresDatabase
from rankshard.ledger.drivers.sqlite import SqliteDatabase
from rankshard.ledger.erasure.bans import Bans
from rankshard.ledger.erasure.erasing import Erasing
from rankshard.ledger.erasure.requests import PlayerRequests
from rankshard.ledger.history import History
from rankshard.ledger.lineage import Lineage
from rankshard.ledger.outbox import Outbox
from rankshard.ledger.players.exclusions import spread_exclusions
from rankshard.ledger.removal import Removal
from rankshard.ledger.revisions.amending import Amendments
from rankshard.ledger.revisions.closing import Closing
from rankshard.ledger.revisions.stored import Revisions
from rankshard.ledger.scans import Scans
from rankshard.ledger.upgrade.steps import upgrade
from rankshard.ledger.writes.lanes import Writes
from rankshard.runtime.tasks import Report, until_stopped
from rankshard.settings import LEDGER_FILE, LedgerUserSettings

_log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, databases: Sequence[Database]) -> None:
        self.databases = databases
        self.api_keys = ApiKeys(databases[0])
        self.seasons = Seasons(databases)
        self.series = SeriesCatalog(databases)
        self.writes = Writes(databases)
        self.outbox = Outbox(databases)
        self.lineage = Lineage(databases)
        self.scans = Scans(databases)
        self.revisions = Revisions(databases)
        self.closing = Closing(databases)
        self.amendments = Amendments(databases)
        self.history = History(databases)
        self.requests = PlayerRequests(databases[0])
        self.erasing = Erasing(databases)
        self.bans = Bans(databases, self.writes)
        self.removal = Removal(databases)

    def new_catalog(self) -> Catalog:
        return Catalog(self.databases[0])

    async def prepare(self, report: Report = _log.info) -> None:
        """Returns once every database has this release's format. `report` is told of an upgrade."""
        await schema.prepare(self.databases)
        await upgrade(self.databases, report)
        await spread_exclusions(self.databases)

    async def close(self) -> None:
        for database in self.databases:
            await database.close()


async def open_ledger(data: str, dsns: Sequence[str], report: Report = _log.info) -> Ledger:
    """The PostgreSQL databases if any are given, else a SQLite file in the folder `data`."""
    databases: list[Database] = [PostgresDatabase(dsn, number) for number, dsn in enumerate(dsns)]
    ledger = Ledger(databases or [SqliteDatabase(Path(data) / LEDGER_FILE)])
    try:
        await ledger.prepare(report)
    except BaseException:
        await ledger.close()
        raise
    return ledger


async def wait_for_ledger(settings: LedgerUserSettings, stopping: asyncio.Event) -> Ledger | None:
    """For a server, which may start before its database. None if it is stopped first."""
    opened: list[Ledger] = []

    async def open_it() -> None:
        opened.append(await open_ledger(settings.data, settings.ledger.split()))

    while not opened and not stopping.is_set():
        try:
            # An upgrade may take hours, and goes on from where it is stopped.
            await until_stopped(stopping, open_it())
        except LedgerUnavailable as error:
            _log.warning("waiting for the ledger: %s", error)
            await asyncio.sleep(1.0)
    return opened[0] if opened else None
