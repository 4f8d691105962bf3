"""Reads a whole board from the ledger, at one moment, a chunk of entry keys at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from rankshard.errors import RevisionNotFound
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Keys, from_texts
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import databases_of, from_rows, read_season
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.formats.rows import Standings, keys_of_partitions, scan_rows
from rankshard.ledger.formats.standings import entry_keys
from rankshard.ledger.outbox import in_order, watermarks_from
from rankshard.ledger.players.events import Spot, Stretch, walk
from rankshard.ledger.revisions.chunks import changes, each_chunk
from rankshard.model.decision import entry_delta
from rankshard.model.season import Revision, Rules, Season, Watermark
from rankshard.model.standing import Standing, advance
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import OUTCOME_APPLIED, OUTCOME_UNCHANGED


@dataclass(frozen=True)
class Scan:
    # As of the scan's own moment, if it is of a revision.
    season: Season
    # The heads, or for a revision one watermark with its count and checksum.
    watermarks: tuple[Watermark, ...]
    chunks: AsyncIterator[Keys]
    # To be added to the chunks: what the revisions after the first have changed.
    amendments: Delta = NO_DELTA
    finalized_at: int = 0


class Scans:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases

    async def sample(self, season: Season) -> Keys:
        """About one entry in a thousand, at random."""
        rows: list[Row] = []
        for database in databases_of(self._databases, season):
            rows += await database.fetch("sample_standings", *keys_of_partitions(season.uid))
        if not rows:
            return NO_KEYS
        player_ids, standings = zip(*rows, strict=True)
        return entry_keys(season.rules, Standings(from_texts(player_ids), Blobs.of(standings)))

    @asynccontextmanager
    async def standings(self, season: Season, *, replay: bool = False) -> AsyncIterator[Scan]:
        """From the players table, or by deciding the stored events again."""
        async with AsyncExitStack() as stack:
            transactions, heads = [], list[Row]()
            for database in databases_of(self._databases, season):
                transaction = await stack.enter_async_context(database.read(is_long=True))
                heads += await transaction.fetch_for("watermarks_of_seasons", [(season.uid,)])
                transactions.append(transaction)

            async def chunks() -> AsyncGenerator[Keys]:
                for transaction in transactions:
                    read = _replayed if replay else _ranked
                    async with aclosing(read(transaction, season)) as found:
                        async for chunk in found:
                            yield chunk

            watermarks = in_order(season, watermarks_from(heads)[season.uid])
            yield Scan(season, watermarks, await stack.enter_async_context(aclosing(chunks())))

    @asynccontextmanager
    async def revision(self, season_uid: int, number: int) -> AsyncIterator[Scan]:
        async with self._databases[0].read(is_long=True) as transaction:
            season = await read_season(transaction, season_uid)
            if not 1 <= number <= season.revision:
                raise RevisionNotFound(f"season {season.season_id} has no revision {number}")
            rows = await transaction.fetch("revision_by_number", season_uid, number)
            [revision] = from_rows(Revision, rows)
            amendments = await changes(transaction, season, 1, number)

            async def chunks() -> AsyncGenerator[Keys]:
                async for _, stored in each_chunk(transaction, season, 1):
                    yield stored.keys

            async with aclosing(chunks()) as found:
                yield Scan(season, (revision.watermark,), found, amendments, revision.finalized_at)


async def _ranked(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    async with aclosing(transaction.scan_standings(season)) as pages:
        async for page in pages:
            yield await offload(len(page.player_ids), partial(entry_keys, season.rules, page))


async def _replayed(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    first_key, last_key = keys_of_partitions(season.uid)
    after: Spot | None = first_key, "", 0
    unfinished: dict[str, Standing] = {}
    parts: list[Keys] = []
    while after:
        stretch = await walk(transaction, after, last_key, tuning.REPLAY_ROWS)
        parts.append(await asyncio.to_thread(_replay, season.rules, stretch, unfinished))
        if not (after := stretch.after) or sum(map(len, parts)) >= scan_rows(season):
            yield np.concatenate(parts)
            parts = []


def _replay(rules: Rules, stretch: Stretch, standings: dict[str, Standing]) -> Keys:
    """Takes out of `standings` those who have no more events, and returns their entries."""
    for _, event in stretch.events:
        if event.answer.outcome in (OUTCOME_APPLIED, OUTCOME_UNCHANGED):
            player_id = event.request.player_id
            old = standings.get(player_id) or Standing(player_id)
            now, league = event.received_at, event.answer.league
            standings[player_id], _, _ = advance(rules, old, event.request, now, league)
    blanks = [Standing(row.player_id) for row in stretch.rows]
    return entry_delta(rules, [(one, standings.pop(one.player_id, one)) for one in blanks]).keys
