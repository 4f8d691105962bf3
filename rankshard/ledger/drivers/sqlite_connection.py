"""A connection to SQLite, with a thread for whatever may take long or wait for the disk.

Brief statements run on the loop. A hop to the thread and back costs several times as much, and
keeps the file's one write lock for a whole turn of a loop that may be busy.
"""

import asyncio
import logging
import re
import sqlite3
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from rankshard.errors import LedgerUnavailable, RankshardError
from rankshard.kernels.records.blobs import to_bytearrays
from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Row, Transaction
from rankshard.ledger.drivers.statements import statements
from rankshard.ledger.formats.rows import PlayerRows, Standings, partition_key, scan_rows
from rankshard.model.season import Season
from rankshard.runtime import sqlite_files
from rankshard.runtime.tasks import clock, offload

Result = TypeVar("Result")

# A batch is cut into these sizes, so that few distinct statements are compiled.
_CHUNK_ROWS = (1024, 256, 64, 16, 4, 1)
# Each reads or writes a row or two by its key, for each row of its batch.
KEYED = frozenset(
    {"read_format", "read_clock", "read_digest_key", "fence", "lock_catalog", "find_exclusions"}
    | {"lock_heads", "lock_free_heads", "store_heads", "seal_locked_heads", "store_eras"}
    | {"watermarks_of_seasons", "insert_outbox", "find_seats", "store_seats"}
    | {"find_players", "store_players", "find_spills", "find_blocks", "insert_blocks"}
    | {"seasons_by_uids", "seasons_by_ids", "store_seasons", "count_settled"}
    | {"skip_catalog_versions", "store_chunks", "count_chunks", "insert_revisions"}
)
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


