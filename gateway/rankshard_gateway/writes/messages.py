"""Score events and admin actions, between the API's messages and the ledger's values. No I/O."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import asdict

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.keys.blobs import to_messages
from rankshard.keys.columns import Ints
from rankshard.limits import check_at_most, id_fault, player_id_fault
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import Note
from rankshard.v1 import scores_pb2
from rankshard.v1.scores_pb2 import ACTION_CORRECT, ACTION_MOVE, ACTION_SCORE, OUTCOME_INVALID
from rankshard_gateway.fields import check_id, microseconds


def check_note(field: str, text: str) -> str:
    check_at_most(f"bytes of {field}", len(text.encode()), limits.MAX_NOTE_BYTES)
    if "\0" in text:
        raise InvalidArgument(f"{field} has a NUL character")
    if field == "reason" and not text.strip():
        raise InvalidArgument("reason is missing: an admin write is audited")
    return text if text.strip() else ""


def to_request(sent: scores_pb2.ScoreEvent) -> WriteRequest | WriteAnswer:
    """A malformed event gets its answer here, and is not for the ledger."""
    has = sent.HasField
    try:
        request = WriteRequest(
            sent.player_id,
            sent.event_id,
            ACTION_SCORE,
            sent.score,
            sent.match_id,
            sent.score_version if has("score_version") else None,
            microseconds(sent.completed_at, "completed_at") if has("completed_at") else None,
            sent.region,
            assumed_at=microseconds(sent.assumed_at, "assumed_at") if has("assumed_at") else None,
        )
    except InvalidArgument as error:
        return WriteAnswer(OUTCOME_INVALID, str(error))
    if request.assumed_at is not None and request.completed_at is not None:
        return WriteAnswer(OUTCOME_INVALID, "give completed_at or assumed_at, but not both")
    fault = (
        player_id_fault(request.player_id)
        or id_fault("event_id", request.event_id)
        or (not request.score and not has("score") and "score is missing")
        or (request.match_id and id_fault("match_id", request.match_id))
        or (request.region and id_fault("region", request.region))
    )
    return WriteAnswer(OUTCOME_INVALID, fault) if fault else request


def to_requests(
    call: scores_pb2.ApplyScoresRequest, answers: AnswerColumns
) -> tuple[Ints, list[WriteRequest]]:
    """Those that are well formed, and their rows. The others get their answers."""
    parsed = dict(enumerate(map(to_request, call.events)))
    good = {row: each for row, each in parsed.items() if isinstance(each, WriteRequest)}
    bad = {row: each for row, each in parsed.items() if isinstance(each, WriteAnswer)}
    answers.put(np.array(list(bad), np.int64), list(bad.values()))
    return np.array(list(good), np.int64), list(good.values())


def to_actions(call: scores_pb2.AdjustPlayersRequest, actor: str) -> list[WriteRequest]:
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
    return [WriteRequest(**shared | _fields_of(each)) for each in call.adjustments]


def _fields_of(sent: scores_pb2.Adjustment) -> dict[str, Any]:
    limits.check_player_id(sent.player_id)
    if not ACTION_CORRECT <= sent.action <= ACTION_MOVE:
        raise InvalidArgument("action must be CORRECT, REMOVE, BAN, UNBAN or MOVE")
    given = {field.name: value for field, value in sent.ListFields()}
    needs = {ACTION_CORRECT: {"score"}, ACTION_MOVE: {"region", "profile_version"}}
    required = needs.get(sent.action, set())
    optional = {"score_version", "completed_at"} if sent.action == ACTION_CORRECT else set()
    action = scores_pb2.Action.Name(sent.action)
    if missing := required - given.keys():
        raise InvalidArgument(f"{action} needs {' and '.join(sorted(missing))}")
    if extra := given.keys() - required - optional - {"player_id", "action"}:
        raise InvalidArgument(f"{action} takes no {' or '.join(sorted(extra))}")
    if sent.region:
        check_id("region", sent.region)
    if "completed_at" in given:
        given["completed_at"] = microseconds(sent.completed_at, "completed_at")
    return given


def add_results(
    response: scores_pb2.ApplyScoresResponse | scores_pb2.AdjustPlayersResponse,
    answers: Sequence[WriteAnswer],
) -> None:
    add = response.results.add
    for answer in answers:
        # Each field that is named costs time, even an empty one.
        result = add(outcome=answer.outcome, score=answer.score_after)
        if answer.message or answer.is_duplicate:
            result.message, result.duplicate = answer.message, answer.is_duplicate


def add_answers(response: scores_pb2.ApplyScoresResponse, answers: AnswerColumns) -> None:
    count = len(answers.outcomes)
    if len(answers.others) == count:
        add_results(response, [answers.others[row] for row in range(count)])
        return
    fields = {"outcome": (answers.outcomes, None), "score": (answers.scores, None)}
    results = to_messages(scores_pb2.Result.DESCRIPTOR, fields, response.RESULTS_FIELD_NUMBER)
    response.MergeFromString(results.data)
    for row, answer in answers.others.items():
        result = response.results[row]
        result.message, result.duplicate = answer.message, answer.is_duplicate
        if answer.score_after is None:
            result.ClearField("score")
        else:
            result.score = answer.score_after


def to_history_item(event: StoredEvent) -> scores_pb2.HistoryItem:
    request, answer = event.request, event.answer
    item = scores_pb2.HistoryItem(
        action=request.action,
        event_id=request.event_id,
        outcome=answer.outcome,
        message=answer.message,
        score=request.score,
        match_id=request.match_id,
        score_version=request.score_version,
        region=request.region,
        profile_version=request.profile_version,
        score_after=answer.score_after,
        revision=event.revision,
        actor=request.actor,
        **asdict(json.decode(request.note or "{}", type=Note)),
    )
    item.received_at.FromMicroseconds(event.received_at)
    if request.completed_at is not None:
        item.completed_at.FromMicroseconds(request.completed_at)
    if request.assumed_at is not None:
        item.assumed_at.FromMicroseconds(request.assumed_at)
    return item
