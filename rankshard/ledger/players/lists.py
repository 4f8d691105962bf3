"""A player's events in one season. In a series they lie among their events in the others."""

from dataclasses import dataclass

from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats.blocks import BLOCK_EVENTS
from rankshard.ledger.formats.rows import LAST_KEY, PlayerRow, partition_key, split_key
from rankshard.ledger.players.events import events_at, find_rows, pointers_after, pointers_before
from rankshard.model.events import StoredEvent
from rankshard.model.season import Season
from rankshard.model.series.answers import seen_in
from rankshard.model.series.record import journal_of
from rankshard.v1.scores_pb2 import ACTION_SCORE

# So that a few of a season's events, far apart among others', take no more reads than need be.
_FEWEST_SHARED = 200


@dataclass(frozen=True)
class EventList:
    season: Season
    # The season's own, or its series'.
    row: PlayerRow
    # In a series, those that came once it was FINAL may lie anywhere among all the later events.
    has_late_ones: bool = False

    async def page(
        self, transaction: Transaction, limit: int, cursor: int = 0, newest_first: bool = False
    ) -> list[StoredEvent]:
        """The cursor is the last pointer that has been given, or 0."""
        row, own = self.row, self.season.in_series
        find = pointers_before if newest_first else pointers_after
        cursor = cursor or LAST_KEY * newest_first
        if not own or split_key(row.key)[0] != own.series_uid:
            return await self._events(transaction, await find(transaction, row, cursor, limit))
        span = await shared_span(transaction, self.season, split_key(row.key)[1])
        if self.has_late_ones and not self.season.pruned:
            span = range(span.start, LAST_KEY)
        cursor = min(cursor, span.stop) if newest_first else max(cursor, span.start - 1)
        found, step = list[StoredEvent](), max(limit, _FEWEST_SHARED)
        while len(found) < limit:
            pointers = [at for at in await find(transaction, row, cursor, step) if at in span]
            for event in await self._events(transaction, pointers):
                # Other seasons may still need what this one has pruned.
                is_pruned = self.season.pruned and event.request.action == ACTION_SCORE
                if not is_pruned and (seen := seen_in(event, own.place)):
                    found.append(seen)
            if len(pointers) < step:
                break
            cursor = pointers[-1]
        return found[:limit]

    async def _events(self, transaction: Transaction, pointers: list[int]) -> list[StoredEvent]:
        return await events_at(transaction, [(*self.row[:2], pointer) for pointer in pointers])


async def shared_span(transaction: Transaction, season: Season, partition: int) -> range:
    """The pointers in its series' partition that a season's events may have."""
    for earlier, last, is_sealed in await transaction.fetch(
        "blocks_of_season", season.uid, partition
    ):
        return range(
            (earlier + 1) * BLOCK_EVENTS, (last + 1) * BLOCK_EVENTS if is_sealed else LAST_KEY
        )
    return range(0)


async def shared_lists(
    transaction: Transaction, season: Season, rows: list[PlayerRow]
) -> list[tuple[PlayerRow, int]]:
    """A `Listing` for a season of a series."""
    partitions, uid = [split_key(row.key)[1] for row in rows], journal_of(season).uid
    spans = {each: await shared_span(transaction, season, each) for each in sorted(set(partitions))}
    wanted = [
        (partition_key(uid, each), row.player_id)
        for each, row in zip(partitions, rows, strict=True)
    ]
    found = await find_rows(transaction, wanted)
    return [
        (found[one], spans[each].start - 1) for one, each in zip(wanted, partitions, strict=True)
    ]
