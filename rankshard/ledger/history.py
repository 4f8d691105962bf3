"""A player's events in one season, a page at a time."""

import heapq
from collections.abc import Sequence
from itertools import islice, product
from typing import NamedTuple

from rankshard.ledger.catalog.records import database_of
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.formats.rows import AMENDMENTS, partition_key
from rankshard.ledger.players.events import find_row
from rankshard.ledger.players.exclusions import Exclusions
from rankshard.ledger.players.lists import EventList
from rankshard.model.events import StoredEvent
from rankshard.model.season import Season
from rankshard.model.series.record import journal_of

# The last pointer that has been given from each list, or 0. The lists are the bans made while the
# id was erased, the player's own, the first two again in a series' rows, and their amendments.
Cursor = tuple[int, ...]
START: Cursor = 0, 0, 0, 0, 0


class Page(NamedTuple):
    events: list[StoredEvent]
    # None if there are no more.
    cursor: Cursor | None


class History:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases

    async def page(
        self,
        season: Season,
        player_id: str,
        limit: int,
        cursor: Cursor = START,
        newest_first: bool = False,
    ) -> Page:
        """Its cost does not grow with the player's events, but for a series' later ones."""
        lists: list[list[tuple[int, StoredEvent]]] = []

        async def read(transaction: Transaction, number: int, key: int, name: str) -> None:
            row = await find_row(transaction, key, name)
            events = await EventList(season, row, has_late_ones=True).page(
                transaction, limit + 1, cursor[number], newest_first
            )
            lists.append([(number, event) for event in events])

        partition = season.partition_of(player_id)
        async with database_of(self._databases, season, partition).read() as transaction:
            names = (await Exclusions.read(transaction)).stand_in(player_id), player_id
            uids = dict.fromkeys((season.uid, journal_of(season).uid))
            for number, (uid, name) in enumerate(product(uids, names)):
                await read(transaction, number, partition_key(uid, partition), name)
        if season.is_final:
            async with self._databases[0].read() as transaction:
                await read(
                    transaction, len(START) - 1, partition_key(season.uid, AMENDMENTS), player_id
                )

        merged = heapq.merge(*lists, key=lambda each: each[1].received_at, reverse=newest_first)
        given = list(islice(merged, limit))
        last = dict(enumerate(cursor)) | {number: event.pointer for number, event in given}
        has_more = sum(map(len, lists)) > limit
        return Page([each[1] for each in given], tuple(last.values()) if has_more else None)
