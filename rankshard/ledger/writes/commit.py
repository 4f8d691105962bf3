"""One transaction on open seasons: lock the heads, decide, store, and advance the heads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from rankshard.errors import RankshardError, SeasonNotFound, SeasonNotOpen
from rankshard.failpoints import Failpoint
from rankshard.keys.delta import Delta
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.heads import Advances, Head, Where, lock_heads
from rankshard.ledger.series.writing import SeriesWrite, find_reached, write_to_series
from rankshard.ledger.writes.in_columns import write_in_columns
from rankshard.ledger.writes.leftovers import Leftovers, Share
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.plainly import write_plainly
from rankshard.ledger.writes.seats import load_seats, store_seats
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import Season, Watermark
from rankshard.model.series.aims import Aim, NotMade


@dataclass(frozen=True)
class Write:
    """One call's share of one partition: a season's, or with an aim a series' own."""

    season: Season
    partition: int
    events: Share
    aim: Aim | None = None

    @property
    def where(self) -> Where:
        return self.season.uid, self.partition


@dataclass(frozen=True)
class Done:
    answers: AnswerColumns
    head: Head
    # By its uid: the partition of each season that the write concerns, once that is in.
    seasons: Mapping[int, Watermark]


# None if another transaction holds a head.
Reply = Done | RankshardError | None


async def commit(database: Database, writes: list[Write], *, waits: bool) -> list[Reply]:
    async with database.write() as transaction:
        seasons = {write.where: write.season for write in writes}
        heads = await lock_heads(transaction, seasons, only_free=not waits)
        locked = {where: Locked(seasons[where], heads[where]) for where in sorted(heads)}
        taken = {number: write for number, write in enumerate(writes) if write.where in locked}
        plain = {n: (locked[one.where], one.events) for n, one in taken.items() if not one.aim}
        shared = {
            n: SeriesWrite(locked[one.where], one.aim, one.events)
            for n, one in taken.items()
            if one.aim
        }
        answers = dict(
            zip(plain, await _decide_and_store(transaction, list(plain.values())), strict=True)
        )
        partitions = list(locked.values())
        if shared:
            partitions += await write_to_series(transaction, list(shared.values()), waits=waits)

        advances = Advances()
        for each in partitions:
            if each.has_stored:
                advances.add(each.head, Delta.join(each.deltas), each.has_changed_players)
        await advances.store(transaction)
        await store_seats(transaction, partitions)
        if shared:
            await find_reached(transaction, list(shared.values()), partitions)

        missing = {n: [one.where] for n, one in enumerate(writes) if n not in taken}
        missing |= {number: one.missing for number, one in shared.items() if one.missing}
        uids = sorted({where[:1] for own in missing.values() for where in own})
        busy = {row[:2] for row in await transaction.fetch_for("watermarks_of_seasons", uids)}
        await Failpoint.BEFORE_COMMIT.reach()
    await Failpoint.AFTER_COMMIT.reach()

    def reply(number: int, write: Write) -> Reply:
        name, own = write.season.season_id, shared.get(number)
        what = f"a season of series {name}" if own else f"season {name}"
        if number in missing:
            return (
                None
                if busy.issuperset(missing[number])
                else SeasonNotFound(f"{what} has been deleted")
            )
        if own and isinstance(own.route, NotMade):
            return own.route
        if (given := own.answers if own else answers[number]) is None:
            return SeasonNotOpen(f"{what} is closing")
        head = heads[write.where]
        return Done(given, head, own.reached if own else {head.season_uid: head.watermark})

    return list(starmap(reply, enumerate(writes)))


async def _decide_and_store(
    transaction: Transaction, shares: Sequence[tuple[Locked, Share]]
) -> list[AnswerColumns | None]:
    """None for a late admin's write."""
    await load_seats(transaction, shares)
    large = [(at, events) for at, events in shares if isinstance(events, ScoreColumns)]
    done = iter(await write_in_columns(transaction, large))
    left = [Leftovers.of(events, done) for _, events in shares]
    rest = [(at, own.requests) for (at, _), own in zip(shares, left, strict=True)]
    return list(map(Leftovers.all_answers, left, await write_plainly(transaction, rest)))
