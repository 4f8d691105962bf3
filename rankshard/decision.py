"""The write decision: what a batch of events does to a partition, on any ledger."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from rankshard.columns import from_texts
from rankshard.delta import NO_DELTA, Delta
from rankshard.limits import MAX_AHEAD_SECONDS
from rankshard.season import SECOND, Rules, Window
from rankshard.standing import Event, Standing, advance
from rankshard.v1.scores_pb2 import (
    ACTION_SCORE,
    OUTCOME_CONFLICT,
    OUTCOME_INVALID,
    OUTCOME_OUT_OF_SEASON,
    OUTCOME_SUPERSEDED,
    Outcome,
)
from rankshard.v1.seasons_pb2 import OPERATOR_SUM

# Every write reads the rows that share its id, so a sender stuck on one id must not add for ever.
KEPT_ATTEMPTS = 20

_content = attrgetter(
    "action",
    "score",
    "match_id",
    "score_version",
    "completed_at",
    "region",
    "profile_version",
    "note",
)

Refusal = tuple[Outcome.ValueType, str]


def erasure_digest(season_uid: int, player_id: str, event_id: str = "") -> bytes:
    """Recognises an erased player, or one of their events, without holding the id."""
    text = f"{player_id}\0{event_id}".encode()
    return hashlib.blake2b(text, digest_size=16, key=str(abs(season_uid)).encode()).digest()


@dataclass
class Decision:
    """Give it what the ledger holds on a batch's players and ids, then each event in order."""

    rules: Rules
    window: Window
    is_sealed: bool
    now: int
    # That of the partition's last event.
    sequence: int
    standings: dict[str, Standing] = field(default_factory=dict)
    # When each digest was erased.
    erased: Mapping[bytes, int] = field(default_factory=dict)
    # The events to store.
    kept: list[Event] = field(default_factory=list)
    _earlier: dict[tuple[str, str], dict[object, Event]] = field(default_factory=dict)
    # The first standing of each player who has changed.
    _before: dict[str, Standing] = field(default_factory=dict)

    def remember(self, earlier: Iterable[Event]) -> None:
        for event in earlier:
            self._earlier.setdefault((event.player_id, event.event_id), {})[_content(event)] = event

    def original_of(self, event: Event) -> Event | None:
        """The event that this one repeats exactly."""
        return self._earlier.get((event.player_id, event.event_id), {}).get(_content(event))

    def decide(self, event: Event) -> Event:
        """Fills in the event's answer and returns it, or returns the event that it repeats."""
        player_id, content = event.player_id, _content(event)
        earlier = self._earlier.setdefault((player_id, event.event_id), {})
        refusal: Refusal | None = None
        if earlier:
            if original := earlier.get(content):
                return original
            # An admin's request ids and the game's event ids are chosen apart, and may coincide.
            is_score = event.action == ACTION_SCORE
            if any((old.action == ACTION_SCORE) == is_score for old in earlier.values()):
                what = "event_id" if is_score else "request_id"
                refusal = OUTCOME_CONFLICT, f"the player has this {what} with other content"
            event.attempt = 1 + max(old.attempt for old in earlier.values())

        event.received_at = self.now
        refusal = refusal or self._refusal(event)
        standing = self.standings.get(player_id) or Standing(event.season_uid, player_id)
        is_kept = not refusal or event.attempt < KEPT_ATTEMPTS
        if self.erased and (erased := self._erasure_refusal(event, refusal)):
            refusal, is_kept = erased, False
        if refusal:
            event.outcome, event.message = refusal
        else:
            before = standing
            standing, event.outcome, event.message = advance(self.rules, before, event)
            if standing != before:
                self._before.setdefault(player_id, before)
                self.standings[player_id] = standing
        event.score_after = standing.score
        if is_kept:
            self.sequence += 1
            event.sequence = self.sequence
            earlier[content] = event
            self.kept.append(event)
        return event

    def changed_standings(self) -> list[Standing]:
        return [self.standings[player_id] for player_id in self._before]

    def delta(self) -> Delta:
        changes = zip(self._before.values(), self.changed_standings(), strict=True)
        return entry_delta(self.rules, changes)

    def _refusal(self, event: Event) -> Refusal | None:
        rules, window, time = self.rules, self.window, event.completed_at
        if event.score is not None and not rules.min_score <= event.score <= rules.max_score:
            return OUTCOME_INVALID, f"score is outside {rules.min_score} to {rules.max_score}"
        if event.score_version is not None and rules.operator == OPERATOR_SUM:
            return OUTCOME_INVALID, "score_version has no meaning under the operator sum"
        if event.region and event.region not in rules.regions:
            return OUTCOME_INVALID, f"region {event.region!r} is not one of the season's"
        if not 0 <= event.time <= self.now + MAX_AHEAD_SECONDS * SECOND:
            what = "assumed_at" if time is None else "completed_at"
            when = (
                "before 1970" if event.time < 0 else f"over {MAX_AHEAD_SECONDS // 60} minutes ahead"
            )
            return OUTCOME_INVALID, f"{what} is {when}"
        if event.action != ACTION_SCORE:
            return None
        time = self.now if time is None else time
        if self.is_sealed or window.is_over(self.now):
            return OUTCOME_OUT_OF_SEASON, "it arrived after the season closed"
        if window.starts_at is not None and time < window.starts_at:
            return OUTCOME_OUT_OF_SEASON, "it was completed before the season started"
        if window.ends_at is not None and time >= window.ends_at:
            return OUTCOME_OUT_OF_SEASON, "it was completed after the season ended"
        return None

    def _erasure_refusal(self, event: Event, refusal: Refusal | None) -> Refusal | None:
        """An erased id comes back only with a new result that counts. Nothing else is stored."""
        erased_at = self.erased.get(erasure_digest(event.season_uid, event.player_id))
        if erased_at is None:
            return None
        is_old = erasure_digest(event.season_uid, event.player_id, event.event_id) in self.erased
        if is_old or (event.completed_at is not None and event.completed_at < erased_at):
            return refusal or (OUTCOME_SUPERSEDED, "it was completed before the player was erased")
        if event.assumed_at is not None:
            return refusal or (OUTCOME_SUPERSEDED, "it has no time, and the player was erased")
        if event.player_id in self.standings:
            return None
        if event.action != ACTION_SCORE:
            return OUTCOME_SUPERSEDED, "the player has been erased"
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
