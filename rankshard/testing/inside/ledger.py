"""The SQLite ledger on the test's clock, and with no thread."""

import sqlite3
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.drivers.sqlite_connection import Connection, Result
from rankshard.testing.clock import Clock
from rankshard.testing.inside.loop import done_at_once


class DirectConnection(Connection):
    def __init__(self, clock: Clock, path: Path, **options: Any) -> None:
        super().__init__(path, **options)
        self._clock = clock

    def _submit(self, work: Callable[[], Result]) -> Future[Result]:
        return done_at_once(work)

    def _open(self) -> sqlite3.Connection:
        db = super()._open()
        # Nothing is kept, so nothing waits for the disk.
        db.execute("PRAGMA synchronous = OFF")
        db.create_function("now_us", 0, self._clock.microseconds)
        return db


class StillLedger(Ledger):
    def __init__(self, database: Database, clock: Clock) -> None:
        super().__init__([database])
        self._clock = clock

    def new_catalog(self) -> Catalog:
        return _StillCatalog(self.databases[0], self._clock)


class _StillCatalog(Catalog):
    """It does not carry the ledger's time forward, since that does not move by itself."""

    def __init__(self, home: Database, clock: Clock) -> None:
        super().__init__(home)
        self._clock = clock

    def now(self) -> int:
        return self._clock.microseconds()
