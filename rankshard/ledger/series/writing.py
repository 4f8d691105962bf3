"""The part of a commit that is for series, whose own heads it has locked already."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.heads import Where, lock_heads
from rankshard.ledger.outbox import watermarks_from
from rankshard.ledger.series import in_columns, plainly
from rankshard.ledger.series.routing import Route, Routed, route
from rankshard.ledger.writes.leftovers import Leftovers, Share
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.seats import load_seats
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import Watermark
from rankshard.model.series.aims import Aim, NotMade


@dataclass(eq=False)
class SeriesWrite:
    journal: Locked
    aim: Aim
    events: Share
    # The rest is filled in as the commit goes.
    route: Route | NotMade = field(init=False)
    # The seasons' heads that it needs and could not lock.
    missing: list[Where] = field(default_factory=list)
    answers: AnswerColumns | None = None
    # By a season's uid: its partition once the write is in.
    reached: dict[int, Watermark] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self.route = route(self.aim, self.events, self.journal.head.now)
        except NotMade as error:
            self.route = error


async def write_to_series(
    transaction: Transaction, writes: Sequence[SeriesWrite], *, waits: bool
) -> list[Locked]:
    """Returns the seasons' partitions, whose heads are still to be advanced."""
    routes = {write: write.route for write in writes if isinstance(write.route, Route)}
    wanted = {
        (season.uid, write.journal.head.partition): (season, write.journal.head.now)
        for write, own in routes.items()
        for season in own.seasons.values()
    }
    locked, overtaken = {}, set()
    for where, head in (await lock_heads(transaction, wanted, only_free=not waits)).items():
        season, routed_at = wanted[where]
        if head.is_sealed and head.window.is_over(head.now) and not head.window.is_over(routed_at):
            overtaken.add(where)
        # The time by which its events were routed must be the one by which they are judged.
        head.now = routed_at
        locked[where] = Locked(season, head)

    calls: dict[SeriesWrite, Routed[Any]] = {}
    for write, own in routes.items():
        places = {at: (one.uid, write.journal.head.partition) for at, one in own.seasons.items()}
        write.missing = [where for where in places.values() if where not in locked]
        if own.wanders and not overtaken.isdisjoint(places.values()):
            # Or else an event with no time would count in no season of that period.
            name = write.journal.season.season_id
            write.route = NotMade(f"series {name} was reset during the write; try again")
        elif not write.missing:
            seasons = {place: locked[where] for place, where in places.items()}
            calls[write] = Routed(write.journal, write.events, own, seasons)
    for write, answers in zip(calls, await _decide(transaction, list(calls.values())), strict=True):
        write.answers = answers
    return list(locked.values())


async def find_reached(
    transaction: Transaction, writes: Sequence[SeriesWrite], locked: Sequence[Locked]
) -> None:
    """After the heads are stored. A retry has its first copy's seasons, and an empty call all."""
    known = {(at.season.uid, at.head.partition): at.head.watermark for at in locked}
    wanted: dict[SeriesWrite, list[Where]] = {}
    for write in writes:
        if (answers := write.answers) is not None and isinstance(write.route, Route):
            places = {one.place for each in answers.others.values() for one in each.seasons}
            seasons = write.aim.seasons.items()
            uids = {one.uid for place, one in seasons if place in places or not len(write.events)}
            uids |= {season.uid for season in write.route.seasons.values()}
            wanted[write] = [(uid, write.journal.head.partition) for uid in uids]
    unknown = sorted({where[:1] for own in wanted.values() for where in own if where not in known})
    found = watermarks_from(await transaction.fetch_for("watermarks_of_seasons", unknown))
    known |= {(uid, part): one for uid, own in found.items() for part, one in own.items()}
    for write, own in wanted.items():
        write.reached = {where[0]: known[where] for where in own if where in known}


async def _decide(
    transaction: Transaction, calls: Sequence[Routed[Any]]
) -> list[AnswerColumns | None]:
    await load_seats(
        transaction, [(at, call.events) for call in calls for at in call.seasons.values()]
    )
    large = [call for call in calls if isinstance(call.events, ScoreColumns)]
    done = iter(await in_columns.write_in_columns(transaction, large))
    left = [Leftovers.of(call.events, done) for call in calls]
    rest = [
        Routed(call.journal, own.requests, call.route.take(own.rows), call.seasons)
        for call, own in zip(calls, left, strict=True)
    ]
    return list(map(Leftovers.all_answers, left, await plainly.write_plainly(transaction, rest)))
