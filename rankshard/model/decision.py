"""The write decision: what a batch of events does to a partition, on any ledger."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from rankshard.keys.columns import from_texts
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.limits import MAX_AHEAD_SECONDS
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import SECOND, PlayWindow, Rules
from rankshard.model.standing import Standing, advance
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import OPERATOR_SUM

# Every write reads the rows that share its id, so a sender stuck on one id must not add for ever.
KEPT_ATTEMPTS = 20

Refusal = tuple[pb.Outcome.ValueType, str]


def erasure_digest(season_uid: int, player_id: str, event_id: str = "") -> bytes:
    """Recognises an erased player, or one of their events, without holding the id."""
    text = f"{player_id}\0{event_id}".encode()
    return hashlib.blake2b(text, digest_size=16, key=str(season_uid).encode()).digest()


@dataclass
class Decision:
    """Give it what the ledger holds on a batch's players and ids, then each event in order."""

    season_uid: int
    rules: Rules
    window: PlayWindow
    is_sealed: bool
    now: int
    # That of the partition's last event.
    sequence: int
    standings: dict[str, Standing] = field(default_factory=dict)
    # When each digest was erased.
    erased: Mapping[bytes, int] = field(default_factory=dict)
    # The events to store.
    kept: list[StoredEvent] = field(default_factory=list)
    # By player and event id.
    _earlier: dict[tuple[str, str], tuple[StoredEvent, ...]] = field(default_factory=dict)
    # The first standing of each player who has changed.
    _before: dict[str, Standing] = field(default_factory=dict)

    def remember(self, earlier: Iterable[StoredEvent]) -> None:
        for event in earlier:
            ids = event.request.player_id, event.request.event_id
            self._earlier[ids] = (*self._earlier.get(ids, ()), event)

    def original_of(self, request: WriteRequest) -> StoredEvent | None:
        """The event that this request repeats exactly."""
        earlier = self._earlier.get((request.player_id, request.event_id), ())
        return next((old for old in earlier if request.repeats(old.request)), None)

    def decide(self, request: WriteRequest) -> WriteAnswer:
        player_id, attempt = request.player_id, 0
        refusal: Refusal | None = None
        if earlier := self._earlier.get(ids := (player_id, request.event_id), ()):
            if original := self.original_of(request):
                return replace(original.answer, is_duplicate=True)
            # An admin's request ids and the game's event ids are chosen apart, and may coincide.
            is_score = request.action == pb.ACTION_SCORE
            if any((old.request.action == pb.ACTION_SCORE) == is_score for old in earlier):
                what = "event_id" if is_score else "request_id"
                refusal = pb.OUTCOME_CONFLICT, f"the player has this {what} with other content"
            attempt = 1 + max(old.attempt for old in earlier)
        refusal = refusal or self._refusal(request)
        standing = self.standings.get(player_id) or Standing(player_id)
        if self.erased and (erased := self._erasure_refusal(request, refusal)):
            return WriteAnswer(*erased, standing.score)
        if refusal:
            answer = WriteAnswer(*refusal, standing.score)
            if attempt >= KEPT_ATTEMPTS:
                return answer
        else:
            after, outcome, message = advance(self.rules, standing, request, self.now)
            answer = WriteAnswer(outcome, message, after.score)
            if after != standing:
                self._before.setdefault(player_id, standing)
                self.standings[player_id] = after
        self.sequence += 1
        event = StoredEvent(request, answer, self.now, self.sequence, attempt)
        self._earlier[ids] = (*earlier, event)
        self.kept.append(event)
        return answer

    def changed_standings(self) -> list[Standing]:
        return [self.standings[player_id] for player_id in self._before]

    def delta(self) -> Delta:
        changes = zip(self._before.values(), self.changed_standings(), strict=True)
        return entry_delta(self.rules, changes)

    def _refusal(self, event: WriteRequest) -> Refusal | None:
        rules, window, time = self.rules, self.window, event.completed_at
        if event.score is not None and not rules.min_score <= event.score <= rules.max_score:
            return pb.OUTCOME_INVALID, f"score is outside {rules.min_score} to {rules.max_score}"
        if event.score_version is not None and rules.operator == OPERATOR_SUM:
            return pb.OUTCOME_INVALID, "score_version has no meaning under the operator sum"
        if event.region and event.region not in rules.regions:
            return pb.OUTCOME_INVALID, f"region {event.region!r} is not one of the season's"
        if not 0 <= (ranked_at := event.time(self.now)) <= self.now + MAX_AHEAD_SECONDS * SECOND:
            what = "assumed_at" if time is None else "completed_at"
            ahead = f"over {MAX_AHEAD_SECONDS // 60} minutes ahead"
            return pb.OUTCOME_INVALID, f"{what} is {'before 1970' if ranked_at < 0 else ahead}"
        if event.action != pb.ACTION_SCORE:
            return None
        time = self.now if time is None else time
        if self.is_sealed or window.is_over(self.now):
            return pb.OUTCOME_OUT_OF_SEASON, "it arrived after the season closed"
        if window.starts_at is not None and time < window.starts_at:
            return pb.OUTCOME_OUT_OF_SEASON, "it was completed before the season started"
        if window.ends_at is not None and time >= window.ends_at:
            return pb.OUTCOME_OUT_OF_SEASON, "it was completed after the season ended"
        return None

    def _erasure_refusal(self, event: WriteRequest, refusal: Refusal | None) -> Refusal | None:
        """An erased id comes back only with a new result that counts. Nothing else is stored."""
        erased_at = self.erased.get(erasure_digest(self.season_uid, event.player_id))
        if erased_at is None:
            return None
        is_old = erasure_digest(self.season_uid, event.player_id, event.event_id) in self.erased
        if is_old or (event.completed_at is not None and event.completed_at < erased_at):
            cause = "it was completed before the player was erased"
            return refusal or (pb.OUTCOME_SUPERSEDED, cause)
        if event.assumed_at is not None:
            return refusal or (pb.OUTCOME_SUPERSEDED, "it has no time, and the player was erased")
        if event.player_id in self.standings:
            return None
        if event.action != pb.ACTION_SCORE:
            return pb.OUTCOME_SUPERSEDED, "the player has been erased"
        return refusal


def entry_delta(rules: Rules, changes: Iterable[tuple[Standing, Standing]]) -> Delta:
    """The entry keys that leave and join the board, given standings before and after."""
    removed, added = [], []
    for before, after in changes:
        if before.score is not None and not before.banned:
            is_same = (
                before.score == after.score
                and before.view == after.view
                and not after.banned
                and (before.reached_at == after.reached_at or not rules.first_wins)
            )
            if is_same and before.player_id == after.player_id:
                continue
            removed.append(before)
        if after.score is not None and not after.banned:
            added.append(after)
    if not (rows := removed + added):
        return NO_DELTA
    keys = rules.key_format.entries(
        from_texts([row.player_id for row in rows]),
        score=[row.score or 0 for row in rows],
        time=[row.reached_at for row in rows] if rules.first_wins else 0,
        view=[row.view for row in rows] if rules.regions else 0,
    )
    return Delta(keys, np.repeat(np.array([-1, 1], np.int8), (len(removed), len(added))))
