"""One PostgreSQL database of a cluster's ledger."""

import asyncio
import binascii
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from typing import Any

import asyncpg
import numpy as np

from rankshard.columns import tail
from rankshard.errors import InvalidArgument, LedgerUnavailable, RankshardError
from rankshard.kernels.texts import split_lines
from rankshard.ledger.database import SCAN_ROWS, Database, Players, Row, Transaction
from rankshard.ledger.statements import statements
from rankshard.season import Season

CONNECT_SECONDS = 3.0
STATEMENT_SECONDS = 10.0
CONNECTIONS = 10
# From this many rows, COPY is quicker than INSERT.
COPY_ROWS = 200
_LINE_HEAD = np.dtype([("view", ">u2"), ("score", ">i8"), ("time", ">i8")])
_SCAN_BYTES = 50 * SCAN_ROWS
_SETTINGS = {
    "application_name": "rankshard",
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
_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_BEGIN_LONG_READ = (
    f"{_BEGIN_READ}; SET LOCAL idle_in_transaction_session_timeout = '10min';"
    " SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on"
)
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


class PostgresDatabase(Database):
    dialect = "postgres"
    lanes = 4

    def __init__(self, dsn: str, number: int) -> None:
        self._dsn = dsn
        # Never the DSN, which may hold a password.
        self._name = f"ledger database {number + 1}"
        self._idle: list[asyncpg.Connection[Any]] = []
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
                    yield _Transaction(connection)
                except RankshardError:
                    await connection.execute("ROLLBACK")
                    raise
                await connection.execute("COMMIT")
            except BaseException as error:
                # Closing rolls back too, and needs no answer from a server that may be frozen.
                if connection and not isinstance(error, RankshardError):
                    connection.terminate()
                if isinstance(error, _FAILURES):
                    await self.close()
                    cause = str(error) or "it did not answer in time"
                    raise LedgerUnavailable(f"{self._name} failed: {cause}") from error
                raise
            finally:
                if connection and not connection.is_closed():
                    self._idle.append(connection)

    async def _connection(self) -> "asyncpg.Connection[Any]":
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        try:
            connection = await asyncpg.connect(
                self._dsn,
                timeout=CONNECT_SECONDS,
                command_timeout=STATEMENT_SECONDS,
                server_settings=_SETTINGS,
            )
        except ValueError:
            raise InvalidArgument(f"{self._name} is not a valid postgresql:// URL") from None
        # An acknowledged score must be on disk, even if the server's default is weaker.
        await connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        return connection


class _Transaction(Transaction):
    def __init__(self, connection: "asyncpg.Connection[Any]") -> None:
        self._connection = connection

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

        copying = asyncio.create_task(copy())
        try:
            lines = bytearray()
            while data := await asyncio.wait_for(received.get(), 60 * STATEMENT_SECONDS):
                lines += data
                if len(lines) >= _SCAN_BYTES:
                    whole, _, lines = lines.rpartition(b"\n")
                    yield await asyncio.to_thread(_players, whole)
            await copying
            if lines:
                yield await asyncio.to_thread(_players, lines.removesuffix(b"\n"))
        finally:
            copying.cancel()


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
