"""Decides and stores a series' requests one at a time. Each season judges as any season does.

A standing that changes here goes to its season's own row, and the series' row lets go of it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats.rows import PlayerRow, partition_key
from rankshard.ledger.players.events import EVENT_WEIGHT
from rankshard.ledger.players.looking_up import Dossier, look_up
from rankshard.ledger.players.storing import Additions
from rankshard.ledger.series.holding import without
from rankshard.ledger.series.routing import Routed
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.plainly import is_too_late
from rankshard.model.decision import Decision, Occasion
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import InSeries, Place, PlayWindow
from rankshard.model.series.answers import summed_up
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import ACTION_SCORE, OUTCOME_OUT_OF_SEASON

Call = Routed[Sequence[WriteRequest]]


@dataclass(eq=False)
class _Judge:
    """One season's partition. One with no head stands for those of a period that are gone."""

    at: Locked | None
    dossier: Dossier
    decision: Decision = field(init=False)
    pending: Iterator[WriteRequest] = field(init=False)

    def begin(self, journal: Locked) -> None:
        dossier, rules = self.dossier, journal.season.rules
        occasion = (
            self.at.occasion if self.at else Occasion(rules, PlayWindow(), True, journal.head.now)
        )
        self.decision, self.pending = dossier.decision(occasion), iter(dossier.requests)

    def decide(self, request: WriteRequest, place: Place) -> tuple[WriteAnswer, list[StoredEvent]]:
        """The answer, and the events to store, of which the request's own would be the last."""
        before = len(self.decision.kept)
        answer = self._placed(self.decision.decide(request), place)
        kept = [] if self.at and self.at.head.is_pruned else self.decision.kept[before:]
        return answer, [replace(each, answer=self._placed(each.answer, place)) for each in kept]

    def _placed(self, answer: WriteAnswer, place: Place) -> WriteAnswer:
        if answer.place:
            return answer
        is_gone = not self.at and answer.outcome == OUTCOME_OUT_OF_SEASON
        return replace(answer, place=place, message="" if is_gone else answer.message)


class _Journal:
    """All the work of one transaction on one partition of a series."""

    def __init__(self, at: Locked) -> None:
        self._at = at
        # By period, and then by season.
        self._judges = defaultdict[int, dict[Locked | None, _Judge]](dict)
        self._kept: list[StoredEvent] = []

    @property
    def judges(self) -> list[_Judge]:
        return [judge for own in self._judges.values() for judge in own.values()]

    def expect(self, call: Call) -> None:
        for request, places in zip(call.events, _places(call), strict=True):
            for place in places:
                dossier = self._judge(call, place).dossier
                dossier.requests.append(request)
                if call.route.wanders and request.action != ACTION_SCORE:
                    dossier.wandering_ids.add(request.event_id)

    def begin(self) -> None:
        for judge in self.judges:
            judge.begin(self._at)

    def answer(self, call: Call) -> list[WriteAnswer] | None:
        """None if it is an admin's, and comes after the seal of each of its seasons."""
        if not call.events or call.events[0].action == ACTION_SCORE:
            return [self._score(call, places) for places in _places(call)]
        by_season = []
        for place in call.seasons:
            judge = self._judge(call, place)
            requests = [next(judge.pending) for _ in call.events]
            if not is_too_late(judge.decision, requests):
                by_season.append([self._action(judge, request, place) for request in requests])
        by_request = zip(call.events, zip(*by_season, strict=True), strict=False)
        return [self._first_answer(call, *each) for each in by_request] or None

    def store(self, additions: Additions) -> None:
        if not self._kept:
            return
        rows: dict[str, PlayerRow] = {}
        for judge in self.judges:
            rows |= judge.dossier.lists
        head = self._at.head
        changes = [(one, one.decision.changed_standings()) for one in self.judges]
        for judge, changed in changes:
            if changed:
                dossier, held = judge.dossier, [rows[each.player_id] for each in changed]
                rows |= {row.player_id: row for row in without(held, dossier.season.uid)}
                additions.add(dossier.key, 0, dossier.rows, (), changed)
        self._at.reach_block(additions.add(head.key, head.last_block, rows, self._kept))
        for judge, changed in changes:
            if judge.at and judge.decision.kept:
                judge.at.reach_block(head.last_block)
                judge.at.note_changes(judge.decision.delta(), bool(changed), judge.decision.seats)

    def _score(self, call: Call, places: Sequence[Place]) -> WriteAnswer:
        answers, own = [], []
        for place in places:
            judge = self._judge(call, place)
            answer, kept = judge.decide(request := next(judge.pending), place)
            answers.append(answer)
            if kept and kept[-1].request is request:
                own.append(kept.pop())
                for other in self._judges[place[0]].values():
                    other.decision.remember(own[-1:] if other is not judge else ())
            self._keep(kept)
        if own:
            self._kept.append(replace(own[0], answer=summed_up([each.answer for each in own])))
        return summed_up(answers)

    def _action(self, judge: _Judge, request: WriteRequest, place: Place) -> WriteAnswer:
        answer, kept = judge.decide(request, place)
        self._keep(kept)
        return answer

    def _first_answer(
        self, call: Call, request: WriteRequest, answers: Sequence[WriteAnswer]
    ) -> WriteAnswer:
        """A retry is told of the seasons that were under way then, and not of today's."""
        if not call.route.wanders or not all(each.is_duplicate for each in answers):
            return summed_up(answers)
        first: dict[Place, WriteAnswer] = {}
        for place in call.seasons:
            for original in self._judge(call, place).decision.originals_of(request):
                # One from this transaction has no place yet.
                first[original.answer.place or place] = original.answer
        return summed_up([replace(first[at], place=at, is_duplicate=True) for at in sorted(first)])

    def _keep(self, events: Sequence[StoredEvent]) -> None:
        self._kept += [replace(each, answer=summed_up([each.answer])) for each in events]

    def _judge(self, call: Call, place: Place) -> _Judge:
        own, at, journal = self._judges[place[0]], call.seasons.get(place), self._at.season
        if at not in own:
            nowhere = InSeries(journal.uid, journal.season_id, "", *place)
            season = at.season if at else replace(journal, uid=0, in_series=nowhere)
            key = partition_key(season.uid, self._at.head.partition)
            own[at] = _Judge(at, Dossier(season, key, [], False))
        return own[at]


async def write_plainly(
    transaction: Transaction, calls: Sequence[Call]
) -> list[list[WriteAnswer] | None]:
    journals = {call.journal: _Journal(call.journal) for call in calls}
    for call in calls:
        journals[call.journal].expect(call)
    await look_up(transaction, [one.dossier for each in journals.values() for one in each.judges])
    additions = Additions()

    def decide() -> list[list[WriteAnswer] | None]:
        for journal in journals.values():
            journal.begin()
        answers = [journals[call.journal].answer(call) for call in calls]
        for journal in journals.values():
            journal.store(additions)
        return answers

    answers = await offload(EVENT_WEIGHT * sum(call.route.indexes.size for call in calls), decide)
    await additions.store(transaction)
    return answers


def _places(call: Call) -> list[list[Place]]:
    periods = call.route.periods
    return [list(zip(periods, row, strict=True)) for row in call.route.indexes.tolist()]