class Connection(Transaction):
    def __init__(self, path: Path, cache_megabytes: int = 8, temp_store: str = "MEMORY") -> None:
        self._path = path
        self._pragmas = (
            f"PRAGMA cache_size = -{cache_megabytes * 1024}; PRAGMA temp_store = {temp_store};"
            " PRAGMA secure_delete = ON;"
        )
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._db: sqlite3.Connection | None = None
        # What the thread may not have finished, and how long the loop has been kept since.
        self._on_thread: list[Future[Any]] = []
        self._on_loop_seconds = 0.0
        # When its last transaction ended, and how long those since its last early checkpoint took.
        self._ended_at = self._untidy_seconds = 0.0

    @property
    def recent_events(self) -> int:
        # A row of over a quarter of a page would take a second page for itself.
        return -(-tuning.RECENT_EVENTS // 2)

    @asynccontextmanager
    async def transaction(self, *, is_write: bool) -> AsyncIterator[None]:
        def begin() -> sqlite3.Cursor:
            db = self.connected()
            if is_write:
                return sqlite_files.begin_write(db, self._path, log_bytes)
            return db.execute("BEGIN")

        # A full log takes long to checkpoint, and pays only while the writer never rests.
        has_rested = clock() - self._ended_at > tuning.RESTED_SECONDS
        tidies = has_rested and self._untidy_seconds > tuning.UNTIDY_SECONDS
        log_bytes = 0 if tidies else tuning.LOG_BYTES
        try:
            may_checkpoint = is_write and sqlite_files.has_log_over(self._path, log_bytes)
            if may_checkpoint or not await self._begins_at_once(is_write):
                await self.run(partial(_when_unlocked, begin))
            began = clock()
            yield
            await self.run(lambda: self.connected().commit(), is_brief=not is_write)
            self._ended_at = clock()
            self._untidy_seconds = self._ended_at - began + (0 if tidies else self._untidy_seconds)
        except BaseException:
            # Not awaited, since the caller may be cancelled. The thread keeps the order.
            with suppress(RuntimeError):
                self._submit(lambda: self._db.rollback() if self._db else None)
            raise

    async def _begins_at_once(self, is_write: bool) -> bool:
        def begin() -> sqlite3.Cursor:
            return self.connected().execute("BEGIN IMMEDIATE" if is_write else "BEGIN")

        # Or else a loop over brief reads would never let other tasks in.
        await asyncio.sleep(0)
        self._on_loop_seconds = 0.0
        return await self.run(partial(_if_unlocked, begin), is_brief=True)

    def close(self) -> asyncio.Future[None]:
        def disconnect() -> None:
            if self._db:
                self._db.close()
                self._db = None

        closed = self._submit(disconnect)
        self._thread.shutdown(wait=False)
        return asyncio.wrap_future(closed)

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        def fetch_all() -> list[Row]:
            return self.connected().execute(_text(name), values).fetchall()

        return await self.run(fetch_all, is_brief=name in KEYED)

    async def execute(self, name: str, *values: object) -> int:
        def count_changed() -> int:
            return self.connected().execute(_text(name), values).rowcount

        return await self.run(count_changed, is_brief=name in KEYED)

    async def fetch_columns(self, name: str, *columns: Sequence[Any]) -> Sequence[Row]:
        def fetch_all() -> list[Row]:
            rows: list[Row] = []
            for start, size in _chunks(len(columns[0])):
                values: list[object] = [None] * (size * len(columns))
                for number, column in enumerate(columns):
                    values[number :: len(columns)] = column[start : start + size]
                rows += self.connected().execute(_text(name, size), values)
            return rows

        if not columns or not len(columns[0]):
            return []
        return await self.run(fetch_all, is_brief=name in KEYED and _is_small(columns))

    async def store_players(self, rows: PlayerRows) -> None:
        # Python asks each `bytes` how to adapt it, which takes as long as storing it does.
        columns = await offload(len(rows), partial(rows.to_lists, to_bytearrays))
        await self.fetch_columns("store_players", *columns)

    async def run_script(self, script: str) -> None:
        # executescript() would commit first.
        await self.run(lambda: [self.connected().execute(part) for part in script.split(";\n")])

    async def scan_standings(self, season: Season) -> AsyncGenerator[Standings]:
        """In ranges between sampled players. Each is read while the one before is taken apart."""

        def read(key: int, after: str) -> tuple[str | bytes, bytes | None]:
            db, skipped = self.connected(), scan_rows(season) // tuning.SAMPLED_ONE_IN
            [(last,)] = db.execute(_text("sampled_player_after"), (key, after, skipped))
            [(rows,)] = db.execute(_text("standings_between"), (key, after, last))
            return last, rows

        for key in (partition_key(season.uid, each) for each in range(len(season.databases))):
            ahead = asyncio.ensure_future(self.run(partial(read, key, "")))
            try:
                last: str | bytes = ""
                while isinstance(last, str):
                    last, rows = await ahead
                    if isinstance(last, str):
                        ahead = asyncio.ensure_future(self.run(partial(read, key, last)))
                    yield await offload(len(rows or "") // 32, partial(Standings.from_found, rows))
            finally:
                ahead.cancel()

    async def run(self, work: Callable[[], Result], *, is_brief: bool = False) -> Result:
        is_idle = self._db is not None and all(each.done() for each in self._on_thread)
        try:
            if not (is_brief and is_idle and self._on_loop_seconds < tuning.BRIEF_SECONDS):
                return await asyncio.wrap_future(self._submit(work))
            started = time.perf_counter()
            result = work()
            self._on_loop_seconds += time.perf_counter() - started
            return result
        except (sqlite3.Error, OSError) as error:
            # Python's own complaints about a statement have no code.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF
            if isinstance(error, OSError) or code not in _FAULTS:
                raise LedgerUnavailable(f"the ledger {self._path.name} failed: {error}") from error
            fault = RankshardError(f"the ledger {self._path.name} refused a statement: {error}")
            _log.error("%s", fault)
            raise fault from error

    def _submit(self, work: Callable[[], Result]) -> Future[Result]:
        self._on_thread = [each for each in self._on_thread if not each.done()]
        self._on_thread.append(future := self._thread.submit(work))
        self._on_loop_seconds = 0.0
        return future

    def connected(self) -> sqlite3.Connection:
        if self._db is None:
            self._db = self._open()
        return self._db

    def _open(self) -> sqlite3.Connection:
        db = sqlite_files.connect(self._path, tuning.LOG_BYTES, self._pragmas)
        db.create_function("now_us", 0, lambda: time.time_ns() // 1000)
        return db


def _when_unlocked(begin: Callable[[], sqlite3.Cursor]) -> None:
    """SQLite's own wait backs off so far that it seldom finds a gap between another's writes."""
    deadline = time.monotonic() + tuning.LOCK_WAIT_SECONDS
    while not _if_unlocked(begin, may_be_locked=time.monotonic() < deadline):
        time.sleep(tuning.LOCK_RETRY_SECONDS)


def _if_unlocked(begin: Callable[[], sqlite3.Cursor], *, may_be_locked: bool = True) -> bool:
    cursor = None
    try:
        cursor = begin()
        # The first read takes the snapshot, and may meet a lock too.
        cursor.execute("PRAGMA schema_version").fetchall()
    except sqlite3.OperationalError as error:
        if cursor:
            cursor.connection.rollback()
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not may_be_locked:
            raise
        return False
    return True


def _is_small(columns: Sequence[Sequence[Any]]) -> bool:
    blobs = (column for column in columns if isinstance(column[0], bytes | bytearray))
    is_short = len(columns[0]) <= tuning.BRIEF_ROWS
    return is_short and sum(sum(map(len, each)) for each in blobs) <= tuning.BRIEF_BYTES


def _chunks(count: int) -> Iterator[tuple[int, int]]:
    """The start and the size of each."""
    start = 0
    for size in _CHUNK_ROWS:
        while count - start >= size:
            yield start, size
            start += size


@cache
def _text(name: str, batch_rows: int = 0) -> str:
    statement = statements("sqlite")[name]
    if not batch_rows:
        return re.sub(r"\$(\d+)", r"?\1", statement.text)
    row = f"({', '.join('?' * len(statement.columns))})"
    return statement.with_batch(f"VALUES {', '.join([row] * batch_rows)}")
