"""Reads the ledger's own tables, past the product and past the proxies."""

import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import asyncpg
from msgspec import json

from chaos.checker.history import Record, Row
from chaos.witness.ledger import LedgerWitness
from rankshard.ledger.formats.rows import keys_of_partitions

SCRIPT = Path(__file__).with_suffix(".sql")
_SECONDS = 10.0


class LedgerDown(Exception):
    pass


class Tap:
    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._witness = LedgerWitness()
        self._idle: list[asyncpg.Connection[Any]] = []
        # Deleted only at the next read, so that a crash in between loses nothing.
        self._taken: list[int] = []

    async def fetch(self, statement: str, *values: object) -> list[Any]:
        connection = self._idle.pop() if self._idle else None
        try:
            connection = connection or await asyncpg.connect(self._dsn, timeout=_SECONDS)
            rows = await connection.fetch(statement, *values, timeout=_SECONDS)
        except BaseException as error:
            if connection:
                connection.terminate()
            self.close()
            if isinstance(error, asyncpg.PostgresError | asyncpg.InterfaceError | OSError):
                raise LedgerDown(str(error)) from error
            raise
        self._idle.append(connection)
        return rows

    def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    def move_to(self, dsn: str) -> None:
        self.close()
        self._dsn = dsn

    async def season_uid(self, season_id: str) -> int:
        [row] = await self.fetch("SELECT season_uid FROM seasons WHERE season_id = $1", season_id)
        return int(row[0])

    async def series_uid(self, series_id: str) -> int:
        [row] = await self.fetch("SELECT series_uid FROM series WHERE series_id = $1", series_id)
        return int(row[0])

    async def commits(self) -> list[Record]:
        """Those that are new since the last call, in each partition's order."""
        await self.fetch("DELETE FROM chaos_log WHERE id = ANY($1)", self._taken)
        log = await self.fetch("SELECT id, transaction, source, record FROM chaos_log ORDER BY id")
        self._taken = [row[0] for row in log]
        transactions = defaultdict(list)
        for _, transaction, table, text in log:
            transactions[transaction].append((table, json.decode(text)))
        now, records = time.time(), self._witness.records
        return [one for written in transactions.values() for one in records(now, written)]

    async def players(self, season_uid: int, series_uid: int = 0) -> list[Row]:
        query = "SELECT player_id, standing FROM players WHERE partition_key BETWEEN $1 AND $2"
        tables = [
            await self.fetch(query, *keys_of_partitions(uid)) for uid in (season_uid, series_uid)
        ]
        return self._witness.rows(season_uid, *tables)

    async def count_events(self, season_uid: int) -> int:
        query = "SELECT sum(scores + actions) FROM blocks WHERE partition_key BETWEEN $1 AND $2"
        [row] = await self.fetch(query, *keys_of_partitions(season_uid))
        return int(row[0] or 0)

    async def slow_commits(self, seconds: float) -> bool:
        return bool(await self.fetch("UPDATE chaos_commit SET seconds = $1 RETURNING 1", seconds))

    async def is_committing(self) -> bool:
        return bool(
            await self.fetch(
                "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query ~* 'commit'"
            )
        )
