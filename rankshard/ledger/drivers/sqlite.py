"""The ledger of one machine: a SQLite file, with a thread for each connection."""

import asyncio
import logging
import re
import sqlite3
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from msgspec import json

from rankshard.errors import LedgerUnavailable, RankshardError
from rankshard.failpoints import Failpoint
from rankshard.kernels.texts import split_integers, split_lines
from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Database, Players, Row, Transaction
from rankshard.ledger.drivers.statements import statements
from rankshard.model.season import Season
from rankshard.runtime import sqlite_files

Result = TypeVar("Result")

# A batch is cut into these sizes, so that few distinct statements are compiled.
_CHUNK_ROWS = (256, 64, 16, 4, 1)
# Each row that Python fetches gives up the interpreter lock, and may wait to get it back. These
# statements return their rows, of this many columns, as one JSON value.
_JSON_COLUMNS = {"find_standings": 11, "find_events": 20}
_PRAGMAS = "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST;"
# The codes that blame the statement, and not the file or the machine.
_FAULTS = (
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_MISMATCH,
    sqlite3.SQLITE_MISUSE,
    sqlite3.SQLITE_RANGE,
    sqlite3.SQLITE_TOOBIG,
)

_log = logging.getLogger(__name__)


class SqliteDatabase(Database):
    dialect = "sqlite"
    lanes = 1

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connections = [Connection(path, cache_megabytes=256)]
        self._connections += [Connection(path) for _ in range(tuning.READERS)]
        self._writer: asyncio.LifoQueue[Connection] = asyncio.LifoQueue()
        self._readers: asyncio.LifoQueue[Connection] = asyncio.LifoQueue()
        for number, connection in enumerate(self._connections):
            (self._readers if number else self._writer).put_nowait(connection)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Transaction]:
        writer = await self._writer.get()
        try:
            async with writer.transaction(is_write=True):
                await Failpoint.SQLITE_LOCKED.reach()
                yield writer
        finally:
            self._writer.put_nowait(writer)

    @asynccontextmanager
    async def read(self, *, is_long: bool = False) -> AsyncIterator[Transaction]:
        reader = Connection(self._path) if is_long else await self._readers.get()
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


class Connection(Transaction):
    def __init__(self, path: Path, cache_megabytes: int = 8) -> None:
        self._path = path
        self._cache_megabytes = cache_megabytes
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._db: sqlite3.Connection | None = None

    @asynccontextmanager
    async def transaction(self, *, is_write: bool) -> AsyncIterator[None]:
        def begin() -> sqlite3.Cursor:
            db = self.connected()
            if is_write:
                return sqlite_files.begin_write(db, self._path, tuning.LOG_BYTES)
            return db.execute("BEGIN")

        try:
            await self.run(partial(_when_unlocked, begin))
            yield
            await self.run(lambda: self.connected().commit())
        except BaseException:
            # Not awaited, since the caller may be cancelled. The thread keeps the order.
            with suppress(RuntimeError):
                self._thread.submit(lambda: self._db.rollback() if self._db else None)
            raise

    def close(self) -> asyncio.Future[None]:
        closed = self._thread.submit(lambda: self._db.close() if self._db else None)
        self._thread.shutdown(wait=False)
        return asyncio.wrap_future(closed)

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        return await self.run(lambda: self.connected().execute(_text(name), values).fetchall())

    async def execute(self, name: str, *values: object) -> int:
        return await self.run(lambda: self.connected().execute(_text(name), values).rowcount)

    async def fetch_for(self, name: str, batch: Sequence[Row]) -> Sequence[Row]:
        def fetch_all() -> list[Row]:
            rows: list[Row] = []
            for chunk in _chunks(batch):
                values = list(chain.from_iterable(chunk))
                found = self.connected().execute(_text(name, len(chunk)), values).fetchall()
                rows += json.decode(found[0][0]) if name in _JSON_COLUMNS else found
            return rows

        return await self.run(fetch_all) if batch else []

    async def execute_for(self, name: str, batch: Sequence[Row]) -> None:
        await self.fetch_for(name, batch)

    async def run_script(self, script: str) -> None:
        # executescript() would commit first.
        await self.run(lambda: [self.connected().execute(part) for part in script.split(";\n")])

    async def ranked_players(self, season: Season) -> AsyncGenerator[Players]:
        wanted = bool(season.rules.regions), season.rules.first_wins

        def read_after(player_id: str) -> asyncio.Future[Sequence[Row]]:
            return asyncio.ensure_future(
                self.fetch("ranked_players", season.uid, player_id, tuning.SCAN_ROWS, *wanted)
            )

        ahead = read_after("")
        try:
            while (row := (await ahead)[0])[0]:
                ahead = read_after(row[0][row[0].rfind(b"\n") + 1 :].decode())
                yield await asyncio.to_thread(_players, *row)
        finally:
            ahead.cancel()

    async def run(self, work: Callable[[], Result]) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (sqlite3.Error, OSError) as error:
            # Python's own complaints about a statement have no code.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF
            if isinstance(error, OSError) or code not in _FAULTS:
                raise LedgerUnavailable(f"the ledger {self._path.name} failed: {error}") from error
            fault = RankshardError(f"the ledger {self._path.name} refused a statement: {error}")
            _log.error("%s", fault)
            raise fault from error

    def connected(self) -> sqlite3.Connection:
        if self._db is None:
            cache = f"PRAGMA cache_size = -{self._cache_megabytes * 1024};"
            self._db = sqlite_files.connect(self._path, tuning.LOG_BYTES, _PRAGMAS + cache)
            self._db.create_function("now_us", 0, lambda: time.time_ns() // 1000)
        return self._db


def _players(player_ids: bytes, *numbers: bytes) -> Players:
    return Players(split_lines(player_ids), *map(split_integers, numbers))


def _when_unlocked(begin: Callable[[], sqlite3.Cursor]) -> None:
    """SQLite's own wait backs off so far that it seldom finds a gap between another's writes."""
    deadline = time.monotonic() + tuning.LOCK_WAIT_SECONDS
    while True:
        cursor = None
        try:
            cursor = begin()
            # The first read takes the snapshot, and may meet a lock too.
            cursor.execute("PRAGMA schema_version").fetchall()
            return
        except sqlite3.OperationalError as error:
            if cursor:
                cursor.connection.rollback()
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(tuning.LOCK_RETRY_SECONDS)


def _chunks(batch: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start = 0
    for size in _CHUNK_ROWS:
        while len(batch) - start >= size:
            yield batch[start : start + size]
            start += size


@cache
def _text(name: str, batch_rows: int = 0) -> str:
    statement = statements("sqlite")[name]
    if not batch_rows:
        return re.sub(r"\$(\d+)", r"?\1", statement.text)
    row = f"({', '.join('?' * len(statement.columns))})"
    text = statement.with_batch(f"VALUES {', '.join([row] * batch_rows)}")
    if name not in _JSON_COLUMNS:
        return text
    names = ", ".join(f"c{number}" for number in range(_JSON_COLUMNS[name]))
    return (
        f"WITH found ({names}) AS ({text}) SELECT json_group_array(json_array({names})) FROM found"
    )
