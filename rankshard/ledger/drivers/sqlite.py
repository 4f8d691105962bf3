"""The ledger of one machine: a SQLite file, with one writer and a few readers."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.drivers.sqlite_connection import Connection


class SqliteDatabase(Database):
    dialect = "sqlite"
    lanes = 1

    def __init__(self, path: Path, connect: Callable[..., Connection] = Connection) -> None:
        super().__init__()
        self._connect = partial(connect, path)
        self._connections = [self._connect(cache_megabytes=256)]
        self._connections += [self._connect() for _ in range(tuning.READERS)]
        self._writer: asyncio.LifoQueue[Connection] = asyncio.LifoQueue()
        self._readers: asyncio.LifoQueue[Connection] = asyncio.LifoQueue()
        for number, connection in enumerate(self._connections):
            (self._readers if number else self._writer).put_nowait(connection)

    @asynccontextmanager
    async def write_in_any_format(self) -> AsyncIterator[Transaction]:
        writer = await self._writer.get()
        try:
            async with writer.transaction(is_write=True):
                await Failpoint.SQLITE_LOCKED.reach()
                yield writer
        finally:
            self._writer.put_nowait(writer)

    @asynccontextmanager
    async def write_schema(self) -> AsyncIterator[Transaction]:
        # The sort for a new index, or the journal of a dropped table, may not fit in memory.
        own = self._connect(temp_store="FILE")
        try:
            async with own.transaction(is_write=True):
                yield own
        finally:
            await own.close()

    @asynccontextmanager
    async def read(self, *, is_long: bool = False) -> AsyncIterator[Transaction]:
        reader = self._connect() if is_long else await self._readers.get()
        try:
            async with reader.transaction(is_write=False):
                yield reader
        finally:
            if is_long:
                reader.close()
            else:
                self._readers.put_nowait(reader)

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._connections))
