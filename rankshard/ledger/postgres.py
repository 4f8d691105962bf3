"""One PostgreSQL database of a cluster's ledger."""

import asyncio
import binascii
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache

import numpy as np

from rankshard.columns import tail
from rankshard.errors import RankshardError
from rankshard.kernels.texts import split_lines
from rankshard.ledger.database import SCAN_ROWS, Database, Players, Row, Transaction
from rankshard.ledger.postgres_connections import ERRORS, Connection, Primary, is_server_gone
from rankshard.ledger.statements import statements
from rankshard.season import Season

STATEMENT_SECONDS = 10.0
# A scan may rightly be silent for long, so after this the server is asked what it is doing.
SCAN_SILENCE_SECONDS = 5.0
CONNECTIONS = 10
# From this many rows, COPY is quicker than INSERT.
COPY_ROWS = 200
_LINE_HEAD = np.dtype([("view", ">u2"), ("score", ">i8"), ("time", ">i8")])
_SCAN_BYTES = 50 * SCAN_ROWS
_SETTINGS = {
    # A gateway that freezes while it holds a head must not stop the partition for long.
    "idle_in_transaction_session_timeout": "5s",
    "lock_timeout": "8s",
    "jit": "off",
    # A plan is cached while a table is still empty, and must stay good once it is not.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
}
_SET = "".join(f"SET {name} = '{value}';" for name, value in _SETTINGS.items())
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_LONG_READ = (
    f"{_BEGIN_READ}; SET LOCAL idle_in_transaction_session_timeout = '10min';"
    " SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on"
)


class PostgresDatabase(Database):
    dialect = "postgres"
    lanes = 4

    def __init__(self, dsn: str, number: int) -> None:
        self._primary = Primary(dsn, number)
        self._idle: list[Connection] = []
        self._room = asyncio.Semaphore(CONNECTIONS)
        self._room_for_long = asyncio.Semaphore(CONNECTIONS)

    def write(self) -> AbstractAsyncContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", self._room)

    def read(self, *, is_long: bool = False) -> AbstractAsyncContextManager[Transaction]:
        if is_long:
            return self._transaction(_BEGIN_LONG_READ, self._room_for_long)
        return self._transaction(_BEGIN_READ, self._room)

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    @asynccontextmanager
    async def _transaction(self, begin: str, room: asyncio.Semaphore) -> AsyncIterator[Transaction]:
        async with room:
            connection = None
            try:
                connection = await self._connection()
                await connection.execute(begin)
                try:
                    yield _Transaction(connection, self)
                except RankshardError:
                    await _roll_back(connection)
                    raise
                await self._primary.commit(connection)
            except BaseException as error:
                was_closed = bool(connection and connection.is_closed())
                # Closing rolls back too, and needs no answer from a server that may be frozen.
                if connection and not isinstance(error, RankshardError):
                    connection.terminate()
                if not isinstance(error, ERRORS):
                    raise
                if is_link_gone := was_closed or is_server_gone(error):
                    await self.close()
                raise self._primary.translate(error, is_link_gone) from None
            finally:
                if connection and not connection.is_closed():
                    self._idle.append(connection)

    async def _connection(self) -> Connection:
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        return await self._primary.connect(_SET, STATEMENT_SECONDS)


class _Transaction(Transaction):
    def __init__(self, connection: Connection, database: Database) -> None:
        self._connection = connection
        self._database = database

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        return await self._connection.fetch(_text(name), *values)

    async def execute(self, name: str, *values: object) -> int:
        return int((await self._connection.execute(_text(name), *values)).rpartition(" ")[2])

    async def fetch_for(self, name: str, batch: Sequence[Row]) -> Sequence[Row]:
        return await self.fetch(name, *zip(*batch, strict=True)) if batch else []

    async def execute_for(self, name: str, batch: Sequence[Row]) -> None:
        if name == "insert_events" and len(batch) >= COPY_ROWS:
            await self._connection.copy_records_to_table("events", records=batch)
        else:
            await self.fetch_for(name, batch)

    async def run_script(self, script: str) -> None:
        await self._connection.execute(script)

    async def ranked_players(self, season: Season) -> AsyncGenerator[Players]:
        received: asyncio.Queue[bytes] = asyncio.Queue(4)

        async def copy() -> None:
            try:
                text = _text("ranked_players")
                await self._connection.copy_from_query(
                    text, season.uid, output=received.put, timeout=86_400
                )
            finally:
                if not copying.cancelling():
                    await received.put(b"")

        [(backend,)] = await self.fetch("backend")
        copying = asyncio.create_task(copy())
        try:
            lines = bytearray()
            while data := await self._receive(received, backend):
                lines += data
                if len(lines) >= _SCAN_BYTES:
                    whole, _, lines = lines.rpartition(b"\n")
                    yield await asyncio.to_thread(_players, whole)
            await copying
            if lines:
                yield await asyncio.to_thread(_players, lines.removesuffix(b"\n"))
        finally:
            copying.cancel()

    async def _receive(self, received: asyncio.Queue[bytes], backend: int) -> bytes:
        """Gives up if nothing comes though the server has nothing left to do but send."""
        is_at_work = True
        while True:
            try:
                async with asyncio.timeout(SCAN_SILENCE_SECONDS):
                    return await received.get()
            except TimeoutError:
                if not is_at_work:
                    raise
            is_at_work = bool(await self._database.fetch("is_at_work", backend))


async def _roll_back(connection: Connection) -> None:
    try:
        await connection.execute("ROLLBACK")
    except ERRORS:
        connection.terminate()


def _players(lines: bytearray) -> Players:
    # Ids hold no control character, so the backslash is all that COPY escapes.
    rows = split_lines(bytes(lines).replace(b"\\\\", b"\\"))
    digits = 2 * _LINE_HEAD.itemsize
    head = np.frombuffer(binascii.unhexlify(rows.astype(f"S{digits}").tobytes()), _LINE_HEAD)
    return Players(tail(rows, digits), head["view"], head["score"], head["time"])


@cache
def _text(name: str) -> str:
    statement = statements("postgres")[name]
    if not statement.columns:
        return statement.text
    arrays = [f"${number}::{kind}[]" for number, (_, kind) in enumerate(statement.columns, 1)]
    return statement.with_batch(f"SELECT * FROM unnest({', '.join(arrays)})")
