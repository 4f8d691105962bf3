"""Concurrent calls share one transaction, across seasons too, and none waits for another's head."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from rankshard.batching import Batcher
from rankshard.errors import LedgerUnavailable, RankshardError
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.heads import Where
from rankshard.ledger.writes.commit import Done, Reply, Write, commit
from rankshard.ledger.writes.leftovers import Share
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import Season, era_of
from rankshard.model.series.aims import Aim, Named
from rankshard.model.series.answers import alone
from rankshard.model.series.record import journal_of
from rankshard.runtime.tasks import clock

Answers = TypeVar("Answers")


class Reach(NamedTuple):
    """By partition: the position of each that a call used, once it was in, and the era of that."""

    positions: dict[int, int]
    eras: dict[int, int]


@dataclass(frozen=True)
class Written(Generic[Answers]):
    answers: Answers
    # By a season's uid.
    reaches: dict[int, Reach]
    # The ledger's time.
    now: int


class Writes:
    """Both ways return after the commit. For an aim, each answer sums up those of its seasons."""

    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._lanes = {database: _Lanes(database) for database in databases}

    async def apply(
        self, to: Season | Aim, requests: Sequence[WriteRequest]
    ) -> Written[list[WriteAnswer]]:
        """With no requests, it only reads every partition's position."""
        season = _journal(to)
        partitions = [season.partition_of(request.player_id) for request in requests]
        shares = defaultdict[int, list[WriteRequest]](list)
        for partition, request in zip(partitions, requests, strict=True):
            shares[partition].append(request)
        done = await self._write(to, shares or dict.fromkeys(range(len(season.databases)), ()))
        pending = {each.head.partition: iter(each.answers.others.values()) for each in done}
        return _written([next(pending[partition]) for partition in partitions], done)

    async def apply_columns(self, to: Season | Aim, events: ScoreColumns) -> Written[AnswerColumns]:
        if not len(events):
            written = await self.apply(to, [])
            return Written(AnswerColumns.blank(0), written.reaches, written.now)
        if len((season := _journal(to)).databases) == 1:
            done = await self._write(to, {0: events})
            return _written(done[0].answers, done)
        partitions = season.partitions_of(events.player_ids)
        rows = {each: np.flatnonzero(partitions == each) for each in set(partitions.tolist())}
        done = await self._write(to, {each: events.take(own) for each, own in rows.items()})
        answers = AnswerColumns.blank(len(events), done[0].answers.season_count)
        for each in done:
            answers.put_all(rows[each.head.partition], each.answers)
        return _written(answers, done)

    async def _write(self, to: Season | Aim, shares: Mapping[int, Share]) -> list[Done]:
        season = _journal(to)
        aim = (Named.of([to]) if to.in_series else None) if isinstance(to, Season) else to
        lanes = [self._lanes[database_of(self._databases, season, each)] for each in shares]
        writes = [Write(season, *each, aim) for each in shares.items()]
        done = await asyncio.gather(*map(_Lanes.write, lanes, writes))
        if aim and isinstance(to, Season):
            for others in (each.answers.others for each in done):
                others.update({row: alone(answer, to) for row, answer in others.items()})
        return done


def _journal(to: Season | Aim) -> Season:
    return journal_of(to) if isinstance(to, Season) else to.journal


def _written(answers: Answers, done: Sequence[Done]) -> Written[Answers]:
    reaches: dict[int, Reach] = {}
    for each in done:
        head = each.head
        for uid, mark in each.seasons.items():
            reach = reaches.setdefault(uid, Reach({}, {}))
            reach.positions[head.partition] = mark.position
            reach.eras[head.partition] = era_of(mark.nonce)
    return Written(answers, reaches, done[0].head.now)


class _Lanes:
    """A database's shared lanes pass over a head that is locked. Its writes wait in a siding."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._shared = [self._lane(waits=False) for _ in range(database.lanes)]
        self._sidings: dict[Where, Batcher[Write, Reply]] = {}
        self._in_siding: Counter[Where] = Counter()

    async def write(self, write: Write) -> Done:
        number = write.partition // (max(write.season.databases) + 1) % len(self._shared)
        deadline = clock() + tuning.BUSY_SECONDS
        while not (reply := await self._shared[number].submit(write, len(write.events) + 1)):
            if write.where in self._sidings or len(self._sidings) < tuning.AWAITED_HEADS:
                reply = await self._wait_for_head(write)
                break
            if clock() > deadline:
                break
            await asyncio.sleep(tuning.BUSY_RETRY_SECONDS)
        if isinstance(reply, Done):
            return reply
        locked = f"another transaction keeps a partition of season {write.season.season_id} locked"
        raise reply if isinstance(reply, RankshardError) else LedgerUnavailable(locked)

    async def _wait_for_head(self, write: Write) -> Reply:
        where = write.where
        if where not in self._sidings:
            self._sidings[where] = self._lane(waits=True)
        self._in_siding[where] += 1
        try:
            return await self._sidings[where].submit(write, len(write.events) + 1)
        finally:
            self._in_siding[where] -= 1
            if not self._in_siding[where]:
                del self._in_siding[where], self._sidings[where]

    def _lane(self, *, waits: bool) -> Batcher[Write, Reply]:
        return Batcher(
            partial(commit, self._database, waits=waits),
            batch_weight=tuning.TRANSACTION_EVENTS,
            queue_weight=tuning.WAITING_EVENTS,
            linger_seconds=tuning.LINGER_SECONDS,
        )
