"""Makes a player's standing from their stored events: to check it, or to void one of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from rankshard.limits import MAX_REPLAYED_EVENTS
from rankshard.model import standing as standings
from rankshard.model.events import StoredEvent
from rankshard.model.groups import placed
from rankshard.model.season import Rules
from rankshard.model.standing import Effect, Standing, advance, fault_in
from rankshard.v1 import scores_pb2 as pb

_COUNTED = (pb.OUTCOME_APPLIED, pb.OUTCOME_UNCHANGED)
# An erasure leaves no event, so these could not be told again.
_BY_MODERATION = (
    standings.UNDATED_AND_MODERATED,
    standings.BEFORE_MODERATION,
    standings.SENT_BEFORE_ERASURE,
)


@dataclass(slots=True)
class Replay:
    """Give it each of one player's events, oldest first."""

    rules: Rules
    standing: Standing
    # No void can follow any more than these.
    _past: list[StoredEvent] = field(default_factory=list)

    def add(self, event: StoredEvent) -> None:
        request, answer = event.request, event.answer
        if answer.outcome in _COUNTED and request.action == pb.ACTION_VOID:
            self.standing, _, _ = voided(
                self.rules, self.standing, self._past, request.voided_event_id
            )
        elif answer.outcome in _COUNTED:
            now, league = event.received_at, answer.league
            self.standing, _, _ = advance(self.rules, self.standing, request, now, league)
        if len(self._past) <= MAX_REPLAYED_EVENTS:
            self._past.append(event)


def voided(
    rules: Rules, old: Standing, past: Sequence[StoredEvent] | None, event_id: str
) -> Effect:
    """Decides the player's events again without this one, those that it kept out too."""
    if past is None or len(past) > MAX_REPLAYED_EVENTS:
        cause = (
            f"this call's players have events over the limit of {MAX_REPLAYED_EVENTS:,} for voids"
        )
        return old, pb.OUTCOME_INVALID, f"{cause}; send fewer a call, or correct the score instead"
    judged = [event for event in past if _was_judged(rules, event)]
    scores = {one.request.event_id for one in judged if one.request.action == pb.ACTION_SCORE}
    if event_id not in scores:
        return old, pb.OUTCOME_INVALID, "the player has no event with that id that could count"
    void = {one.request.voided_event_id for one in judged if one.request.action == pb.ACTION_VOID}
    if event_id in void:
        return old, pb.OUTCOME_UNCHANGED, ""
    before, after = (
        _without(rules, old.player_id, judged, own) for own in (void, {*void, event_id})
    )
    # An erasure may have moved these two times.
    after = replace(after, moderated_at=max(old.moderated_at, after.moderated_at))
    if after.reached_at == before.reached_at and after.has_score_of(before):
        after = replace(after, reached_at=old.reached_at)
    is_same = replace(after, banned=0).entry(rules) == replace(old, banned=0).entry(rules)
    return after, pb.OUTCOME_UNCHANGED if is_same else pb.OUTCOME_APPLIED, ""


def _was_judged(rules: Rules, event: StoredEvent) -> bool:
    """Whether it counted, or was kept out only by the player's other events."""
    request, answer = event.request, event.answer
    if answer.outcome == pb.OUTCOME_INVALID and request.action == pb.ACTION_SCORE:
        return not fault_in(rules, request, event.received_at)
    if answer.outcome == pb.OUTCOME_SUPERSEDED:
        return answer.message not in _BY_MODERATION
    return answer.outcome in _COUNTED


def _without(
    rules: Rules, player_id: str, events: Sequence[StoredEvent], void: set[str]
) -> Standing:
    league = max(event.answer.league for event in events)
    standing = Standing(player_id, groups=league and placed(rules, "", "", False, league))
    for event in events:
        request = event.request
        is_void = request.action == pb.ACTION_SCORE and request.event_id in void
        if not is_void and request.action != pb.ACTION_VOID:
            standing, _, _ = advance(rules, standing, request, event.received_at)
    return standing
