"""One PostgreSQL database of a cluster's ledger."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import cache
from typing import Any

import numpy as np
from asyncpg import LockNotAvailableError
from msgspec import json

from rankshard.errors import RankshardError
from rankshard.kernels.hashing import hashes
from rankshard.kernels.records.blobs import split_copied
from rankshard.keys.blobs import Blobs
from rankshard.ledger import tuning
from rankshard.ledger.drivers import postgres_connections
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.drivers.statements import statements
from rankshard.ledger.formats.rows import (
    NO_PLACE,
    PlayerRows,
    Standings,
    keys_of_partitions,
)
from rankshard.model.season import Season

_NEW = ["partition_key", "player_id", "standing", "recent", "spilled", "is_sampled"]
_A_DAY_SECONDS = 86_400
_COPY_HEADER_BYTES = 19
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
        super().__init__()
        self._primary = postgres_connections.Primary(dsn, number)
        # By whether they are for long reads, which must not keep the others waiting.
        self._pools: dict[bool, postgres_connections.Pool] = {}

    def write_in_any_format(self) -> AbstractAsyncContextManager[Transaction]:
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
                except LockNotAvailableError:
                    await _roll_back(connection)
                    await connection.execute(_text("end_abandoned"), timeout=tuning.BEGIN_SECONDS)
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

    async def fetch_columns(self, name: str, *columns: Sequence[Any]) -> Sequence[Row]:
        if not columns or not len(columns[0]):
            return []
        kinds = [kind for _, kind in statements("postgres")[name].columns]
        return await self.fetch(name, *map(_array, columns, kinds))

    async def store_players(self, rows: PlayerRows) -> None:
        is_new = rows.places == NO_PLACE
        old, new = rows.take(np.flatnonzero(~is_new)), rows.take(np.flatnonzero(is_new))
        places, spilled = old.places.tolist(), old.spilled.tolist()
        await self.fetch_columns(
            "update_players", places, old.standings.tolist(), old.recents.tolist(), spilled
        )
        if len(new):
            # Not by a random default, with which COPY would insert one row at a time.
            is_sampled = (hashes(new.player_ids) % tuning.SAMPLED_ONE_IN == 0).astype(np.int64)
            records = zip(*new.to_lists(), is_sampled.tolist(), strict=True)
            await self._connection.copy_records_to_table("players", records=records, columns=_NEW)

    async def run_script(self, script: str) -> None:
        unhurried = f"SET LOCAL statement_timeout = 0; SET LOCAL enable_seqscan = on; {script}"
        await self._connection.execute(unhurried, timeout=_A_DAY_SECONDS)

    async def scan_standings(self, season: Season) -> AsyncGenerator[Standings]:
        """In the table's own order, which is quickest."""
        received: asyncio.Queue[bytes] = asyncio.Queue(4)

        async def copy() -> None:
            try:
                await self._connection.copy_from_query(
                    _text("all_standings"),
                    *keys_of_partitions(season.uid),
                    output=received.put,
                    format="binary",
                    timeout=_A_DAY_SECONDS,
                )
            finally:
                if not copying.cancelling():
                    await received.put(b"")

        [(backend,)] = await self.fetch("backend")
        copying = asyncio.create_task(copy())
        try:
            copied, start = bytearray(), _COPY_HEADER_BYTES
            while data := await self._receive(received, backend):
                copied += data
                if len(copied) >= tuning.SCAN_BYTES:
                    standings, end = await asyncio.to_thread(_standings, bytes(copied[start:]))
                    copied, start = copied[start + end :], 0
                    yield standings
            await copying
            yield (await asyncio.to_thread(_standings, bytes(copied[start:])))[0]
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


def _standings(copied: bytes) -> tuple[Standings, int]:
    """Those of the whole rows, and where these end."""
    starts, lengths, end = split_copied(copied, 2)
    return Standings.alternating(Blobs(copied, starts, lengths)), end


def _array(column: Sequence[Any], kind: str) -> object:
    # asyncpg takes several times as long to encode numbers as the server takes to parse them.
    return f"{{{json.encode(column).decode()[1:-1]}}}" if kind == "bigint" else column


@cache
def _text(name: str) -> str:
    statement = statements("postgres")[name]
    if not statement.columns:
        return statement.text
    arrays = [
        f"unnest(${number}{'::text' * (kind == 'bigint')}::{kind}[])"
        for number, (_, kind) in enumerate(statement.columns, 1)
    ]
    return statement.with_batch(f"SELECT {', '.join(arrays)}")
