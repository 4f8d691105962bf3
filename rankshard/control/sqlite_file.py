"""Transactions on a SQLite file that several processes share, run off the event loop."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from rankshard.errors import ControlUnavailable

Result = TypeVar("Result")
Work = Callable[[sqlite3.Connection], Result]

LOCK_WAIT_SECONDS = 4.0
LOCK_RETRY_SECONDS = 0.002
_CONTENDED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


class SqliteFile:
    def __init__(self, path: Path, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, "control-store")
        self._connection: sqlite3.Connection | None = None
        self._closed = False

    async def read(self, work: Work[Result]) -> Result:
        return await self._run("BEGIN", work)

    async def write(self, work: Work[Result]) -> Result:
        return await self._run("BEGIN IMMEDIATE", work)

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            disconnected = self._thread.submit(self._disconnect)
            self._thread.shutdown(wait=False)
            await asyncio.wrap_future(disconnected)

    async def _run(self, begin: str, work: Work[Result]) -> Result:
        # SQLite's own wait for the lock would hold up reads on the one thread, and it backs off
        # so far that a renewal would seldom find the gap between two batches of a publish.
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while not self._closed:
            try:
                return await asyncio.wrap_future(self._thread.submit(self._transact, begin, work))
            except (sqlite3.Error, OSError) as error:
                primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if primary_code not in _CONTENDED or time.monotonic() > deadline:
                    raise ControlUnavailable(f"{self._path}: {error}") from error
            await asyncio.sleep(LOCK_RETRY_SECONDS)
        raise ControlUnavailable("the control store is closed")

    def _transact(self, begin: str, work: Work[Result]) -> Result:
        self._connection = self._connection or self._connect()
        with self._connection as connection:
            connection.execute(begin)
            return work(connection)

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(self._path, timeout=0, isolation_level=None)
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            # A power cut may undo the last writes, which the ledger makes good.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA foreign_keys = ON")
            connection.executescript(self._schema)
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
