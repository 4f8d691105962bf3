"""Writes to open seasons. Concurrent calls share one transaction, across seasons too."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rankshard.batching import Batcher
from rankshard.errors import RankshardError, SeasonNotFound, SeasonNotOpen
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.partition import (
    Commit,
    Head,
    amendments_key,
    find_erased,
    find_events,
    find_standings,
    lock_heads,
    to_event,
)
from rankshard.model.decision import Decision
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Season, era_of
from rankshard.v1.scores_pb2 import ACTION_SCORE
from rankshard.v1.seasons_pb2 import STATE_OPEN


@dataclass(frozen=True)
class Written:
    answers: list[WriteAnswer]
    # The position of each partition that the call used, once it was in, and the era of that.
    positions: dict[int, int]
    eras: dict[int, int]
    # The ledger's time.
    now: int


@dataclass(frozen=True)
class _Write:
    season: Season
    partition: int
    events: Sequence[WriteRequest]


_Reply = tuple[list[WriteAnswer], Head] | RankshardError


class Writes:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._lanes = {each: [_lane(each) for _ in range(each.lanes)] for each in databases}

    async def apply(self, season: Season, events: Sequence[WriteRequest]) -> Written:
        """Returns after the commit. With no events, it only reads every partition's position."""
        count = len(season.databases)
        shares: dict[int, Sequence[WriteRequest]] = dict.fromkeys(range(count), events)
        partitions = []
        if count > 1 and events:
            partitions = [season.partition_of(event.player_id) for event in events]
            grouped = defaultdict(list)
            for partition, event in zip(partitions, events, strict=True):
                grouped[partition].append(event)
            shares = dict(grouped)

        async def write(partition: int) -> tuple[list[WriteAnswer], Head]:
            lanes = self._lanes[database_of(self._databases, season, partition)]
            lane = lanes[partition // (max(season.databases) + 1) % len(lanes)]
            share = shares[partition]
            reply = await lane.submit(_Write(season, partition, share), len(share) + 1)
            if isinstance(reply, RankshardError):
                raise reply
            return reply

        replies = await asyncio.gather(*map(write, shares))
        positions = {head.partition: head.position for _, head in replies}
        eras = {head.partition: era_of(head.nonce) for _, head in replies}
        answers, first_head = replies[0]
        if partitions:
            pending = {head.partition: iter(answered) for answered, head in replies}
            answers = [next(pending[partition]) for partition in partitions]
        return Written(answers, positions, eras, first_head.now)

    async def history(
        self, season: Season, player_id: str, after: tuple[int, int], limit: int
    ) -> list[StoredEvent]:
        """A player's events, ordered by (received_at, sequence)."""
        own = database_of(self._databases, season, season.partition_of(player_id))
        rows = list(await own.fetch("history", season.uid, player_id, *after, limit))
        if season.revision:
            key = amendments_key(season.uid)
            rows += await self._databases[0].fetch("history", key, player_id, *after, limit)
        events = map(to_event, rows)
        return sorted(events, key=lambda event: (event.received_at, event.sequence))[:limit]


def _lane(database: Database) -> Batcher[_Write, _Reply]:
    return Batcher(
        partial(_commit, database),
        batch_weight=tuning.TRANSACTION_EVENTS,
        queue_weight=tuning.WAITING_EVENTS,
        linger_seconds=tuning.LINGER_SECONDS,
    )


async def _commit(database: Database, writes: list[_Write]) -> list[_Reply]:
    async with database.write() as transaction:
        wanted = {(each.season.uid, each.partition) for each in writes}
        locked = await lock_heads(transaction, wanted)
        heads = {(head.season_uid, head.partition): head for head in locked}
        decisions = await _read(transaction, writes, heads)
        replies: list[_Reply] = []
        for write in writes:
            where = write.season.uid, write.partition
            if where not in heads:
                replies.append(SeasonNotFound(f"season {write.season.season_id} has been deleted"))
            elif _is_admin_write_too_late(decisions[where], write.events):
                replies.append(SeasonNotOpen(f"season {write.season.season_id} is closing"))
            else:
                replies.append((list(map(decisions[where].decide, write.events)), heads[where]))

        commit, pruned = Commit(), {write.season.uid for write in writes if write.season.pruned}
        for where, decision in decisions.items():
            # A pruned season keeps no events, so an erasure could not know of those that return.
            if decision.kept and where[0] not in pruned:
                commit.add(where[0], decision.kept, changed := decision.changed_standings())
                heads[where].sequence = decision.sequence
                commit.advance(heads[where], decision.delta(), bool(changed))
        await commit.store(transaction)
        await Failpoint.BEFORE_COMMIT.reach()
    await Failpoint.AFTER_COMMIT.reach()
    return replies


async def _read(
    transaction: Transaction, writes: list[_Write], heads: dict[tuple[int, int], Head]
) -> dict[tuple[int, int], Decision]:
    # In key order, so that neighbouring rows share their pages.
    ids = sorted(
        {(each.season.uid, one.player_id, one.event_id) for each in writes for one in each.events}
    )
    standings = await find_standings(transaction, dict.fromkeys([each[:2] for each in ids]))
    earlier = await find_events(transaction, ids)
    with_erasures = {uid for (uid, _), head in heads.items() if head.has_erasures}
    erased = await find_erased(transaction, [each for each in ids if each[0] in with_erasures])

    decisions = {}
    for write in writes:
        season, where = write.season, (write.season.uid, write.partition)
        if where in heads and where not in decisions:
            uid, rules, head = season.uid, season.rules, heads[where]
            # The state counts too, in case the head's database was restored from before the close.
            is_sealed = bool(head.is_sealed) or season.state != STATE_OPEN
            decisions[where] = Decision(
                uid, rules, head.window, is_sealed, head.now, head.sequence, standings[uid], erased
            )
            decisions[where].remember(earlier[uid])
    return decisions


def _is_admin_write_too_late(decision: Decision, events: Sequence[WriteRequest]) -> bool:
    is_admin = bool(events) and events[0].action != ACTION_SCORE
    return is_admin and decision.is_sealed and not all(map(decision.original_of, events))
