"""A player's standing, and what one event or admin action does to it."""

from operator import add

from msgspec import Struct
from msgspec.structs import replace

from rankshard.limits import MAX_AHEAD_SECONDS, MAX_SCORE, MIN_SCORE
from rankshard.model.events import WriteRequest
from rankshard.model.groups import passed_over, placed
from rankshard.model.season import Rules, latest_time
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import OPERATOR_BEST, OPERATOR_SUM

# These are stored, and a replay knows them by their text.
UNDATED_AND_MODERATED = "it has no time, and the player was corrected, removed or erased"
BEFORE_MODERATION = "it was completed before a correction, removal or erasure"
SENT_BEFORE_ERASURE = "it was sent before an erasure"


class Standing(Struct, frozen=True, gc=False):
    """What the ledger keeps of a player."""

    player_id: str
    score: int | None = None
    # When the score was reached. It breaks ties under `first`.
    reached_at: int = 0
    view: int = 0
    banned: int = 0
    # Under `latest`, the event that the score comes from. Its time is 0 if that was only assumed.
    # With details, the id is kept under every operator.
    completed_at: int = 0
    event_id: str = ""
    score_version: int | None = None
    profile_version: int | None = None
    # When the latest correction, removal or erasure was made.
    moderated_at: int = 0
    tiebreaks: tuple[int, ...] = ()
    # With details, these and the event id are shown. The time is 0 if it was only assumed.
    metadata: str = ""
    achieved_at: int = 0
    # As `groups.py` has them.
    groups: str = ""

    def has_score_of(self, other: "Standing | WriteRequest") -> bool:
        return self.score == other.score and self.tiebreaks == other.tiebreaks

    def without_details(self) -> "Standing":
        return replace(self, event_id="", metadata="", achieved_at=0)

    def entry(self, rules: Rules) -> tuple[object, ...] | None:
        """All that a board holds of them, if they are on it."""
        if self.score is None or self.banned:
            return None
        time = self.reached_at if rules.first_wins else 0
        details = rules.details and (self.event_id, self.metadata, self.achieved_at)
        return self.player_id, self.score, self.tiebreaks, time, self.view, details, self.groups


# The standing afterwards, the outcome, and the result's message.
Effect = tuple[Standing, pb.Outcome.ValueType, str]


def fault_in(rules: Rules, event: WriteRequest, now: int) -> str:
    """Why it is invalid for any player, or "" if it is not."""
    is_total = event.action == pb.ACTION_CORRECT
    lowest, highest = rules.total_range if is_total else rules.score_range
    if event.score is not None and not lowest <= event.score <= highest:
        write = rules.format.write
        return f"score is outside {write(lowest)} to {write(highest)}"
    if event.score_version is not None and rules.operator == OPERATOR_SUM:
        return "score_version has no meaning under the operator sum"
    if event.region and event.region not in rules.regions:
        return f"region {event.region!r} is not one of the season's"
    if not 0 <= (ranked_at := event.time(now)) <= latest_time(now):
        what = "assumed_at" if event.completed_at is None else "completed_at"
        ahead = f"over {MAX_AHEAD_SECONDS // 60} minutes ahead"
        return f"{what} is {'before 1970' if ranked_at < 0 else ahead}"
    return ""


def advance(
    rules: Rules, standing: Standing, event: WriteRequest, now: int, league: str = ""
) -> Effect:
    """For an event that is valid, in season, and received `now`. A replay gives the same.

    If a score or a correction counts, and the player has no league, they get this one.
    """
    if event.action in (pb.ACTION_SCORE, pb.ACTION_CORRECT):
        apply = _score if event.action == pb.ACTION_SCORE else _correct
        after, outcome, _ = effect = apply(rules, standing, event, now)
        if not rules.groupings or outcome not in (pb.OUTCOME_APPLIED, pb.OUTCOME_UNCHANGED):
            return effect
        groups = placed(rules, standing.groups, event.groups, _may_move(standing, event), league)
        if groups != standing.groups:
            after, outcome = replace(after, groups=groups), pb.OUTCOME_APPLIED
        return after, outcome, passed_over(rules, groups, event.groups)
    if event.action == pb.ACTION_MOVE:
        if _is_outdated(event.profile_version, standing.profile_version):
            cause = f"profile_version is not above {standing.profile_version}"
            return standing, pb.OUTCOME_SUPERSEDED, cause
        view = _view_named(rules, event) or standing.view
        groups = event.groups and placed(rules, standing.groups, event.groups, True, "")
        groups = groups or standing.groups
        moved = replace(standing, view=view, groups=groups, profile_version=event.profile_version)
        return _effect(moved, (view, groups) != (standing.view, standing.groups))
    if event.action in (pb.ACTION_BAN, pb.ACTION_UNBAN):
        banned = int(event.action == pb.ACTION_BAN)
        return _effect(replace(standing, banned=banned), banned != standing.banned)
    if event.action == pb.ACTION_SET_METADATA:
        if standing.score is None:
            return standing, pb.OUTCOME_INVALID, "the player has no score"
        changed = replace(standing, metadata=event.metadata)
        return _effect(changed, changed != standing)
    removed = replace(standing, score=None, tiebreaks=(), completed_at=0, moderated_at=now)
    return _effect(removed.without_details(), standing.score is not None)


def _effect(standing: Standing, has_changed: bool) -> Effect:
    return standing, pb.OUTCOME_APPLIED if has_changed else pb.OUTCOME_UNCHANGED, ""


