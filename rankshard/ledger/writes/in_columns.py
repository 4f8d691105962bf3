"""Decides and stores new score events in columns. An event's outcome stays 0 if it is left over."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.kernels.records.blobs import hold_words
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Flags, Ints, has_texts, side_by_side, stable_order, to_texts
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import blocks, entries, standings
from rankshard.ledger.formats.blocks import BLOCK_EVENTS, BlockRow
from rankshard.ledger.formats.entries import ENTRY_BYTES, Digests
from rankshard.ledger.formats.rows import PlayerRows, split_key
from rankshard.ledger.players import storing
from rankshard.ledger.players.exclusions import Exclusions, find_tombstones
from rankshard.ledger.writes.locked import Locked
from rankshard.model.column_decision import Batch, Decided, decide_columns
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.runtime.tasks import offload

# An event takes about as long as this many keys.
_EVENT_WEIGHT = 4


@dataclass(frozen=True)
class _Sorted:
    partitions: Sequence[Locked]
    batch: Batch
    # For each event: its place as it was sent, and the digest of its id.
    order: Ints
    digests: Digests
    # For each player.
    keys: Ints


async def write_in_columns(
    transaction: Transaction, calls: Sequence[tuple[Locked, ScoreColumns]]
) -> list[AnswerColumns]:
    if not calls:
        return []
    ends = np.cumsum([len(events) for _, events in calls])
    weight = _EVENT_WEIGHT * int(ends[-1])
    work = await offload(weight, lambda: _sort(calls))
    rows = await transaction.find_players(work.keys, work.batch.player_ids)
    is_passed_over = await _may_be_erased(transaction, work, rows)
    is_passed_over[work.batch.owners[await _may_be_retries(transaction, work, rows)]] = True

    def decide() -> tuple[Decided, PlayerRows, list[BlockRow]]:
        before = standings.decode_columns(rows.standings)
        decided = decide_columns(work.batch, before, is_passed_over)
        return decided, *_to_store(work, rows, decided)

    decided, changed, new_blocks = await offload(weight, decide)
    await storing.store(transaction, changed, new_blocks)
    outcomes, scores = np.empty((2, ends[-1]), np.int64)
    outcomes[work.order] = decided.outcomes * decided.is_decided[work.batch.owners]
    scores[work.order] = decided.scores
    answers = list(map(AnswerColumns, np.split(outcomes, ends[:-1]), np.split(scores, ends[:-1])))
    if has_texts(decided.messages):
        _add_messages(answers, ends, work.order, decided)
    return answers


def _add_messages(answers: list[AnswerColumns], ends: Ints, order: Ints, decided: Decided) -> None:
    rows = np.flatnonzero(decided.messages != b"")
    calls = ends.searchsorted(order[rows], side="right")
    places = order[rows] - np.append(0, ends)[calls]
    columns = calls, places, decided.outcomes[rows], decided.messages[rows], decided.scores[rows]
    for call, place, outcome, text, score in zip(*(each.tolist() for each in columns), strict=True):
        answers[call].others[place] = WriteAnswer(outcome, text.decode(), score)


def _sort(calls: Sequence[tuple[Locked, ScoreColumns]]) -> _Sorted:
    """Into the table's order, so that neighbouring rows share their pages."""
    partitions = sorted({at for at, _ in calls}, key=lambda at: at.head.key)
    numbers = {at: number for number, at in enumerate(partitions)}
    sent = ScoreColumns.join([events for _, events in calls])
    of_event = np.repeat([numbers[at] for at, _ in calls], [len(events) for _, events in calls])
    order = stable_order(side_by_side(of_event.astype(">u4"), sent.player_ids))
    of_event, events = of_event[order], sent.take(order)
    ids = events.player_ids
    is_first = np.concatenate([[True], (ids[1:] != ids[:-1]) | (of_event[1:] != of_event[:-1])])
    firsts = np.flatnonzero(is_first)
    of_player, occasions = of_event[firsts], [at.occasion for at in partitions]
    batch = Batch(occasions, events, is_first.cumsum() - 1, ids.take(firsts), of_player)
    keys = np.array([at.head.key for at in partitions])[of_player]
    return _Sorted(partitions, batch, order, entries.digests_of(events.event_ids), keys)


