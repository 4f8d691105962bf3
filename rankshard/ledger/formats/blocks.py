"""Events as blocks hold them. A pointer is a block's number, and then a place in the block."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankshard.internal.v2 import ledger_pb2 as pb
from rankshard.keys.blobs import Blobs, FieldColumn, set_fields, to_messages
from rankshard.keys.columns import Ints, Keys, has_texts
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.series.answers import summed_up
from rankshard.v1.scores_pb2 import ACTION_SCORE

# Few enough that one is cheap to read, and that several fit a page of the database.
BLOCK_EVENTS = 32
_SAID = ("outcome", "score_after", "message", "league")


class BlockRow(NamedTuple):
    key: int
    number: int
    # How many events of each kind it has.
    scores: int
    actions: int
    body: bytes

    @staticmethod
    def of(key: int, number: int, block: pb.Block) -> "BlockRow":
        actions = sum(event.HasField("action") for event in block.events)
        filled = sum(event.outcome > 0 for event in block.events)
        return BlockRow(key, number, filled - actions, actions, block.SerializeToString())


def pointers_after(last_block: int, count: int) -> Ints:
    """Each commit begins a new block."""
    return np.arange(count) + (last_block + 1) * BLOCK_EVENTS


def encode(key: int, last_block: int, events: Sequence[StoredEvent]) -> list[BlockRow]:
    rows = []
    for number, start in enumerate(range(0, len(events), BLOCK_EVENTS), last_block + 1):
        block = pb.Block()
        for event in events[start : start + BLOCK_EVENTS]:
            _add(block, event)
        rows.append(BlockRow.of(key, number, block))
    return rows


def decode(block: pb.Block, player_id: str, pointer: int) -> StoredEvent:
    fields = set_fields(block.events[pointer % BLOCK_EVENTS])
    said = fields.pop("outcome"), fields.pop("message", ""), fields.pop("score_after", None)
    answer = WriteAnswer(*said, league=fields.pop("league", ""))
    if verdicts := fields.pop("verdicts", None):
        answer = summed_up(list(map(_from_verdict, verdicts.each)))
    times = fields.pop("received_at", 0), fields.pop("revision", 0)
    request = WriteRequest(player_id, fields.pop("event_id", ""), **fields)
    return StoredEvent(request, answer, *times, pointer)


def encode_columns(
    sent: ScoreColumns,
    tiebreak_counts: Ints,
    received_at: Ints,
    answers: Mapping[str, FieldColumn],
) -> Blobs:
    """Each event as it lies in a block, so that adjacent ones make one."""
    columns: dict[str, FieldColumn] = {
        "event_id": (sent.event_ids, None),
        "score": (sent.scores, None),
        "match_id": (sent.match_ids, None),
        "score_version": (sent.score_versions, sent.has_score_version),
        "completed_at": (sent.times, sent.has_completed_at),
        "region": (sent.regions, None),
        "assumed_at": (sent.times, sent.has_assumed_at),
        **answers,
        "received_at": (received_at, None),
        "metadata": (sent.metadata, None),
    }
    columns |= texts_in_use(groups=sent.groups)
    if sent.has_profile_version.any():
        columns["profile_version"] = sent.profile_versions, sent.has_profile_version
    if sent.tiebreaks.size:
        columns["tiebreaks"] = Blobs.of_numbers(sent.tiebreaks, tiebreak_counts), None
    return to_messages(pb.StoredEvent.DESCRIPTOR, columns, pb.Block.EVENTS_FIELD_NUMBER)


def texts_in_use(**texts: Keys) -> dict[str, FieldColumn]:
    return {name: (column, None) for name, column in texts.items() if has_texts(column)}


def encode_verdicts(verdicts: Mapping[str, FieldColumn], counts: Ints) -> Blobs:
    """The field of that name, for events that each have so many of these."""
    each = to_messages(pb.Verdict.DESCRIPTOR, verdicts, pb.Verdicts.EACH_FIELD_NUMBER)
    return Blobs.adjacent(each.tobytes(), np.add.reduceat(each.lengths, counts.cumsum() - counts))


def from_columns(keys: Ints, pointers: Ints, events: Blobs) -> list[BlockRow]:
    firsts = np.flatnonzero(pointers % BLOCK_EVENTS == 0)
    bodies = Blobs(events.data, events.starts[firsts], np.add.reduceat(events.lengths, firsts))
    numbers, counts = pointers[firsts] // BLOCK_EVENTS, np.diff(firsts, append=len(pointers))
    columns = keys[firsts].tolist(), numbers.tolist(), counts.tolist(), [0] * len(firsts)
    return list(map(BlockRow, *columns, bodies.tolist()))


def _add(block: pb.Block, event: StoredEvent) -> None:
    request, answer = event.request, event.answer
    block.events.add(
        event_id=request.event_id,
        action=None if request.action == ACTION_SCORE else request.action,
        score=request.score,
        match_id=request.match_id,
        score_version=request.score_version,
        completed_at=request.completed_at,
        region=request.region,
        assumed_at=request.assumed_at,
        outcome=answer.outcome,
        score_after=answer.score_after,
        received_at=event.received_at,
        message=answer.message,
        profile_version=request.profile_version,
        note=request.note,
        actor=request.actor,
        revision=event.revision,
        tiebreaks=request.tiebreaks or None,
        metadata=request.metadata,
        groups=request.groups,
        voided_event_id=request.voided_event_id,
        league=answer.league,
        verdicts=pb.Verdicts(each=map(_to_verdict, answer.seasons)) if answer.seasons else None,
    )


def _to_verdict(answer: WriteAnswer) -> pb.Verdict:
    period, index = answer.place or (0, 0)
    fields = {name: getattr(answer, name) for name in _SAID}
    return pb.Verdict(period=period, index=index, **fields)


def _from_verdict(verdict: pb.Verdict) -> WriteAnswer:
    fields = set_fields(verdict)
    return WriteAnswer(place=(fields.pop("period", 0), fields.pop("index", 0)), **fields)
