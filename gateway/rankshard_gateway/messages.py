"""Between the API's messages and the ledger's records. Requests are checked here. No I/O."""

from collections.abc import Sequence

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from msgspec import json

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.ledger.keys import Key
from rankshard.limits import check_at_most, id_fault, player_id_fault
from rankshard.season import SECOND, Note, Revision, Rules, Season, Window
from rankshard.standing import Event
from rankshard.v1 import operations_pb2, scores_pb2, seasons_pb2
from rankshard.v1.scores_pb2 import ACTION_CORRECT, ACTION_MOVE, ACTION_SCORE, OUTCOME_INVALID

# The years 1 to 9999, as in RFC 3339.
_SECONDS = range(-62_135_596_800, 253_402_300_800)
_LONGEST_GRACE_DAYS = 3_650


def microseconds(time: Timestamp | Duration, field: str) -> int:
    if time.seconds not in _SECONDS or abs(time.nanos) >= 10**9:
        raise InvalidArgument(f"{field} is not a valid time")
    return time.seconds * SECOND + time.nanos // 1_000


def page_limit(limit: int, default: int) -> int:
    if limit < 0:
        raise InvalidArgument("limit cannot be negative")
    check_at_most("entries a page", limit, limits.MAX_PAGE)
    return limit or default


def check_id(field: str, text: str) -> None:
    if fault := id_fault(field, text):
        raise InvalidArgument(fault)


def check_note(field: str, text: str) -> str:
    check_at_most(f"bytes of {field}", len(text.encode()), limits.MAX_NOTE_BYTES)
    if "\0" in text:
        raise InvalidArgument(f"{field} has a NUL character")
    if field == "reason" and not text.strip():
        raise InvalidArgument("reason is missing: an admin write is audited")
    return text if text.strip() else ""


def check_window(window: Window) -> Window:
    if not 0 <= window.grace <= _LONGEST_GRACE_DAYS * 86_400 * SECOND:
        raise InvalidArgument(f"grace must be from 0 to {_LONGEST_GRACE_DAYS:,} days")
    start, end = window.starts_at, window.ends_at
    if start is not None and end is not None and start >= end:
        raise InvalidArgument("ends_at must be after starts_at")
    return window


def to_rules(season: seasons_pb2.Season) -> Rules:
    enums = (
        ("order", seasons_pb2.Order, season.order),
        ("operator", seasons_pb2.Operator, season.operator),
        ("ties", seasons_pb2.Ties, season.ties),
    )
    for field, enum, value in enums:
        if value not in enum.values():
            raise InvalidArgument(f"{field} {value} is unknown")
    check_at_most("regions", len(season.regions), limits.MAX_REGIONS)
    for region in season.regions:
        check_id("a region's name", region)
    if len(set(season.regions)) != len(season.regions):
        raise InvalidArgument("a region is named twice")
    rules = Rules(
        descending=season.order != seasons_pb2.ORDER_ASC,
        operator=season.operator or seasons_pb2.OPERATOR_BEST,
        first_wins=season.ties == seasons_pb2.TIES_FIRST,
        min_score=season.min_score if season.HasField("min_score") else limits.MIN_SCORE,
        max_score=season.max_score if season.HasField("max_score") else limits.MAX_SCORE,
        regions=tuple(season.regions),
    )
    if rules.min_score > rules.max_score:
        raise InvalidArgument("min_score is above max_score")
    return rules


def to_window(season: seasons_pb2.Season) -> Window:
    given = {
        field.name: microseconds(value, field.name)
        for field, value in season.ListFields()
        if field.name in Window.__struct_fields__
    }
    return check_window(Window(**given))


def from_season(season: Season) -> seasons_pb2.Season:
    rules, window = season.rules, season.window
    message = seasons_pb2.Season(
        season_id=season.season_id,
        order=seasons_pb2.ORDER_DESC if rules.descending else seasons_pb2.ORDER_ASC,
        operator=rules.operator,
        ties=seasons_pb2.TIES_FIRST if rules.first_wins else seasons_pb2.TIES_SHARED,
        min_score=rules.min_score,
        max_score=rules.max_score,
        regions=rules.regions,
        state=season.state,
        revision=season.revision,
        problem=season.problem,
        pruned=season.pruned,
    )
    message.grace.FromMicroseconds(window.grace)
    message.created_at.FromMicroseconds(season.created_at)
    if window.starts_at is not None:
        message.starts_at.FromMicroseconds(window.starts_at)
    if window.ends_at is not None:
        message.ends_at.FromMicroseconds(window.ends_at)
    return message


def from_revision(season: Season, revision: Revision, is_admin: bool) -> seasons_pb2.Revision:
    message = seasons_pb2.Revision(
        season_id=season.season_id,
        revision=revision.number,
        leaderboard_version=season.version_of(revision.number),
        total=revision.count,
        checksum=f"{revision.checksum:016x}",
    )
    message.finalized_at.FromMicroseconds(revision.finalized_at)
    if is_admin:
        _add_audit(message, revision.actor, revision.note)
    return message