async def _may_be_erased(transaction: Transaction, work: _Sorted, rows: PlayerRows) -> Flags:
    """For each player."""
    flags, player_ids = np.zeros(len(rows), np.bool_), rows.player_ids
    new = np.flatnonzero(rows.standings.lengths == 0)
    if len(new) and (exclusions := await Exclusions.read(transaction)):
        names = to_texts(player_ids.take(new))
        found = await exclusions.find(names)
        flags[new] = [name in found for name in names]
    has_tombstones = np.array([at.head.has_tombstones for at in work.partitions])
    if len(old := np.flatnonzero(has_tombstones[work.batch.occasion_numbers])):
        pairs = zip(rows.keys[old].tolist(), to_texts(player_ids.take(old)), strict=True)
        ids = [(split_key(key)[0], player_id, "") for key, player_id in pairs]
        tombstones = await find_tombstones(transaction, ids)
        flags[old] |= [each in tombstones for each in ids]
    return flags


async def _may_be_retries(transaction: Transaction, work: _Sorted, rows: PlayerRows) -> Flags:
    """For each event: whether its player has its digest already, or twice in this batch."""
    owners, digests = work.batch.owners, work.digests
    flags = hold_words(rows.recents[owners], digests, ENTRY_BYTES)
    if len(rows) < len(owners):
        order = (marks := owners << 32 | digests).argsort()
        flags[order[1:][marks[order[1:]] == marks[order[:-1]]]] = True
    if len(far := np.flatnonzero(rows.spilled[owners])):
        numbers = entries.chunk_numbers(digests[far], rows.spilled[owners[far]])
        marks = owners[far] << 32 | ~numbers
        _, firsts, of_event = np.unique(marks, return_index=True, return_inverse=True)
        players = owners[far[firsts]]
        names = to_texts(rows.player_ids.take(players))
        wanted = rows.keys[players].tolist(), names, numbers[firsts].tolist()
        chunks = await transaction.find_spills(*wanted)
        flags[far] |= hold_words(chunks[of_event], digests[far], ENTRY_BYTES)
    return flags


def _to_store(
    work: _Sorted, rows: PlayerRows, decided: Decided
) -> tuple[PlayerRows, list[BlockRow]]:
    """Also tells each partition what is stored in it."""
    batch, partitions = work.batch, work.partitions
    players = np.flatnonzero(decided.is_decided)
    kept = np.flatnonzero(decided.is_decided[batch.owners])
    if not len(kept):
        return rows.take(players), []
    owners = batch.owners[kept]
    of_event = batch.occasion_numbers[owners]
    counts = np.bincount(of_event, minlength=len(partitions)).tolist()
    pointers = np.concatenate(
        [
            blocks.pointers_after(at.head.last_block, n)
            for at, n in zip(partitions, counts, strict=True)
        ]
    )
    times = np.array([at.head.now for at in partitions])[of_event]
    outcomes, scores = decided.outcomes[kept], decided.scores[kept]
    tiebreak_counts = batch.tiebreak_counts()
    texts = {"league": decided.leagues.take(kept), "message": decided.messages.take(kept)}
    events = blocks.encode_columns(
        batch.events.take(kept), tiebreak_counts[owners], outcomes, scores, times, **texts
    )

    sizes = np.bincount(owners, minlength=len(rows))[players] * ENTRY_BYTES
    added = Blobs.adjacent(entries.to_entries(work.digests[kept], pointers), sizes)
    old = rows.take(players)
    new = standings.encode_columns(decided.standings.take(players), tiebreak_counts[players])
    changed = PlayerRows(
        old.keys, old.player_ids, new, old.recents + added, old.spilled, old.places
    )

    has_changed = np.zeros(len(partitions), np.bool_)
    has_changed[batch.occasion_numbers[decided.has_changed]] = True
    for number, (at, count) in enumerate(zip(partitions, counts, strict=True)):
        if count:
            last_block = at.head.last_block + -(-count // BLOCK_EVENTS)
            at.note_stored(last_block, decided.deltas[number], bool(has_changed[number]))
            at.note_seats(decided.seats[number])
    return changed, blocks.from_columns(rows.keys[owners], pointers, events)
