"""A call's score events as columns. No I/O."""

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from rankshard.errors import RankshardError
from rankshard.kernels.records.blobs import have_controls
from rankshard.kernels.records.messages import split_repeated
from rankshard.keys.blobs import Blobs, Fields
from rankshard.keys.columns import Flags, Ints
from rankshard.limits import MAX_ID_BYTES
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import SECOND
from rankshard.v1.scores_pb2 import ApplyScoresRequest, ScoreEvent
from rankshard_gateway.fields import FIRST_SECOND, LAST_SECOND
from rankshard_gateway.writes.messages import to_request

_TEXTS = ("player_id", "event_id", "match_id", "region")


def to_columns(call: ApplyScoresRequest, answers: AnswerColumns) -> tuple[Ints, ScoreColumns]:
    """Those that are well formed, and their rows. The others get their answers."""
    try:
        return _to_columns(call, answers)
    except ValueError:
        # Unknown fields are rare, and looking for them takes as long as all the rest.
        call.DiscardUnknownFields()
        return _to_columns(call, answers)


def _to_columns(call: ApplyScoresRequest, answers: AnswerColumns) -> tuple[Ints, ScoreColumns]:
    # Protobuf has parsed and checked what was sent. This is its own way of writing that.
    written = call.SerializeToString()
    events = Blobs(written, *split_repeated(written, call.EVENTS_FIELD_NUMBER))
    sent = Fields(ScoreEvent.DESCRIPTOR, events)
    is_completed, is_assumed = sent.has("completed_at"), sent.has("assumed_at")
    is_good = sent.has("score") & sent.has("player_id") & sent.has("event_id")
    is_good &= ~(is_completed & is_assumed)
    times = np.zeros(len(events), np.int64)
    for name in ("completed_at", "assumed_at"):
        if sent.has(name).any():
            own, is_valid = _microseconds(sent.strings(name))
            times += own
            is_good &= is_valid
    texts = [sent.strings(name) for name in _TEXTS]
    for text in texts:
        is_good &= (text.lengths <= MAX_ID_BYTES) & ~have_controls(text)
    short = np.flatnonzero(texts[0].lengths <= 2)
    is_good[short[np.isin(texts[0][short].padded(), [b".", b".."])]] = False

    rows, bad = np.flatnonzero(is_good), np.flatnonzero(~is_good)
    answers.put(bad, [_fault_of(call.events[row]) for row in bad.tolist()])
    player_ids, event_ids, match_ids, regions = (text[rows].padded() for text in texts)
    return rows, ScoreColumns(
        player_ids,
        event_ids,
        match_ids,
        regions,
        scores=sent.integers("score")[rows],
        has_score_version=sent.has("score_version")[rows],
        score_versions=sent.integers("score_version")[rows],
        has_completed_at=is_completed[rows],
        has_assumed_at=is_assumed[rows],
        times=times[rows],
    )


def _microseconds(timestamps: Blobs) -> tuple[Ints, Flags]:
    """And whether each is valid. One that is not set gives 0."""
    fields = Fields(Timestamp.DESCRIPTOR, timestamps)
    seconds, nanos = fields.integers("seconds"), fields.integers("nanos")
    is_valid = (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND) & (np.abs(nanos) < 10**9)
    return seconds * SECOND + nanos // 1_000, is_valid


def _fault_of(event: ScoreEvent) -> WriteAnswer:
    if isinstance(answer := to_request(event), WriteAnswer):
        return answer
    raise RankshardError("an event is well formed, but cannot be put in columns")