def _is_outdated(version: int | None, highest: int | None) -> bool:
    return version is not None and highest is not None and version <= highest


def _may_move(standing: Standing, event: WriteRequest) -> bool:
    version = event.profile_version
    return version is not None and not _is_outdated(version, standing.profile_version)


def _view_named(rules: Rules, event: WriteRequest) -> int:
    return rules.regions.index(event.region) + 1 if event.region else 0


def _score(rules: Rules, old: Standing, event: WriteRequest, now: int) -> Effect:
    time, version, is_undated = event.time(now), event.score_version, event.assumed_at is not None
    if old.banned:
        return old, pb.OUTCOME_BANNED, "the player is banned"
    if version is None:
        version = old.score_version
    elif _is_outdated(version, old.score_version):
        return old, pb.OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    if is_undated and old.moderated_at:
        return old, pb.OUTCOME_SUPERSEDED, UNDATED_AND_MODERATED
    if time < old.moderated_at:
        return old, pb.OUTCOME_SUPERSEDED, BEFORE_MODERATION

    if is_undated and old.completed_at and not old.has_score_of(event):
        return old, pb.OUTCOME_SUPERSEDED, "it has no time, and the player's latest result has one"

    dated_at = 0 if is_undated else time
    if rules.operator == OPERATOR_SUM:
        new = _added(old, event, time)
        if cause := _total_fault(rules, new):
            return old, pb.OUTCOME_INVALID, cause
        last = old.achieved_at, old.event_id
        is_source = old.score is None or (dated_at, event.event_id) > last
    elif is_source := _replaces(rules, old, event, time):
        new = replace(old, score=event.score, tiebreaks=event.tiebreaks, reached_at=time)
        if rules.operator != OPERATOR_BEST:
            new = replace(new, completed_at=dated_at, event_id=event.event_id)
    else:
        new = old
    if is_source and rules.details:
        new = replace(new, event_id=event.event_id, metadata=event.metadata, achieved_at=dated_at)
    new = replace(new, view=old.view or _view_named(rules, event), score_version=version)
    if _may_move(old, event):
        view = _view_named(rules, event) or old.view
        new = replace(new, view=view, profile_version=event.profile_version)
    return _effect(new, new.entry(rules) != old.entry(rules))


def _replaces(rules: Rules, old: Standing, event: WriteRequest, time: int) -> bool:
    is_same, is_undated = old.has_score_of(event), event.assumed_at is not None
    if is_undated and is_same:
        # It may be the very result that the player has, so it cannot move them in their tie.
        return False
    if rules.operator != OPERATOR_BEST:
        # A result with a real time is taken to be later than any with none. The time moves with
        # an equal score too, so that the order of arrival does not matter.
        latest = old.completed_at > 0, old.reached_at, old.event_id
        return not old.event_id or (not is_undated, time, event.event_id) > latest
    if is_same:
        return rules.first_wins and time < old.reached_at
    sent = event.score or 0, *event.tiebreaks
    return old.score is None or rules.is_better(sent, (old.score, *old.tiebreaks))


def _added(old: Standing, event: WriteRequest, time: int) -> Standing:
    if old.score is None:
        return replace(old, score=event.score, tiebreaks=event.tiebreaks, reached_at=time)
    if not event.score and not any(event.tiebreaks):
        return old
    return replace(
        old,
        score=old.score + (event.score or 0),
        tiebreaks=tuple(map(add, old.tiebreaks, event.tiebreaks)),
        reached_at=max(old.reached_at, time),
    )


def _total_fault(rules: Rules, standing: Standing) -> str:
    total, write = standing.score or 0, rules.format.write
    lowest, highest = rules.total_range
    if not lowest <= total <= highest:
        if total < lowest and rules.min_total is not None:
            return f"the sum {write(total)} is below min_total, {write(lowest)}"
        if total > highest and rules.max_total is not None:
            return f"the sum {write(total)} is above max_total, {write(highest)}"
        return f"the sum {write(total)} is outside {write(lowest)} to {write(highest)}"
    for rule, value in zip(rules.tiebreaks, standing.tiebreaks, strict=True):
        if not MIN_SCORE <= value <= MAX_SCORE:
            return f"the sum of the tie-break {rule.name} does not fit in signed 64 bits"
    return ""


def _correct(rules: Rules, old: Standing, event: WriteRequest, now: int) -> Effect:
    if _is_outdated(event.score_version, old.score_version):
        return old, pb.OUTCOME_SUPERSEDED, f"score_version is not above {old.score_version}"
    reached_at, is_same = event.completed_at, old.has_score_of(event)
    if reached_at is None:
        reached_at = old.reached_at if is_same else now
    new = replace(
        old,
        score=event.score,
        tiebreaks=event.tiebreaks,
        reached_at=reached_at,
        completed_at=0,
        event_id="",
        score_version=old.score_version if event.score_version is None else event.score_version,
        moderated_at=now,
    )
    has_changed = not is_same or reached_at != old.reached_at
    if not rules.details:
        return _effect(new, has_changed)
    # What was said of a run that no longer counts must not stay beside another score.
    metadata = event.metadata or (old.metadata if is_same else "")
    achieved_at = old.achieved_at if is_same and event.completed_at is None else reached_at
    is_as_before = ("", metadata, achieved_at) == (old.event_id, old.metadata, old.achieved_at)
    new = replace(new, metadata=metadata, achieved_at=achieved_at)
    return _effect(new, has_changed or not is_as_before)
