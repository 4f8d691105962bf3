"""Writes straight into a SQLite ledger, to load and feed a board faster than events could."""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec import json

from bench.population import Population
from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import Ledger, open_ledger
from rankshard.ledger.partition import Commit, lock_heads
from rankshard.model.season import PlayWindow, Rules, Season, era_of
from rankshard_gateway import tokens

SEASON = "bench"
_ROWS = 500_000
_INSERT = """
    INSERT INTO players (season_uid, player_id, score, reached_at, view, banned, completed_at,
        event_id, fence)
    SELECT ?1, CAST(substr(?2, 1 + key * ?3, ?3) AS TEXT), value, 0, 0, 0, 0, '', 0
    FROM json_each(?4)"""


def fill_ledger(data: Path, population: Population) -> Season:
    """The players' rows and their head, without their events."""

    async def create() -> Season:
        ledger = await open_ledger(str(data), [])
        try:
            return await ledger.seasons.create(SEASON, Rules(), PlayWindow(), 1)
        finally:
            await ledger.close()

    season, checksum = asyncio.run(create()), 0
    with closing(sqlite3.connect(data / "ledger.db")) as file:
        file.execute("PRAGMA synchronous = OFF")
        for start in range(0, population.size, _ROWS):
            players = np.arange(start, min(start + _ROWS, population.size))
            scores = json.encode(population.scores[players].tolist()).decode()
            ids = population.ids[players]
            with file:
                file.execute(_INSERT, (season.uid, ids.tobytes(), ids.itemsize, scores))
            checksum += entry_checksum(Delta.adding(population.entries(players)))
        with file:
            totals = population.size, checksum % CHECKSUM_MODULUS
            file.execute("UPDATE heads SET count = ?, checksum = ?", totals)
    return season


class Feeder:
    """Appends to the outbox and moves the head. The players table is left behind."""

    def __init__(self, ledger: Ledger, season: Season, population: Population) -> None:
        self._database = ledger.databases[0]
        self._season = season
        self._population = population
        self._turn = asyncio.Lock()

    async def change(self, count: int) -> str:
        """Gives random players new scores. Returns a write token."""
        async with self._turn:
            # Off the loop, which also times the reads.
            return await self._append(await asyncio.to_thread(self._new_scores, count))

    async def join(self, count: int) -> str:
        """Puts the next players on the board, with the scores that the population has for them."""
        population = self._population
        async with self._turn:
            players = np.arange(population.size, population.size + count)
            population.size += count
            return await self._append(Delta.adding(population.entries(players)))

    async def _append(self, delta: Delta) -> str:
        async with self._database.write() as transaction:
            [head] = await lock_heads(transaction, [(self._season.uid, 0)])
            commit = Commit()
            commit.advance(head, delta)
            await commit.store(transaction)
        return tokens.encode(
            tokens.WriteToken(self._season.uid, {0: head.position}, 0, {0: era_of(head.nonce)})
        )

    def _new_scores(self, count: int) -> Delta:
        population = self._population
        players = population.random.choice(population.size, count, replace=False, shuffle=False)
        removed = Delta.adding(population.entries(players))
        population.scores[players] = population.draw_scores(count)
        return Delta.join([-removed, Delta.adding(population.entries(players))])
