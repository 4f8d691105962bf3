"""Transactions on a SQLite file that several processes share, run off the event loop."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from rankshard.control import tuning
from rankshard.errors import ControlUnavailable
from rankshard.runtime import sqlite_files

Result = TypeVar("Result")
Work = Callable[[sqlite3.Connection], Result]

# A power cut may undo the last writes, which the ledger makes good.
_PRAGMAS = "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
_CONTENDED = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)


class SqliteFile:
    def __init__(self, path: Path, schema: str) -> None:
        self._path = path
        self._schema = schema
        self._thread = ThreadPoolExecutor(1, "control-store")
        self._connection: sqlite3.Connection | None = None
        self._closed = False

    async def read(self, work: Work[Result]) -> Result:
        return await self._run(work, is_write=False)

    async def write(self, work: Work[Result]) -> Result:
        return await self._run(work, is_write=True)

    async def close(self) -> None:
        if not self._closed:
            self._closed = True
            disconnected = asyncio.get_running_loop().run_in_executor(
                self._thread, self._disconnect
            )
            self._thread.shutdown(wait=False)
            await disconnected

    async def _run(self, work: Work[Result], *, is_write: bool) -> Result:
        # SQLite's own wait for the lock would hold up reads on the one thread, and it backs off
        # so far that a renewal would seldom find the gap between two batches of a publish.
        deadline, loop = time.monotonic() + tuning.LOCK_WAIT_SECONDS, asyncio.get_running_loop()
        while not self._closed:
            try:
                return await loop.run_in_executor(self._thread, self._transact, work, is_write)
            except (sqlite3.Error, OSError) as error:
                primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if primary_code not in _CONTENDED or time.monotonic() > deadline:
                    raise ControlUnavailable(f"{self._path}: {error}") from error
            await asyncio.sleep(tuning.LOCK_RETRY_SECONDS)
        raise ControlUnavailable("the control store is closed")

    def _transact(self, work: Work[Result], is_write: bool) -> Result:
        if not self._connection:
            self._connection = sqlite_files.connect(
                self._path, tuning.LOG_BYTES, _PRAGMAS + self._schema
            )
        with self._connection as connection:
            if is_write:
                sqlite_files.begin_write(connection, self._path, tuning.LOG_BYTES)
            else:
                connection.execute("BEGIN")
            return work(connection)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
