"""The write decision: what a batch of events does to a partition, on any ledger."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct, json
from msgspec.structs import replace

from rankshard.keys.columns import from_texts
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.details import Details
from rankshard.keys.groups import with_groups
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.groups import LEAGUE_MARK, MAIN_DIVISION, Seats, league_in
from rankshard.model.replay import voided
from rankshard.model.season import Note, PlayWindow, Rules
from rankshard.model.standing import SENT_BEFORE_ERASURE, Standing, advance, fault_in
from rankshard.v1 import scores_pb2 as pb

# Every write reads the rows that share its id, so a sender stuck on one id must not add for ever.
KEPT_ATTEMPTS = 20
_STILL_BANNED = json.encode(Note("the ban has outlasted an erasure")).decode()

Refusal = tuple[pb.Outcome.ValueType, str]


class Occasion(Struct, frozen=True):
    """All that a commit to a partition is judged by, other than its players."""

    rules: Rules
    window: PlayWindow
    is_sealed: bool
    now: int
    seats: Seats = Seats()

    @property
    def is_closed(self) -> bool:
        return self.is_sealed or self.window.is_over(self.now)


class Excluded(Struct, frozen=True):
    """What a season needs to know of an id that has been erased, or banned everywhere."""

    # Until it is readmitted.
    is_out: bool
    # 0 if that was before the season was created.
    erased_at: int = 0
    # None if the erasure left no word on that.
    is_banned: bool | None = None
    # Those of the events at hand that are known to be from before.
    old_event_ids: frozenset[str] = frozenset()
    # What the season records, if the player begins it banned.
    ban_note: str = _STILL_BANNED
    ban_actor: str = ""


@dataclass
class Decision:
    """Give it what the ledger holds on a batch's players and ids, then each event in order."""

    occasion: Occasion
    standings: dict[str, Standing] = field(default_factory=dict)
    erased: Mapping[str, Excluded] = field(default_factory=dict)
    # The events to store.
    kept: list[StoredEvent] = field(default_factory=list)
    # The new count of each division in which a seat has been taken.
    seats: dict[str, int] = field(default_factory=dict)
    # For each player who has a void: their stored events in the season, unless too many.
    pasts: Mapping[str, Sequence[StoredEvent]] = field(default_factory=dict)
    # By player and event id.
    _earlier: dict[tuple[str, str], tuple[StoredEvent, ...]] = field(default_factory=dict)
    # The first standing of each player who has changed.
    _before: dict[str, Standing] = field(default_factory=dict)

    def remember(self, earlier: Iterable[StoredEvent]) -> None:
        for event in earlier:
            ids = event.request.player_id, event.request.event_id
            self._earlier[ids] = (*self._earlier.get(ids, ()), event)

    def original_of(self, request: WriteRequest) -> StoredEvent | None:
        return next(self.originals_of(request), None)

    def originals_of(self, request: WriteRequest) -> Iterator[StoredEvent]:
        """The events that this request repeats exactly. An action in a series may have several."""
        earlier = self._earlier.get((request.player_id, request.event_id), ())
        return (old for old in earlier if request.repeats(old.request))

    def decide(self, request: WriteRequest) -> WriteAnswer:
        player_id, now = request.player_id, self.occasion.now
        refusal: Refusal | None = None
        if (erased := self.erased.get(player_id)) and erased.is_out:
            return WriteAnswer(pb.OUTCOME_SUPERSEDED, "the id is erased, and is not readmitted")
        if earlier := self._earlier.get(ids := (player_id, request.event_id), ()):
            if original := self.original_of(request):
                return replace(original.answer, is_duplicate=True)
            # An admin's request ids and the game's event ids are chosen apart, and may coincide.
            is_score = request.action == pb.ACTION_SCORE
            if any((old.request.action == pb.ACTION_SCORE) == is_score for old in earlier):
                what = "event_id" if is_score else "request_id"
                refusal = pb.OUTCOME_CONFLICT, f"the player has this {what} with other content"
        if erased and request.event_id in erased.old_event_ids:
            refusal = refusal or (pb.OUTCOME_SUPERSEDED, SENT_BEFORE_ERASURE)
        if not (refusal := refusal or self._refusal(request)) and erased:
            self._take_back(player_id, erased)
        standing = self.standings.get(player_id) or Standing(player_id)
        if refusal:
            answer = WriteAnswer(*refusal, standing.score)
            if len(earlier) >= KEPT_ATTEMPTS:
                return answer
        else:
            after, answer = self._advance(standing, request)
            self._change(standing, after)
        event = StoredEvent(request, answer, now)
        self._earlier[ids] = (*earlier, event)
        self.kept.append(event)
        return answer

    def changed_standings(self) -> list[Standing]:
        return [self.standings[player_id] for player_id in self._before]

    def delta(self) -> Delta:
        changes = zip(self._before.values(), self.changed_standings(), strict=True)
        return entry_delta(self.occasion.rules, changes)

    def _advance(self, standing: Standing, request: WriteRequest) -> tuple[Standing, WriteAnswer]:
        """A closed season's leagues take nobody new, since that could change others' rewards."""
        rules, seats, league = self.occasion.rules, self.occasion.seats, ""
        if request.action == pb.ACTION_VOID:
            own = (each for each in self.kept if each.request.player_id == request.player_id)
            stored = self.pasts.get(request.player_id)
            past = None if stored is None else [*stored, *own]
            after, outcome, message = voided(rules, standing, past, request.voided_event_id)
            return after, WriteAnswer(outcome, message, after.score)
        may_seat = rules.league_size and not self.occasion.is_sealed
        if may_seat and not league_in(rules, standing.groups):
            division = league_in(rules, request.groups) or MAIN_DIVISION
            seat = self.seats.get(division) or seats.taken[division]
            league = f"{division}{LEAGUE_MARK}{seats.league_number(rules, seat)}"
        after, outcome, message = advance(rules, standing, request, self.occasion.now, league)
        if league := league and league_in(rules, after.groups):
            self.seats[division] = seat + 1
        return after, WriteAnswer(outcome, message, after.score, league=league)

    def _change(self, before: Standing, after: Standing) -> None:
        if after != before:
            self._before.setdefault(before.player_id, before)
            self.standings[before.player_id] = after

    def _take_back(self, player_id: str, erased: Excluded) -> None:
        """A readmitted player keeps their ban, and results from before the erasure do not count."""
        old = new = self.standings.get(player_id) or Standing(player_id)
        if erased.is_banned and player_id not in self.standings:
            note, actor = erased.ban_note, erased.ban_actor
            ban = WriteRequest(player_id, "", pb.ACTION_BAN, note=note, actor=actor)
            self.kept.append(StoredEvent(ban, WriteAnswer(pb.OUTCOME_APPLIED), self.occasion.now))
            new = replace(old, banned=1)
        self._change(old, replace(new, moderated_at=max(old.moderated_at, erased.erased_at)))

    def _refusal(self, event: WriteRequest) -> Refusal | None:
        rules, window, now = self.occasion.rules, self.occasion.window, self.occasion.now
        if fault := fault_in(rules, event, now):
            return pb.OUTCOME_INVALID, fault
        if event.action != pb.ACTION_SCORE:
            return None
        time = now if event.completed_at is None else event.completed_at
        if self.occasion.is_closed:
            return pb.OUTCOME_OUT_OF_SEASON, "it arrived after the season closed"
        if window.starts_at is not None and time < window.starts_at:
            return pb.OUTCOME_OUT_OF_SEASON, "it was completed before the season started"
        if window.ends_at is not None and time >= window.ends_at:
            return pb.OUTCOME_OUT_OF_SEASON, "it was completed after the season ended"
        return None


def entry_delta(rules: Rules, changes: Iterable[tuple[Standing, Standing]]) -> Delta:
    """The entry keys that leave and join the board, given standings before and after."""
    removed, added = [], []
    for before, after in changes:
        if (old := before.entry(rules)) != (new := after.entry(rules)):
            removed += [before] if old else []
            added += [after] if new else []
    if not (rows := removed + added):
        return NO_DELTA
    tails = from_texts([row.player_id for row in rows])
    if rules.groupings:
        tails = with_groups(tails, from_texts([row.groups for row in rows]))
    if rules.details:
        tails = Details(
            np.array([row.achieved_at for row in rows]),
            from_texts([row.event_id for row in rows]),
            from_texts([row.metadata for row in rows]),
        ).after(tails)
    keys = rules.key_format.entries(
        tails,
        zip(*(row.tiebreaks for row in rows), strict=True) if rules.tiebreaks else (),
        score=[row.score or 0 for row in rows],
        time=[row.reached_at for row in rows] if rules.first_wins else 0,
        view=[row.view for row in rows] if rules.regions else 0,
    )
    return Delta(keys, np.repeat(np.array([-1, 1], np.int8), (len(removed), len(added))))
