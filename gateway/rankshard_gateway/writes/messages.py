"""Score events and admin actions, between the API's messages and the ledger's values. No I/O."""

from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import asdict

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.keys.columns import Ints
from rankshard.limits import check_at_most, id_fault, player_id_fault
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.groups import by_grouping, to_groups
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import LEAGUE, Note, Rules
from rankshard.model.series.answers import message_of
from rankshard.v1 import scores_pb2
from rankshard.v1.scores_pb2 import ACTION_CORRECT, ACTION_MOVE, ACTION_SCORE, OUTCOME_INVALID
from rankshard_gateway.fields import check_id, microseconds
from rankshard_gateway.values import read_metadata, read_values

_VALUES = {"score", "score_text", "tiebreaks", "tiebreak_texts"}
# The fields that each of an admin's actions may have.
_TAKES: dict[int, set[str]] = {
    ACTION_CORRECT: {*_VALUES, "score_version", "completed_at", "metadata", "groups"},
    scores_pb2.ACTION_REMOVE: set(),
    scores_pb2.ACTION_BAN: set(),
    scores_pb2.ACTION_UNBAN: set(),
    ACTION_MOVE: {"region", "groups", "profile_version"},
    scores_pb2.ACTION_SET_METADATA: {"metadata"},
    scores_pb2.ACTION_VOID: {"event_id"},
}


def check_note(field: str, text: str) -> str:
    check_at_most(f"bytes of {field}", len(text.encode()), limits.MAX_NOTE_BYTES)
    if "\0" in text:
        raise InvalidArgument(f"{field} has a NUL character")
    if field == "reason" and not text.strip():
        raise InvalidArgument("reason is missing: an admin write is audited")
    return text if text.strip() else ""


def to_request(rules: Rules, sent: scores_pb2.ScoreEvent) -> WriteRequest | WriteAnswer:
    """A malformed event gets its answer here, and is not for the ledger."""
    has = sent.HasField
    try:
        score, tiebreaks = read_values(rules, sent)
        request = WriteRequest(
            sent.player_id,
            sent.event_id,
            ACTION_SCORE,
            score,
            sent.match_id,
            sent.score_version if has("score_version") else None,
            microseconds(sent.completed_at, "completed_at") if has("completed_at") else None,
            sent.region,
            sent.profile_version if has("profile_version") else None,
            assumed_at=microseconds(sent.assumed_at, "assumed_at") if has("assumed_at") else None,
            tiebreaks=tiebreaks,
            metadata=read_metadata(rules, sent.metadata),
            groups=to_groups(rules, sent.groups) if sent.groups else "",
        )
    except InvalidArgument as error:
        return WriteAnswer(OUTCOME_INVALID, str(error))
    if request.assumed_at is not None and request.completed_at is not None:
        return WriteAnswer(OUTCOME_INVALID, "give completed_at or assumed_at, but not both")
    fault = (
        player_id_fault(request.player_id)
        or id_fault("event_id", request.event_id)
        or (request.match_id and id_fault("match_id", request.match_id))
        or (request.region and id_fault("region", request.region))
    )
    return WriteAnswer(OUTCOME_INVALID, fault) if fault else request


def to_requests(
    rules: Rules, call: scores_pb2.ApplyScoresRequest, answers: AnswerColumns
) -> tuple[Ints, list[WriteRequest]]:
    """Those that are well formed, and their rows. The others get their answers."""
    parsed = {row: to_request(rules, event) for row, event in enumerate(call.events)}
    good = {row: each for row, each in parsed.items() if isinstance(each, WriteRequest)}
    bad = {row: each for row, each in parsed.items() if isinstance(each, WriteAnswer)}
    answers.put(np.array(list(bad), np.int64), list(bad.values()))
    return np.array(list(good), np.int64), list(good.values())


