"""Decides and stores a series' new score events in columns, with one row to read for a player.

A visit is one event in one of its seasons. A member is one player in one of those seasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankshard.keys.blobs import Blobs, FieldColumn
from rankshard.keys.columns import Flags, Ints, Keys, Records
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import blocks, standings
from rankshard.ledger.formats.blocks import BlockRow
from rankshard.ledger.formats.held import Held
from rankshard.ledger.formats.rows import NO_PLACE, PlayerRows
from rankshard.ledger.players import storing
from rankshard.ledger.series.holding import give_back
from rankshard.ledger.series.routing import Routed
from rankshard.ledger.writes import sorting
from rankshard.ledger.writes.locked import Locked
from rankshard.ledger.writes.sorting import EVENT_WEIGHT, Sorted
from rankshard.limits import MAX_PERIODS
from rankshard.model.column_decision import Batch, Decided, decide_columns
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import VERDICT, AnswerColumns, ScoreColumns
from rankshard.model.series.answers import summed_up
from rankshard.model.series.record import journal_of
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import OUTCOME_OUT_OF_SEASON

Calls = Sequence[Routed[ScoreColumns]]


@dataclass(frozen=True)
class _Visits:
    seasons: list[Locked]
    # For each visit, as they were sent: its event's place in the sorted ones, and its verdict.
    events: Ints
    verdicts: Records
    # The members with their visits, and which visit each of those is.
    batch: Batch
    order: Ints
    # For each member.
    players: Ints
    periods: Ints
    uids: Ints
    keys: Ints


async def write_in_columns(transaction: Transaction, calls: Calls) -> list[AnswerColumns]:
    if not calls:
        return []
    weight = EVENT_WEIGHT * sum(call.route.indexes.size for call in calls)

    def sort() -> tuple[Sorted, _Visits]:
        work = sorting.sort([(call.journal, call.events) for call in calls])
        return work, _visits(calls, work)

    work, visits = await offload(weight, sort)
    if not visits.seasons:
        return [AnswerColumns.blank(len(call.events), len(call.route.periods)) for call in calls]
    rows = await transaction.find_players(work.keys, work.batch.player_ids)
    held, player_ids = Held.decode(rows.standings), visits.batch.player_ids
    stored = held.standings(visits.periods, visits.players, visits.uids)
    missed = np.flatnonzero(stored.lengths == 0)
    own = await _own_rows(transaction, work, visits, rows, missed)
    stored = stored.or_else(own.standings.spread(missed, len(stored))) if len(missed) else stored

    is_passed_over = _lacks_a_plain_route(work, visits)
    is_passed_over[work.batch.owners[await sorting.may_be_retries(transaction, work, rows)]] = True
    is_erased = await sorting.may_be_erased(transaction, player_ids, stored)

    def decide() -> tuple[Decided, Blobs, Keys, PlayerRows, list[BlockRow]]:
        before = standings.decode_columns(stored)
        decided = decide_columns(visits.batch, before, is_passed_over[visits.players] | is_erased)
        after = standings.encode_columns(decided.standings, visits.batch.tiebreak_counts())
        holding = held.holding(visits.periods, visits.players, visits.uids, after)
        return decided, after, *_to_store(work, visits, decided, rows, holding)

    decided, after, messages, changed, new_blocks = await offload(weight, decide)
    is_taken = decided.is_decided[missed]
    joined = np.flatnonzero(is_taken & (own.standings.lengths == 0))
    await transaction.store_players(replace(own, standings=after[missed]).take(joined))
    taken = missed[is_taken]
    await give_back(transaction, rows, held, visits.periods[taken], visits.players[taken])
    await storing.store(transaction, changed, new_blocks)
    return _answers(calls, visits, messages)


async def _own_rows(
    transaction: Transaction, work: Sorted, visits: _Visits, shared: PlayerRows, members: Ints
) -> PlayerRows:
    """One who is new to the series is new to its seasons, unless a prune has taken their row."""
    keys, player_ids = visits.keys[members], visits.batch.player_ids[members]
    if (shared.places[visits.players[members]] == NO_PLACE).all() and not any(
        at.head.is_pruned for at in work.partitions
    ):
        return PlayerRows.from_found(keys, player_ids, [])
    return await transaction.find_players(keys, player_ids)


def _visits(calls: Calls, work: Sorted) -> _Visits:
    seasons = sorted(
        {at for call in calls for at in call.seasons.values()}, key=lambda at: at.head.key
    )
    numbers = {at: number for number, at in enumerate(seasons)}
    verdicts = np.zeros(sum(call.route.indexes.size for call in calls), VERDICT)
    of_visit = np.full(len(verdicts), -1)
    for call, own, found in zip(
        calls, _by_call(calls, verdicts), _by_call(calls, of_visit), strict=True
    ):
        own["period"], own["index"] = call.route.periods, call.route.indexes
        for (period, index), at in call.seasons.items():
            column = call.route.periods.index(period)
            found[call.route.indexes[:, column] == index, column] = numbers[at]

    sorted_places = np.empty_like(work.order)
    sorted_places[work.order] = np.arange(len(work.order))
    events = sorted_places.repeat(_widths(calls))
    order = np.flatnonzero(of_visit >= 0)
    order = order[(of_visit[order] << 32 | events[order]).argsort()]
    of_visit, players = of_visit[order], work.batch.owners[events[order]]
    is_first = np.diff(of_visit << 32 | players, prepend=-1) != 0
    of_member, players = of_visit[is_first], players[is_first]
    batch = Batch(
        [at.occasion for at in seasons],
        work.batch.events.take(events[order]),
        is_first.cumsum() - 1,
        work.batch.player_ids.take(players),
        of_member,
        players,
    )
    of_season = np.array([(at.season.uid, at.head.key) for at in seasons] or [(0, 0)])
    uids, keys = of_season.T[:, of_member]
    periods = verdicts["period"][order[is_first]]
    return _Visits(seasons, events, verdicts, batch, order, players, periods, uids, keys)


def _widths(calls: Calls) -> Ints:
    """How many visits each event makes, as they were sent."""
    return np.repeat(
        [len(call.route.periods) for call in calls], [len(call.events) for call in calls]
    )


def _by_call(calls: Calls, of_visits: NDArray[Any]) -> list[NDArray[Any]]:
    """Views, with a row for each event."""
    parts = np.split(
        of_visits, np.cumsum([call.route.indexes.size for call in calls[:-1]], dtype=int)
    )
    return [part.reshape(call.route.indexes.shape) for call, part in zip(calls, parts, strict=True)]


def _lacks_a_plain_route(work: Sorted, visits: _Visits) -> Flags:
    """For each player: whether they visit two seasons of a period, or have an event with none."""
    owners, count = work.batch.owners, len(work.keys)
    memberships = np.bincount(
        visits.players * MAX_PERIODS + visits.periods, minlength=count * MAX_PERIODS
    )
    flags: Flags = np.zeros(count, np.bool_)
    flags[np.flatnonzero(memberships > 1) // MAX_PERIODS] = True
    flags[owners[np.bincount(visits.events[visits.order], minlength=len(owners)) == 0]] = True
    return flags


def _to_store(
    work: Sorted, visits: _Visits, decided: Decided, rows: PlayerRows, held: Held
) -> tuple[Keys, PlayerRows, list[BlockRow]]:
    """Each visit's message too. It fills in the verdicts, and tells each partition what it gets."""
    is_decided = np.zeros(len(rows), np.bool_)
    is_decided[visits.players] = decided.is_decided
    verdicts, is_kept = visits.verdicts, is_decided[work.batch.owners[visits.events]]
    outcomes = np.full(len(verdicts), OUTCOME_OUT_OF_SEASON, np.int64)
    outcomes[visits.order], verdicts["score"][visits.order] = decided.outcomes, decided.scores
    verdicts["outcome"] = outcomes * is_kept
    messages, leagues = (
        np.zeros(len(verdicts), each.dtype) for each in (decided.messages, decided.leagues)
    )
    messages[visits.order], leagues[visits.order] = decided.messages, decided.leagues
    if not len(kept := np.flatnonzero(is_kept)):
        return messages, rows.take(kept), []

    kept = kept[visits.events[kept].argsort(kind="stable")]
    firsts = np.flatnonzero(np.diff(visits.events[kept], prepend=-1))
    outcomes = outcomes[kept]
    said: dict[str, FieldColumn] = {
        **{name: (own := verdicts[name][kept], own != 0) for name in ("period", "index")},
        "outcome": (outcomes, None),
        "score_after": (verdicts["score"][kept], outcomes != OUTCOME_OUT_OF_SEASON),
        **blocks.texts_in_use(message=messages[kept], league=leagues[kept]),
    }
    answers: dict[str, FieldColumn] = {
        "outcome": (np.minimum.reduceat(outcomes, firsts), None),
        "verdicts": (blocks.encode_verdicts(said, np.diff(firsts, append=len(kept))), None),
    }
    changed, new_blocks = sorting.appended(
        work, rows, is_decided, held.encode(np.flatnonzero(is_decided)), answers
    )
    last_blocks = {(at.season.uid, at.head.partition): at.head.last_block for at in work.partitions}
    for at in visits.seasons:
        at.reach_block(last_blocks[journal_of(at.season).uid, at.head.partition])
    sorting.note_decided(visits.seasons, visits.batch, decided)
    return messages, changed, new_blocks


def _answers(calls: Calls, visits: _Visits, messages: Keys) -> list[AnswerColumns]:
    answers = []
    for verdicts, texts in zip(
        _by_call(calls, visits.verdicts), _by_call(calls, messages), strict=True
    ):
        own = AnswerColumns(
            verdicts["outcome"].min(axis=1), verdicts["score"][:, 0].copy(), {}, verdicts
        )
        for row in np.flatnonzero((texts != b"").any(axis=1) & (own.outcomes > 0)).tolist():
            own.others[row] = summed_up(list(map(_answer, verdicts[row].tolist(), texts[row])))
        answers.append(own)
    return answers


def _answer(verdict: tuple[Any, ...], message: bytes) -> WriteAnswer:
    period, index, outcome, score = verdict
    score_after = None if outcome == OUTCOME_OUT_OF_SEASON else score
    return WriteAnswer(outcome, message.decode(), score_after, place=(period, index))
