"""One PostgreSQL database of a cluster's ledger."""

import asyncio
import binascii
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache

import numpy as np

from rankshard.errors import RankshardError
from rankshard.kernels.texts import split_lines
from rankshard.keys.columns import tail
from rankshard.ledger import tuning
from rankshard.ledger.drivers import postgres_connections
from rankshard.ledger.drivers.database import Database, Players, Row, Transaction
from rankshard.ledger.drivers.statements import statements
from rankshard.model.season import Season

_LINE_HEAD = np.dtype([("view", ">u2"), ("score", ">i8"), ("time", ">i8")])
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
        self._primary = postgres_connections.Primary(dsn, number)
        # By whether they are for long reads, which must not keep the others waiting.
        self._pools: dict[bool, postgres_connections.Pool] = {}

    def write(self) -> AbstractAsyncContextManager[Transaction]:
        return self._transaction("BEGIN ISOLATION LEVEL READ COMMITTED", False)

    def read(self, *, is_long: bool = False) -> AbstractAsyncContextManager[Transaction]:
        return self._transaction(_BEGIN_LONG_READ if is_long else _BEGIN_READ, is_long)

    async def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].terminate()

    @asynccontextmanager
    async def _transaction(self, begin: str, is_long: bool) -> AsyncIterator[Transaction]:
        if is_long not in self._pools:
            self._pools[is_long] = await self._primary.pool(_SET)
        async with self._primary.borrowed(self._pools[is_long]) as connection:
            try:
                await connection.execute(begin, timeout=tuning.BEGIN_SECONDS)
                try:
                    yield _Transaction(connection, self)
                except RankshardError:
                    await _roll_back(connection)
                    raise
                await self._primary.commit(connection)
            except RankshardError:
                raise
            except BaseException as error:
                is_link_gone = connection.is_closed() or postgres_connections.is_server_gone(error)
                # Closing rolls back too, and needs no answer from a server that may be frozen.
                connection.terminate()
                if not isinstance(error, postgres_connections.ERRORS):
                    raise
                for pool in list(self._pools.values()) if is_link_gone else ():
                    await pool.expire_connections()
                raise self._primary.translate(error, is_link_gone) from None


class _Transaction(Transaction):
    def __init__(self, connection: postgres_connections.Connection, database: Database) -> None:
        self._connection = connection
        self._database = database

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        return await self._connection.fetch(_text(name), *values)

    async def execute(self, name: str, *values: object) -> int:
        return int((await self._connection.execute(_text(name), *values)).rpartition(" ")[2])

    async def fetch_for(self, name: str, batch: Sequence[Row]) -> Sequence[Row]:
        return await self.fetch(name, *zip(*batch, strict=True)) if batch else []

    async def execute_for(self, name: str, batch: Sequence[Row]) -> None:
        if name == "insert_events" and len(batch) >= tuning.COPY_ROWS:
            columns = [column for column, _ in statements("postgres")[name].columns]
            await self._connection.copy_records_to_table("events", records=batch, columns=columns)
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
                if len(lines) >= tuning.SCAN_BYTES:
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
                async with asyncio.timeout(tuning.SCAN_SILENCE_SECONDS):
                    return await received.get()
            except TimeoutError:
                if not is_at_work:
                    raise
            is_at_work = bool(await self._database.fetch("is_at_work", backend))


async def _roll_back(connection: postgres_connections.Connection) -> None:
    try:
        await connection.execute("ROLLBACK")
    except postgres_connections.ERRORS:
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
