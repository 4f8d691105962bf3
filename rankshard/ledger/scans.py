"""Reads a whole board from the ledger, at one moment, a chunk of entry keys at a time."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from rankshard.columns import NO_KEYS, Keys, from_texts
from rankshard.decision import entry_delta
from rankshard.delta import NO_DELTA, Delta
from rankshard.errors import RevisionNotFound
from rankshard.ledger.database import SCAN_ROWS, Database, Row, Transaction
from rankshard.ledger.outbox import in_order, marks_from
from rankshard.ledger.records import databases_of, from_rows, read_season
from rankshard.season import Mark, Revision, Rules, Season
from rankshard.standing import Event, Standing, advance
from rankshard.v1.scores_pb2 import OUTCOME_APPLIED, OUTCOME_UNCHANGED

_REPLAY_ROWS = 5_000


@dataclass(frozen=True)
class Scan:
    # As of the scan's own moment, if it is of a revision.
    season: Season
    # The heads, or for a revision one mark with its count and checksum.
    marks: tuple[Mark, ...]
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
                heads += await transaction.fetch_for("marks_of_seasons", [(season.uid,)])
                transactions.append(transaction)

            async def chunks() -> AsyncGenerator[Keys]:
                for transaction in transactions:
                    read = _replayed if replay else _ranked
                    async with aclosing(read(transaction, season)) as found:
                        async for chunk in found:
                            yield chunk

            marks = in_order(season, marks_from(heads)[season.uid])
            yield Scan(season, marks, await stack.enter_async_context(aclosing(chunks())))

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
                yield Scan(season, (revision.mark,), found, amendments, revision.finalized_at)


async def _ranked(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    async with aclosing(transaction.ranked_players(season)) as chunks:
        async for player_ids, views, scores, times in chunks:
            yield season.rules.key_format.entries(player_ids, view=views, score=scores, time=times)


async def _replayed(transaction: Transaction, season: Season) -> AsyncGenerator[Keys]:
    after: tuple[str, str, int] = ("", "", 0)
    events: list[Event] = []
    while rows := await transaction.fetch("events_after", season.uid, *after, _REPLAY_ROWS):
        events += [Event(*row) for row in rows]
        last = events[-1]
        after = (last.player_id, last.event_id, last.attempt)
        if len(events) >= SCAN_ROWS and events[0].player_id != last.player_id:
            # The last player may have more events.
            whole = [event for event in events if event.player_id != last.player_id]
            events = events[len(whole) :]
            yield await asyncio.to_thread(_replay, season.rules, whole)
    yield await asyncio.to_thread(_replay, season.rules, events)


def _replay(rules: Rules, events: Sequence[Event]) -> Keys:
    changes = []
    for player_id, own in groupby(events, attrgetter("player_id")):
        standing = blank = Standing(events[0].season_uid, player_id)
        for event in sorted(own, key=attrgetter("sequence")):
            if event.outcome in (OUTCOME_APPLIED, OUTCOME_UNCHANGED):
                standing, _, _ = advance(rules, standing, event)
        changes.append((blank, standing))
    return entry_delta(rules, changes).keys
