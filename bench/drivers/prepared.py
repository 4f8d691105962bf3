"""Writes straight into a SQLite ledger, to load and feed a board faster than events could."""

import asyncio
from pathlib import Path

import numpy as np

from bench.population import Population
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import CHECKSUM_MODULUS, Ints
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import Ledger, open_ledger
from rankshard.ledger.formats.entries import ENTRY_BYTES
from rankshard.ledger.formats.rows import NO_PLACE, PlayerRows
from rankshard.ledger.formats.standings import encode_columns
from rankshard.ledger.heads import Advances, Head, lock_heads
from rankshard.model.column_decision import PLAYER, StandingColumns
from rankshard.model.season import PlayWindow, Season, era_of
from rankshard_gateway import tokens

SEASON = "bench"
_ROWS = 500_000


def fill_ledger(data: Path, population: Population) -> Season:
    """The players' rows, as large as an import leaves them, and their head. There are no events."""

    async def fill() -> Season:
        ledger = await open_ledger(str(data), [])
        season = await ledger.seasons.create(SEASON, population.rules, PlayWindow(), 1)
        for start in range(0, population.size, _ROWS):
            players = np.arange(start, min(start + _ROWS, population.size))
            async with ledger.databases[0].write() as transaction:
                [head] = (await lock_heads(transaction, [(season.uid, 0)])).values()
                await transaction.store_players(_rows(head, population, players))
                checksum = head.checksum + entry_checksum(Delta.adding(population.entries(players)))
                head.count, head.checksum = start + len(players), checksum % CHECKSUM_MODULUS
                advances = Advances()
                advances.add(head, NO_DELTA)
                await advances.store(transaction)
        await ledger.close()
        return season

    return asyncio.run(fill())


def _rows(head: Head, population: Population, players: Ints) -> PlayerRows:
    numbers, zeros = np.zeros(len(players), PLAYER), np.zeros(len(players), np.int64)
    numbers["has_score"], numbers["score"] = True, population.scores[players]
    numbers["reached_at"] = head.now
    texts = [np.zeros(len(players), "S1")] * 2
    if population.rules.details:
        details = population.details(players)
        numbers["achieved_at"], texts = details.achieved_at, [details.event_ids, details.metadata]
    for number, column in enumerate(tiebreaks := population.tiebreaks(players)):
        numbers["tiebreaks"][:, number] = column
    standings = encode_columns(StandingColumns(numbers, *texts), zeros + len(tiebreaks))
    recents = Blobs(bytes(ENTRY_BYTES), zeros, zeros + ENTRY_BYTES)
    ids = population.ids[players]
    return PlayerRows(zeros + head.key, ids, standings, recents, zeros, zeros + NO_PLACE)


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
            [head] = (await lock_heads(transaction, [(self._season.uid, 0)])).values()
            advances = Advances()
            advances.add(head, delta)
            await advances.store(transaction)
        return tokens.encode(
            tokens.WriteToken(self._season.uid, {0: head.position}, 0, {0: era_of(head.nonce)})
        )

    def _new_scores(self, count: int) -> Delta:
        population = self._population
        players = population.random.choice(population.size, count, replace=False, shuffle=False)
        removed = Delta.adding(population.entries(players))
        population.scores[players] = population.draw_scores(count)
        return Delta.join([-removed, Delta.adding(population.entries(players))])
