"""A call's score events as columns. No I/O."""

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from rankshard.errors import InvalidArgument, RankshardError
from rankshard.kernels.records.blobs import have_controls, have_nuls
from rankshard.kernels.records.messages import split_each, split_repeated
from rankshard.keys.blobs import Blobs, Fields
from rankshard.keys.columns import Flags, Ints, Keys, spread
from rankshard.keys.groups import join_groups
from rankshard.limits import MAX_GROUP_BYTES, MAX_ID_BYTES, MAX_METADATA_BYTES
from rankshard.model.events import WriteAnswer
from rankshard.model.groups import LEAGUE_MARK
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.model.season import LEAGUE, SECOND, Rules
from rankshard.v1.scores_pb2 import ApplyScoresRequest, ScoreEvent
from rankshard_gateway.fields import FIRST_SECOND, LAST_SECOND
from rankshard_gateway.values import read_values
from rankshard_gateway.writes.messages import to_request

_TEXTS = ("player_id", "event_id", "match_id", "region")
_GROUP = ScoreEvent.GroupsEntry.DESCRIPTOR


def to_columns(
    rules: Rules, call: ApplyScoresRequest, answers: AnswerColumns
) -> tuple[Ints, ScoreColumns]:
    """Those that are well formed, and their rows. The others get their answers."""
    try:
        return _to_columns(rules, call, answers)
    except ValueError:
        # Unknown fields are rare, and looking for them takes as long as all the rest.
        call.DiscardUnknownFields()
        return _to_columns(rules, call, answers)


def _to_columns(
    rules: Rules, call: ApplyScoresRequest, answers: AnswerColumns
) -> tuple[Ints, ScoreColumns]:
    # Protobuf has parsed and checked what was sent. This is its own way of writing that.
    written = call.SerializeToString()
    events = Blobs(written, *split_repeated(written, call.EVENTS_FIELD_NUMBER))
    sent = Fields(ScoreEvent.DESCRIPTOR, events)
    is_completed, is_assumed = sent.has("completed_at"), sent.has("assumed_at")
    scores, tiebreaks, is_good = _values(rules, call, sent)
    is_good &= sent.has("player_id") & sent.has("event_id") & ~(is_completed & is_assumed)
    metadata = sent.strings("metadata")
    if sent.has("metadata").any():
        is_good &= (metadata.lengths <= MAX_METADATA_BYTES * rules.details) & ~have_nuls(metadata)
    groups = np.zeros(len(events), "S1")
    if sent.has("groups").any():
        groups, faulty = _groups(rules, events)
        is_good[faulty] = False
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
    answers.put(bad, [_fault_of(rules, call.events[row]) for row in bad.tolist()])
    player_ids, event_ids, match_ids, regions = (text[rows].padded() for text in texts)
    return rows, ScoreColumns(
        player_ids,
        event_ids,
        match_ids,
        regions,
        scores=scores[rows],
        has_score_version=sent.has("score_version")[rows],
        score_versions=sent.integers("score_version")[rows],
        has_completed_at=is_completed[rows],
        has_assumed_at=is_assumed[rows],
        times=times[rows],
        metadata=metadata[rows].padded(),
        tiebreaks=tiebreaks[rows],
        groups=groups[rows],
        has_profile_version=sent.has("profile_version")[rows],
        profile_versions=sent.integers("profile_version")[rows],
    )


def _values(rules: Rules, call: ApplyScoresRequest, sent: Fields) -> tuple[Ints, Ints, Flags]:
    """Each event's score and tie-breaks, and whether they are well formed."""
    scores, packed, count = sent.integers("score"), sent.strings("tiebreaks"), len(rules.tiebreaks)
    tiebreaks, is_good = packed.numbers(count), sent.has("score") & (packed.lengths == 8 * count)
    for row in np.flatnonzero(sent.has("score_text") | sent.has("tiebreak_texts")).tolist():
        try:
            scores[row], own = read_values(rules, call.events[row])
        except InvalidArgument:
            is_good[row] = False
        else:
            is_good[row] = True
            if own:
                tiebreaks[row] = own
    return scores, tiebreaks, is_good


def _groups(rules: Rules, events: Blobs) -> tuple[Keys, Ints]:
    """Each event's, and the rows of those whose groups are not well formed."""
    starts, lengths, owners = split_each(events, ScoreEvent.GROUPS_FIELD_NUMBER)
    items = Fields(_GROUP, Blobs(events.data, starts, lengths))
    names, values = items.strings("key"), items.strings("value")
    is_fit = (values.lengths > 0) & (values.lengths <= MAX_GROUP_BYTES) & ~have_controls(values)
    is_taken, columns = np.zeros(len(owners), np.bool_), []
    for name in map(str.encode, rules.groupings):
        own = is_fit & (names.lengths == len(name)) & (names.beginnings(len(name)) == name)
        if name == LEAGUE.encode() and own.any():
            own[own] = np.strings.find(values[own].padded(), LEAGUE_MARK.encode()) < 0
        columns.append(spread(values[own].padded(), owners[own], len(events)))
        is_taken |= own
    return join_groups(columns or [np.zeros(len(events), "S1")]), owners[~is_taken]


def _microseconds(timestamps: Blobs) -> tuple[Ints, Flags]:
    """And whether each is valid. One that is not set gives 0."""
    fields = Fields(Timestamp.DESCRIPTOR, timestamps)
    seconds, nanos = fields.integers("seconds"), fields.integers("nanos")
    is_valid = (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND) & (np.abs(nanos) < 10**9)
    return seconds * SECOND + nanos // 1_000, is_valid


def _fault_of(rules: Rules, event: ScoreEvent) -> WriteAnswer:
    if isinstance(answer := to_request(rules, event), WriteAnswer):
        return answer
    raise RankshardError("an event is well formed, but cannot be put in columns")
