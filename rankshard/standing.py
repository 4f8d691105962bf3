"""A player's standing, and what one event or admin action does to it."""

from msgspec import Struct
from msgspec.structs import replace

from rankshard.season import Rules
from rankshard.v1.scores_pb2 import (
    ACTION_BAN,
    ACTION_CORRECT,
    ACTION_MOVE,
    ACTION_SCORE,
    ACTION_UNBAN,
    OUTCOME_APPLIED,
    OUTCOME_BANNED,
    OUTCOME_INVALID,
    OUTCOME_SUPERSEDED,
    OUTCOME_UNCHANGED,
    OUTCOME_UNSPECIFIED,
    Action,
    Outcome,
)
from rankshard.v1.seasons_pb2 import OPERATOR_BEST, OPERATOR_SUM


class Event(Struct, gc=False):
    """A score event or an admin action: a row of the events table, in its order."""

    season_uid: int
    player_id: str
    event_id: str
    # From here to `note` is the content as sent, by which a retry is known.
    action: Action.ValueType = ACTION_SCORE
    score: int | None = None
    match_id: str = ""
    score_version: int | None = None
    completed_at: int | None = None
    region: str = ""
    profile_version: int | None = None
    # An admin's Note, as JSON.
    note: str = ""
    actor: str = ""
    # How many earlier rows have this player and id.
    attempt: int = 0
    # Its place among its partition's events.
    sequence: int = 0
    received_at: int = 0
    revision: int = 0
    outcome: Outcome.ValueType = OUTCOME_UNSPECIFIED
    message: str = ""
    score_after: int | None = None
    # Set on an old result whose time is unknown: the time by which it ranks. A retry may differ.
    assumed_at: int | None = None

    @property
    def time(self) -> int:
        if self.completed_at is not None:
            return self.completed_at
        return self.received_at if self.assumed_at is None else self.assumed_at


class Standing(Struct, frozen=True, gc=False):
    """A row of the players table, in its order."""

    season_uid: int
    player_id: str
    score: int | None = None
    # When the score was reached. It breaks ties under `first`.
    reached_at: int = 0
    view: int = 0
    banned: int = 0
    # Under `latest`, the event that the score comes from.
    completed_at: int = 0
    event_id: str = ""
    score_version: int | None = None
    profile_version: int | None = None
    # When the latest correction or removal was made.
    fence: int = 0


# The standing afterwards, the outcome, and the cause of a refusal.
Verdict = tuple[Standing, Outcome.ValueType, str]


def advance(rules: Rules, standing: Standing, event: Event) -> Verdict:
    """For an event that is valid and in season. Replaying the events gives the same standings."""
    if event.action == ACTION_SCORE:
        return _score(rules, standing, event)
    if event.action == ACTION_CORRECT:
        return _correct(standing, event)
    if event.action == ACTION_MOVE:
        if _is_outdated(event.profile_version, standing.profile_version):
            cause = f"profile_version is not above {standing.profile_version}"
            return standing, OUTCOME_SUPERSEDED, cause
        view = rules.regions.index(event.region) + 1
        moved = replace(standing, view=view, profile_version=event.profile_version)
        return _verdict(moved, view != standing.view)
    if event.action in (ACTION_BAN, ACTION_UNBAN):
        banned = int(event.action == ACTION_BAN)
        return _verdict(replace(standing, banned=banned), banned != standing.banned)
    removed = replace(standing, score=None, completed_at=0, event_id="", fence=event.received_at)
    return _verdict(removed, standing.score is not None)


def _verdict(standing: Standing, has_changed: bool) -> Verdict:
    return standing, OUTCOME_APPLIED if has_changed else OUTCOME_UNCHANGED, ""


def _is_outdated(version: int | None, highest: int | None) -> bool:
    return version is not None and highest is not None and version <= highest


def _score(rules: Rules, old: Standing, event: Event) -> Verdict:
    time, version, is_undated = event.time, event.score_version, event.assumed_at is not None
    if old.banned:
        return old, OUTCOME_BANNED, "the player is banned"
    if version is None:
        version = old.score_version
    elif _is_outdated(version, old.score_version):
        return old, OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    if is_undated and old.fence:
        return old, OUTCOME_SUPERSEDED, "it has no time, and the player was corrected or removed"
    if time < old.fence:
        return old, OUTCOME_SUPERSEDED, "it was completed before a correction or removal"

    sent = event.score or 0
    score, reached_at, completed_at, event_id = old.score, old.reached_at, old.completed_at, ""
    if is_undated and sent == score and rules.operator != OPERATOR_SUM:
        # It may be the very result that the player has, so it cannot move them in their tie.
        event_id = old.event_id
    elif rules.operator == OPERATOR_BEST:
        if score is None or (sent > score if rules.descending else sent < score):
            score, reached_at = sent, time
        elif sent == score and rules.first_wins:
            reached_at = min(reached_at, time)
    elif rules.operator == OPERATOR_SUM:
        if score is None:
            score, reached_at = sent, time
        elif sent:
            score, reached_at = score + sent, max(reached_at, time)
        if not rules.min_score <= score <= rules.max_score:
            cause = f"the sum {score} is outside {rules.min_score} to {rules.max_score}"
            return old, OUTCOME_INVALID, cause
    elif score is None or (time, event.event_id) > (completed_at, old.event_id):
        # The time moves with an equal score too, so that the order of arrival does not matter.
        score, reached_at, completed_at, event_id = sent, time, time, event.event_id
    else:
        event_id = old.event_id

    view = old.view or (rules.regions.index(event.region) + 1 if event.region else 0)
    new = Standing(
        old.season_uid,
        old.player_id,
        score,
        reached_at,
        view,
        0,
        completed_at,
        event_id,
        version,
        old.profile_version,
        old.fence,
    )
    has_moved = rules.first_wins and reached_at != old.reached_at
    has_changed = score != old.score or has_moved or view != old.view
    return new, OUTCOME_APPLIED if has_changed else OUTCOME_UNCHANGED, ""


def _correct(old: Standing, event: Event) -> Verdict:
    if _is_outdated(event.score_version, old.score_version):
        return old, OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    reached_at = event.completed_at
    if reached_at is None:
        reached_at = old.reached_at if event.score == old.score else event.received_at
    new = replace(
        old,
        score=event.score,
        reached_at=reached_at,
        completed_at=0,
        event_id="",
        score_version=old.score_version if event.score_version is None else event.score_version,
        fence=event.received_at,
    )
    return _verdict(new, new.score != old.score or reached_at != old.reached_at)
