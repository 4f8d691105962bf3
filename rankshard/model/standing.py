"""A player's standing, and what one event or admin action does to it."""

from msgspec import Struct
from msgspec.structs import replace

from rankshard.model.events import WriteRequest
from rankshard.model.season import Rules
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import OPERATOR_BEST, OPERATOR_SUM


class Standing(Struct, frozen=True, gc=False):
    """What the ledger keeps of a player."""

    player_id: str
    score: int | None = None
    # When the score was reached. It breaks ties under `first`.
    reached_at: int = 0
    view: int = 0
    banned: int = 0
    # Under `latest`, the event that the score comes from. Its time is 0 if that was only assumed.
    completed_at: int = 0
    event_id: str = ""
    score_version: int | None = None
    profile_version: int | None = None
    # When the latest correction, removal or erasure was made.
    moderated_at: int = 0


# The standing afterwards, the outcome, and the cause of a refusal.
Effect = tuple[Standing, pb.Outcome.ValueType, str]


def advance(rules: Rules, standing: Standing, event: WriteRequest, now: int) -> Effect:
    """For an event that is valid, in season, and received `now`. A replay gives the same."""
    if event.action == pb.ACTION_SCORE:
        return _score(rules, standing, event, now)
    if event.action == pb.ACTION_CORRECT:
        return _correct(standing, event, now)
    if event.action == pb.ACTION_MOVE:
        if _is_outdated(event.profile_version, standing.profile_version):
            cause = f"profile_version is not above {standing.profile_version}"
            return standing, pb.OUTCOME_SUPERSEDED, cause
        view = rules.regions.index(event.region) + 1
        moved = replace(standing, view=view, profile_version=event.profile_version)
        return _effect(moved, view != standing.view)
    if event.action in (pb.ACTION_BAN, pb.ACTION_UNBAN):
        banned = int(event.action == pb.ACTION_BAN)
        return _effect(replace(standing, banned=banned), banned != standing.banned)
    removed = replace(standing, score=None, completed_at=0, event_id="", moderated_at=now)
    return _effect(removed, standing.score is not None)


def _effect(standing: Standing, has_changed: bool) -> Effect:
    return standing, pb.OUTCOME_APPLIED if has_changed else pb.OUTCOME_UNCHANGED, ""


def _is_outdated(version: int | None, highest: int | None) -> bool:
    return version is not None and highest is not None and version <= highest


def _score(rules: Rules, old: Standing, event: WriteRequest, now: int) -> Effect:
    time, version, is_undated = event.time(now), event.score_version, event.assumed_at is not None
    if old.banned:
        return old, pb.OUTCOME_BANNED, "the player is banned"
    if version is None:
        version = old.score_version
    elif _is_outdated(version, old.score_version):
        return old, pb.OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    if is_undated and old.moderated_at:
        cause = "it has no time, and the player was corrected, removed or erased"
        return old, pb.OUTCOME_SUPERSEDED, cause
    if time < old.moderated_at:
        return (
            old,
            pb.OUTCOME_SUPERSEDED,
            "it was completed before a correction, removal or erasure",
        )

    sent = event.score or 0
    if is_undated and old.completed_at and sent != old.score:
        return old, pb.OUTCOME_SUPERSEDED, "it has no time, and the player's latest result has one"
    score, reached_at, new = old.score, old.reached_at, old
    # A result with a real time is taken to be later than any with none.
    latest = old.completed_at > 0, reached_at, old.event_id
    if is_undated and sent == score and rules.operator != OPERATOR_SUM:
        # It may be the very result that the player has, so it cannot move them in their tie.
        pass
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
            return old, pb.OUTCOME_INVALID, cause
    elif not old.event_id or (not is_undated, time, event.event_id) > latest:
        # The time moves with an equal score too, so that the order of arrival does not matter.
        score, reached_at = sent, time
        new = replace(old, completed_at=0 if is_undated else time, event_id=event.event_id)

    view = old.view or (rules.regions.index(event.region) + 1 if event.region else 0)
    new = replace(new, score=score, reached_at=reached_at, view=view, score_version=version)
    has_moved = rules.first_wins and reached_at != old.reached_at
    has_changed = score != old.score or has_moved or view != old.view
    return new, pb.OUTCOME_APPLIED if has_changed else pb.OUTCOME_UNCHANGED, ""


def _correct(old: Standing, event: WriteRequest, now: int) -> Effect:
    if _is_outdated(event.score_version, old.score_version):
        return old, pb.OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    reached_at = event.completed_at
    if reached_at is None:
        reached_at = old.reached_at if event.score == old.score else now
    new = replace(
        old,
        score=event.score,
        reached_at=reached_at,
        completed_at=0,
        event_id="",
        score_version=old.score_version if event.score_version is None else event.score_version,
        moderated_at=now,
    )
    return _effect(new, new.score != old.score or reached_at != old.reached_at)
