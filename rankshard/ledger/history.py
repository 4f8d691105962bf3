"""A player's events in one season, a page at a time."""

import heapq
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from rankshard.ledger.catalog.records import database_of
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.formats.rows import AMENDMENTS, LAST_KEY, partition_key
from rankshard.ledger.players.events import events_at, find_rows, pointers_after, pointers_before
from rankshard.ledger.players.exclusions import Exclusions
from rankshard.model.events import StoredEvent
from rankshard.model.season import Season

# The last pointer that has been given from each list, or 0. The lists are the bans made while the
# id was erased, the player's own, and their amendments.
Cursor = tuple[int, int, int]
START: Cursor = 0, 0, 0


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
        """The cost of a page does not depend on how many events the player has."""
        lists: list[list[tuple[int, StoredEvent]]] = []

        async def read(transaction: Transaction, partition: int, name: str) -> None:
            key, number = partition_key(season.uid, partition), len(lists)
            [row] = (await find_rows(transaction, [(key, name)])).values()
            if newest_first:
                own = await pointers_before(transaction, row, cursor[number] or LAST_KEY, limit + 1)
            else:
                own = await pointers_after(transaction, row, cursor[number], limit + 1)
            events = await events_at(transaction, [(key, player_id, each) for each in own])
            lists.append([(number, event) for event in events])

        partition = season.partition_of(player_id)
        async with database_of(self._databases, season, partition).read() as transaction:
            stand_in = (await Exclusions.read(transaction)).stand_in(player_id)
            await read(transaction, partition, stand_in)
            await read(transaction, partition, player_id)
        if season.revision:
            async with self._databases[0].read() as transaction:
                await read(transaction, AMENDMENTS, player_id)

        merged = heapq.merge(*lists, key=lambda each: each[1].received_at, reverse=newest_first)
        given = list(islice(merged, limit))
        last = dict(enumerate(cursor)) | {number: event.pointer for number, event in given}
        has_more = sum(map(len, lists)) > limit
        return Page([each[1] for each in given], (last[0], last[1], last[2]) if has_more else None)
