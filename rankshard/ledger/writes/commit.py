"""One transaction on open seasons: lock the heads, decide, store, and advance the heads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.errors import RankshardError, SeasonNotFound, SeasonNotOpen
from rankshard.failpoints import Failpoint
from rankshard.keys.delta import Delta
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.heads import Advances, Head, Where, lock_heads
from rankshard.ledger.writes.in_columns import write_in_columns
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.plainly import write_plainly
from rankshard.ledger.writes.seats import load_seats, store_seats
from rankshard.model.events import WriteRequest
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import Season

Share = ScoreColumns | Sequence[WriteRequest]


@dataclass(frozen=True)
class Write:
    """One call's share of one partition."""

    season: Season
    partition: int
    events: Share

    @property
    def where(self) -> Where:
        return self.season.uid, self.partition


@dataclass(frozen=True)
class Done:
    answers: AnswerColumns
    head: Head


# None if another transaction holds the head.
Reply = Done | RankshardError | None


async def commit(database: Database, writes: list[Write], *, waits: bool) -> list[Reply]:
    async with database.write() as transaction:
        seasons = {write.where: write.season for write in writes}
        heads = await lock_heads(transaction, seasons, only_free=not waits)
        locked = {where: Locked(seasons[where], heads[where]) for where in sorted(heads)}
        taken = [write for write in writes if write.where in locked]
        answers = iter(await _decide_and_store(transaction, taken, locked))
        missing = sorted({(uid,) for uid, _ in seasons.keys() - heads.keys()})
        busy = {row[:2] for row in await transaction.fetch_for("watermarks_of_seasons", missing)}

        replies: list[Reply] = []
        for write in writes:
            name = write.season.season_id
            if write.where not in locked:
                deleted = SeasonNotFound(f"season {name} has been deleted")
                replies.append(None if write.where in busy else deleted)
            elif (own := next(answers)) is None:
                replies.append(SeasonNotOpen(f"season {name} is closing"))
            else:
                replies.append(Done(own, heads[write.where]))
        advances = Advances()
        for each in locked.values():
            if each.deltas:
                advances.add(each.head, Delta.join(each.deltas), each.has_changed_players)
        await advances.store(transaction)
        await store_seats(transaction, locked.values())
        await Failpoint.BEFORE_COMMIT.reach()
    await Failpoint.AFTER_COMMIT.reach()
    return replies


async def _decide_and_store(
    transaction: Transaction, writes: Sequence[Write], locked: dict[Where, Locked]
) -> list[AnswerColumns | None]:
    """In columns where that can be, and the rest plainly. None for a late admin's write."""
    shares = [(locked[write.where], write.events) for write in writes]
    await load_seats(transaction, shares)
    in_columns = iter(
        await write_in_columns(
            transaction, [(at, own) for at, own in shares if isinstance(own, ScoreColumns)]
        )
    )
    answers, rows, rest = [], [], []
    for partition, events in shares:
        if isinstance(events, ScoreColumns):
            own = next(in_columns)
            left = np.flatnonzero(own.outcomes == 0)
            rest.append((partition, events.take(left).requests() if len(left) else []))
        else:
            own, left = AnswerColumns.blank(len(events)), np.arange(len(events))
            rest.append((partition, list(events)))
        answers.append(own)
        rows.append(left)

    replies: list[AnswerColumns | None] = []
    for own, left, plain in zip(answers, rows, await write_plainly(transaction, rest), strict=True):
        if plain:
            own.put(left, plain)
        replies.append(None if plain is None else own)
    return replies
