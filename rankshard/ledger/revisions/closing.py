"""Makes revision 1 of a sealed season, a chunk at a time. The chunks are the record of progress."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from functools import partial

import numpy as np

from rankshard.errors import SeasonNotFound
from rankshard.keys.columns import NO_KEYS, Keys, to_texts
from rankshard.keys.delta import Delta
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of, read_season
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.formats.rows import scan_rows
from rankshard.ledger.formats.standings import entry_keys
from rankshard.ledger.heads import Where
from rankshard.ledger.revisions.chunks import each_chunk
from rankshard.ledger.revisions.shared_steps import NewChunk, Outcome, SharedSteps
from rankshard.ledger.series.holding import standings_after
from rankshard.model.season import Season, Watermark
from rankshard.runtime.tasks import offload
from rankshard.v1.seasons_pb2 import STATE_CLOSING

# Players who are read in order lie all over a table, so a chunk's are read in this many parts.
_READS_A_CHUNK = 5


def chunks_for(season: Season, players: int) -> int:
    return -(-players // scan_rows(season))


class Closing:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]
        self._shared = SharedSteps(databases, 0)

    async def count_chunks(self, season_uid: int) -> int:
        return len(await self._home.fetch("list_chunks", season_uid))

    async def entries_after(self, season: Season, chunks: int) -> AsyncGenerator[Keys]:
        """Those that follow so many stored chunks, by partition and then by id."""
        first, after = await self._end_of(season, chunks - 1) if chunks else (0, "")
        limit, parts = -(-scan_rows(season) // _READS_A_CHUNK), list[Keys]()
        for partition in range(first, len(season.databases)):
            database = database_of(self._databases, season, partition)
            count = limit
            while count == limit:
                async with database.read() as transaction:
                    page = await standings_after(transaction, season, partition, after, limit)
                count = len(page.player_ids)
                after = page.player_ids[-1].decode() if count == limit else ""
                parts.append(await offload(count, partial(entry_keys, season.rules, page)))
                if sum(map(len, parts)) >= scan_rows(season):
                    yield np.concatenate(parts)
                    parts = []
        if len(rest := np.concatenate([NO_KEYS, *parts])):
            yield rest

    async def begin_if_over(self, season_uid: int, term: int) -> None:
        _found(await self._steps(term).begin_if_over.submit(season_uid))

    async def seal_if_free(self, season: Season, term: int) -> bool:
        """False if it must wait for a writer."""
        heads = defaultdict[Database, list[Where]](list)
        for partition in range(len(season.databases)):
            heads[database_of(self._databases, season, partition)].append((season.uid, partition))
        sealing = self._steps(term).seal_if_free
        return all([await sealing[database].submit(own) for database, own in heads.items()])

    async def store_chunk(self, season_uid: int, chunk: int, entries: Keys, term: int) -> None:
        packed = await offload(len(entries), Delta.adding(entries).pack)
        weight = 1 + len(entries) // tuning.CHUNK_ENTRIES_A_SEASON
        _found(
            await self._steps(term).store_chunk.submit(NewChunk(season_uid, chunk, packed), weight)
        )

    async def stored_entries(self, season: Season, chunks: int) -> AsyncGenerator[Delta]:
        if chunks <= 1:
            for (packed,) in await self._home.fetch("read_chunk", season.uid, 1, 0):
                yield Delta.unpack(packed)
            return
        async with self._home.read(is_long=True) as home:
            async for _, stored in each_chunk(home, season, 1):
                yield stored

    async def discard_chunks(self, season_uid: int, term: int) -> None:
        dropped = 1
        while dropped:
            async with self._home.step(term) as transaction:
                is_closing = (await read_season(transaction, season_uid)).state == STATE_CLOSING
                dropped = is_closing and await transaction.execute("drop_chunks", season_uid)

    async def finalize(
        self, season_uid: int, chunks: int, total: Watermark, version: int, term: int
    ) -> bool:
        """Makes the stored chunks revision 1. False if the ledger no longer has them all."""
        outcome = Outcome(season_uid, chunks, total, version)
        return _found(await self._steps(term).finalize.submit(outcome))

    def _steps(self, term: int) -> SharedSteps:
        if self._shared.term != term:
            self._shared = SharedSteps(self._databases, term)
        return self._shared

    async def _end_of(self, season: Season, chunk: int) -> tuple[int, str]:
        """The last partition that it has, and the last id there. It is the end if it is gone."""

        def last(packed: bytes) -> tuple[int, str]:
            player_ids = season.rules.key_format.player_ids(Delta.unpack(packed).keys)
            return max((season.partition_of(name), name) for name in to_texts(player_ids))

        for (packed,) in await self._home.fetch("read_chunk", season.uid, 1, chunk):
            return await offload(len(packed), partial(last, packed))
        return len(season.databases), ""


def _found(reply: bool | None) -> bool:
    if reply is None:
        raise SeasonNotFound("the season has been deleted")
    return reply