def from_key(key: Key) -> operations_pb2.Key:
    message = operations_pb2.Key(name=key.name, role=key.role)
    message.created_at.FromMicroseconds(key.created_at)
    if key.revoked_at is not None:
        message.revoked_at.FromMicroseconds(key.revoked_at)
    return message


def to_event(season_uid: int, sent: scores_pb2.ScoreEvent) -> Event:
    """A malformed one comes back with its answer already, and is not for the ledger."""
    has = sent.HasField
    event = Event(
        season_uid,
        sent.player_id,
        sent.event_id,
        ACTION_SCORE,
        sent.score,
        sent.match_id,
        sent.score_version if has("score_version") else None,
        None,
        sent.region,
    )
    fault = (
        player_id_fault(event.player_id)
        or id_fault("event_id", event.event_id)
        or (not event.score and not has("score") and "score is missing")
        or (event.match_id and id_fault("match_id", event.match_id))
        or (event.region and id_fault("region", event.region))
    )
    try:
        if has("completed_at"):
            event.completed_at = microseconds(sent.completed_at, "completed_at")
        if has("assumed_at"):
            event.assumed_at = microseconds(sent.assumed_at, "assumed_at")
            if event.completed_at is not None:
                fault = "give completed_at or assumed_at, but not both"
    except InvalidArgument as error:
        fault = str(error)
    if fault:
        event.outcome, event.message = OUTCOME_INVALID, fault
    return event


def to_actions(
    season_uid: int, request: scores_pb2.AdjustPlayersRequest, actor: str
) -> list[Event]:
    check_at_most("adjustments a call", len(request.adjustments), limits.MAX_BATCH)
    check_id("request_id", request.request_id)
    note = Note(*(check_note(name, getattr(request, name)) for name in Note.__struct_fields__))
    stored_note = json.encode(note).decode()
    events = [
        Event(
            season_uid,
            each.player_id,
            request.request_id,
            each.action,
            note=stored_note,
            actor=actor,
        )
        for each in request.adjustments
    ]
    if not events:
        raise InvalidArgument("adjustments is empty")
    if len({event.player_id for event in events}) != len(events):
        raise InvalidArgument("a call may adjust each player only once")
    for event, sent in zip(events, request.adjustments, strict=True):
        _fill_action(event, sent)
    return events


def _fill_action(event: Event, sent: scores_pb2.Adjustment) -> None:
    limits.check_player_id(sent.player_id)
    if not ACTION_CORRECT <= sent.action <= ACTION_MOVE:
        raise InvalidArgument("action must be CORRECT, REMOVE, BAN, UNBAN or MOVE")
    given = {field.name: value for field, value in sent.ListFields()}
    required = {ACTION_CORRECT: {"score"}, ACTION_MOVE: {"region", "profile_version"}}.get(
        sent.action, set()
    )
    optional = {"score_version", "completed_at"} if sent.action == ACTION_CORRECT else set()
    action = scores_pb2.Action.Name(sent.action)
    if missing := required - given.keys():
        raise InvalidArgument(f"{action} needs {' and '.join(sorted(missing))}")
    if extra := given.keys() - required - optional - {"player_id", "action"}:
        raise InvalidArgument(f"{action} takes no {' or '.join(sorted(extra))}")
    if sent.region:
        check_id("region", sent.region)
    for name, value in given.items():
        setattr(event, name, microseconds(value, name) if name == "completed_at" else value)


def add_results(
    response: scores_pb2.ApplyScoresResponse | scores_pb2.AdjustPlayersResponse,
    events: Sequence[Event],
    answers: Sequence[Event],
) -> None:
    """`answers` leaves out the malformed events, which were never given a time."""
    add = response.results.add
    pending = iter(answers)
    for event in events:
        answer = event if event.outcome and not event.received_at else next(pending)
        if answer is event and not event.message:
            add(outcome=event.outcome, score=event.score_after)
        else:
            add(
                outcome=answer.outcome,
                score=answer.score_after,
                duplicate=answer is not event,
                message=answer.message,
            )


def to_history_item(event: Event) -> scores_pb2.HistoryItem:
    item = scores_pb2.HistoryItem(
        action=event.action,
        event_id=event.event_id,
        outcome=event.outcome,
        message=event.message,
        score=event.score,
        match_id=event.match_id,
        score_version=event.score_version,
        region=event.region,
        profile_version=event.profile_version,
        score_after=event.score_after,
        revision=event.revision,
    )
    item.received_at.FromMicroseconds(event.received_at)
    if event.completed_at is not None:
        item.completed_at.FromMicroseconds(event.completed_at)
    if event.assumed_at is not None:
        item.assumed_at.FromMicroseconds(event.assumed_at)
    if event.note:
        _add_audit(item, event.actor, json.decode(event.note, type=Note))
    return item


def _add_audit(
    message: seasons_pb2.Revision | scores_pb2.HistoryItem, actor: str, note: Note
) -> None:
    message.actor, message.reason = actor, note.reason
    message.evidence, message.approver = note.evidence, note.approver
