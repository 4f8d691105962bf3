"""Reads a whole board from the ledger, at one moment, a chunk of entry keys at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from rankshard.errors import RevisionNotFound
from rankshard.keys.columns import NO_KEYS, Keys, from_texts
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import databases_of, from_rows, read_season
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.outbox import in_order, watermarks_from
from rankshard.ledger.partition import to_event
from rankshard.model.decision import entry_delta
from rankshard.model.events import StoredEvent
from rankshard.model.season import Revision, Rules, Season, Watermark
from rankshard.model.standing import Standing, advance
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
            rows += await database.fetch("sample_entries", season.uid)
        if not rows:
            return NO_KEYS
        player_ids, scores, times, views = zip(*rows, strict=True)
        key_format = season.rules.key_format
        return key_format.entries(from_texts(player_ids), score=scores, time=times, view=views)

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
            rows = await transaction.fetch("revisions_of_season", season_uid)
            revision = from_rows(Revision, rows)[number - 1]
            later = await transaction.fetch("read_amendments", season_uid, 1, number)

            async def chunks() -> AsyncGenerator[Keys]:
                for place in await transaction.fetch("list_chunks", season_uid):
                    if place[0] == 1:
                        [(packed,)] = await transaction.fetch("read_chunk", season_uid, *place)
                        yield Delta.unpack(packed).keys

            async with aclosing(chunks()) as found:
                amendments = Delta.join([Delta.unpack(packed) for (packed,) in later])
                yield Scan(season, (revision.watermark,), found, amendments, revision.finalized_at)


async def _ranked(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    async with aclosing(transaction.ranked_players(season)) as chunks:
        async for player_ids, views, scores, times in chunks:
            yield season.rules.key_format.entries(player_ids, view=views, score=scores, time=times)


async def _replayed(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    after: tuple[str, str, int] = ("", "", 0)
    events: list[StoredEvent] = []
    while rows := await transaction.fetch("events_after", season.uid, *after, tuning.REPLAY_ROWS):
        events += map(to_event, rows)
        last = events[-1].request
        after = (last.player_id, last.event_id, events[-1].attempt)
        if len(events) >= tuning.SCAN_ROWS and events[0].request.player_id != last.player_id:
            # The last player may have more events.
            whole = [event for event in events if event.request.player_id != last.player_id]
            events = events[len(whole) :]
            yield await asyncio.to_thread(_replay, season.rules, whole)
    yield await asyncio.to_thread(_replay, season.rules, events)


def _replay(rules: Rules, events: Sequence[StoredEvent]) -> Keys:
    changes = []
    for player_id, own in groupby(events, attrgetter("request.player_id")):
        standing = blank = Standing(player_id)
        for event in sorted(own, key=attrgetter("sequence")):
            if event.answer.outcome in (OUTCOME_APPLIED, OUTCOME_UNCHANGED):
                standing, _, _ = advance(rules, standing, event.request, event.received_at)
        changes.append((blank, standing))
    return entry_delta(rules, changes).keys
