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
from rankshard.ledger.catalog.records import database_of, databases_of, read_season
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.formats.rows import Standings, keys_of_partitions, partition_key, scan_rows
from rankshard.ledger.formats.standings import entry_keys
from rankshard.ledger.outbox import in_order, watermarks_from
from rankshard.ledger.players.events import Spot, Stretch, walk
from rankshard.ledger.players.lists import shared_lists
from rankshard.ledger.revisions.chunks import changes, each_chunk
from rankshard.ledger.revisions.stored import read_revision
from rankshard.ledger.series.holding import standings_after, up_to_date
from rankshard.model.decision import entry_delta
from rankshard.model.replay import Replay
from rankshard.model.season import Season, Watermark
from rankshard.model.series.answers import seen_in
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import offload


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
        parts = [NO_KEYS]
        for partition in range(len(season.databases)):
            key = partition_key(season.uid, partition)
            async with database_of(self._databases, season, partition).read() as transaction:
                if rows := await transaction.fetch("sample_standings", key, key):
                    player_ids, standings = zip(*sorted(map(tuple, rows)), strict=True)
                    page = Standings(from_texts(player_ids), Blobs.of(standings))
                    page = await up_to_date(transaction, season, partition, page)
                    parts.append(entry_keys(season.rules, page))
        return np.concatenate(parts)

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
            revision = await read_revision(transaction, season_uid, number)
            amendments = await changes(transaction, season, 1, number)

            async def chunks() -> AsyncGenerator[Keys]:
                async for _, stored in each_chunk(transaction, season, 1):
                    yield stored.keys

            async with aclosing(chunks()) as found:
                yield Scan(season, (revision.watermark,), found, amendments, revision.finalized_at)


async def _ranked(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    scan = (
        _in_order(transaction, season) if season.in_series else transaction.scan_standings(season)
    )
    async with aclosing(scan) as pages:
        async for page in pages:
            yield await offload(len(page.player_ids), partial(entry_keys, season.rules, page))


async def _in_order(transaction: Transaction, season: Season) -> AsyncGenerator[Standings]:
    """A partition that is in another database has no rows here."""
    limit = scan_rows(season)
    for partition in range(len(season.databases)):
        after: str | None = ""
        while after is not None:
            page = await standings_after(transaction, season, partition, after, limit)
            after = page.player_ids[-1].decode() if len(page.player_ids) == limit else None
            yield page


async def _replayed(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    first_key, last_key = keys_of_partitions(season.uid)
    after: Spot | None = first_key, "", 0
    unfinished: dict[str, Replay] = {}
    parts: list[Keys] = []
    listing = partial(shared_lists, transaction, season) if season.in_series else None
    while after:
        stretch = await walk(transaction, after, last_key, tuning.REPLAY_ROWS, listing)
        parts.append(await asyncio.to_thread(_replay, season, stretch, unfinished))
        if not (after := stretch.after) or sum(map(len, parts)) >= scan_rows(season):
            yield np.concatenate(parts)
            parts = []


def _replay(season: Season, stretch: Stretch, replays: dict[str, Replay]) -> Keys:
    """Takes out of `replays` those who have no more events, and returns their entries."""
    for _, stored in stretch.events:
        if event := seen_in(stored, season.in_series.place) if season.in_series else stored:
            if (player_id := event.request.player_id) not in replays:
                replays[player_id] = Replay(season.rules, Standing(player_id))
            replays[player_id].add(event)
    done = filter(None, (replays.pop(row.player_id, None) for row in stretch.rows))
    return entry_delta(season.rules, [(Standing(""), each.standing) for each in done]).keys
