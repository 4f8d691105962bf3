"""Decides and stores new score events in columns. An event's outcome stays 0 if it is left over."""

from collections.abc import Sequence

import numpy as np

from rankshard.keys.blobs import FieldColumn
from rankshard.keys.columns import Flags, Ints, has_texts, to_texts
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import blocks, standings
from rankshard.ledger.formats.blocks import BlockRow
from rankshard.ledger.formats.rows import PlayerRows, split_key
from rankshard.ledger.players import storing
from rankshard.ledger.players.exclusions import find_tombstones
from rankshard.ledger.writes import sorting
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.sorting import EVENT_WEIGHT, Sorted
from rankshard.model.column_decision import Decided, decide_columns
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns, ScoreColumns
from rankshard.runtime.tasks import offload


async def write_in_columns(
    transaction: Transaction, calls: Sequence[tuple[Locked, ScoreColumns]]
) -> list[AnswerColumns]:
    if not calls:
        return []
    ends = np.cumsum([len(events) for _, events in calls])
    weight = EVENT_WEIGHT * int(ends[-1])
    work = await offload(weight, lambda: sorting.sort(calls))
    rows = await transaction.find_players(work.keys, work.batch.player_ids)
    is_passed_over = await sorting.may_be_erased(transaction, rows.player_ids, rows.standings)
    is_passed_over |= await _may_have_tombstones(transaction, work, rows)
    is_passed_over[work.batch.owners[await sorting.may_be_retries(transaction, work, rows)]] = True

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


async def _may_have_tombstones(transaction: Transaction, work: Sorted, rows: PlayerRows) -> Flags:
    """For each player."""
    flags = np.zeros(len(rows), np.bool_)
    has_tombstones = np.array([at.head.has_tombstones for at in work.partitions])
    if len(old := np.flatnonzero(has_tombstones[work.batch.occasion_numbers])):
        pairs = zip(rows.keys[old].tolist(), to_texts(rows.player_ids.take(old)), strict=True)
        ids = [(split_key(key)[0], player_id, "") for key, player_id in pairs]
        tombstones = await find_tombstones(transaction, ids)
        flags[old] = [each in tombstones for each in ids]
    return flags


def _to_store(
    work: Sorted, rows: PlayerRows, decided: Decided
) -> tuple[PlayerRows, list[BlockRow]]:
    """Also tells each partition what is stored in it."""
    players = np.flatnonzero(decided.is_decided)
    kept = np.flatnonzero(decided.is_decided[work.batch.owners])
    if not len(kept):
        return rows.take(players), []
    texts = {"league": decided.leagues.take(kept), "message": decided.messages.take(kept)}
    answers: dict[str, FieldColumn] = {
        "outcome": (decided.outcomes[kept], None),
        "score_after": (decided.scores[kept], None),
        **blocks.texts_in_use(**texts),
    }
    tiebreak_counts = work.batch.tiebreak_counts()[players]
    new = standings.encode_columns(decided.standings.take(players), tiebreak_counts)
    sorting.note_decided(work.partitions, work.batch, decided)
    return sorting.appended(work, rows, decided.is_decided, new, answers)