def to_actions(
    rules: Rules, call: scores_pb2.AdjustPlayersRequest, actor: str
) -> list[WriteRequest]:
    check_at_most("adjustments a call", len(call.adjustments), limits.MAX_BATCH)
    check_id("request_id", call.request_id)
    note = Note(*(check_note(name, getattr(call, name)) for name in Note.__struct_fields__))
    if not call.adjustments:
        raise InvalidArgument("adjustments is empty")
    if len({each.player_id for each in call.adjustments}) != len(call.adjustments):
        raise InvalidArgument("a call may adjust each player only once")
    shared: dict[str, Any] = {
        "event_id": call.request_id,
        "note": json.encode(note).decode(),
        "actor": actor,
    }
    return [WriteRequest(**shared | _fields_of(rules, each)) for each in call.adjustments]


def _fields_of(rules: Rules, sent: scores_pb2.Adjustment) -> dict[str, Any]:
    limits.check_player_id(sent.player_id)
    if sent.action not in _TAKES:
        raise InvalidArgument(
            "action must be CORRECT, REMOVE, BAN, UNBAN, MOVE, SET_METADATA or VOID"
        )
    given = {field.name: value for field, value in sent.ListFields()}
    action, takes = scores_pb2.Action.Name(sent.action), _TAKES[sent.action]
    if sent.action == ACTION_MOVE:
        _check_move(sent)
    if extra := given.keys() - takes - {"player_id", "action"}:
        raise InvalidArgument(f"{action} takes no {' or '.join(sorted(extra))}")
    if sent.action == ACTION_CORRECT:
        if not given.keys() & {"score", "score_text"}:
            raise InvalidArgument(f"{action} needs score")
        given = {name: value for name, value in given.items() if name not in _VALUES}
        given["score"], given["tiebreaks"] = read_values(rules, sent)
    if sent.action == scores_pb2.ACTION_SET_METADATA and not rules.details:
        raise InvalidArgument(f"{action} needs a season that was created with details")
    if sent.action == scores_pb2.ACTION_VOID:
        check_id("event_id", sent.event_id)
        given["voided_event_id"] = given.pop("event_id")
    read_metadata(rules, sent.metadata)
    if sent.region:
        check_id("region", sent.region)
    if sent.groups:
        given["groups"] = to_groups(rules, sent.groups)
    if "completed_at" in given:
        given["completed_at"] = microseconds(sent.completed_at, "completed_at")
    return given


def _check_move(sent: scores_pb2.Adjustment) -> None:
    missing = [] if sent.HasField("profile_version") else ["profile_version"]
    if missing := missing + ["region or groups"] * (not sent.region and not sent.groups):
        raise InvalidArgument(f"ACTION_MOVE needs {' and '.join(missing)}")
    if LEAGUE in sent.groups:
        raise InvalidArgument("a player's league is for good, so no move can name one")


def to_history_item(rules: Rules, event: StoredEvent) -> scores_pb2.HistoryItem:
    request, answer = event.request, event.answer
    item = scores_pb2.HistoryItem(
        action=request.action,
        event_id=request.event_id,
        outcome=answer.outcome,
        message=message_of(answer),
        score=request.score,
        match_id=request.match_id,
        score_version=request.score_version,
        region=request.region,
        profile_version=request.profile_version,
        score_after=answer.score_after,
        revision=event.revision,
        actor=request.actor,
        score_text=rules.score_text(request.score),
        score_after_text=rules.score_text(answer.score_after),
        tiebreaks=request.tiebreaks,
        tiebreak_texts=rules.tiebreak_texts(request.tiebreaks),
        metadata=request.metadata or None,
        voided_event_id=request.voided_event_id or None,
        groups=by_grouping(rules, request.groups),
        **asdict(json.decode(request.note or "{}", type=Note)),
    )
    item.received_at.FromMicroseconds(event.received_at)
    if request.completed_at is not None:
        item.completed_at.FromMicroseconds(request.completed_at)
    if request.assumed_at is not None:
        item.assumed_at.FromMicroseconds(request.assumed_at)
    return item
