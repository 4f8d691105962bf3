"""Score events in columns, in the order of the rows that list them: retries, and their storing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.kernels.records.blobs import hold_words
from rankshard.keys.blobs import Blobs, FieldColumn
from rankshard.keys.columns import Flags, Ints, Keys, side_by_side, stable_order, to_texts
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import blocks, entries
from rankshard.ledger.formats.blocks import BLOCK_EVENTS, BlockRow
from rankshard.ledger.formats.entries import ENTRY_BYTES, Digests
from rankshard.ledger.formats.rows import PlayerRows
from rankshard.ledger.players.exclusions import Exclusions
from rankshard.ledger.writes.locked import Locked
from rankshard.model.column_decision import Batch, Decided
from rankshard.model.score_columns import ScoreColumns

# An event takes about as long as this many keys.
EVENT_WEIGHT = 4


@dataclass(frozen=True)
class Sorted:
    partitions: Sequence[Locked]
    batch: Batch
    # For each event: its place as it was sent, and the digest of its id.
    order: Ints
    digests: Digests
    # For each player.
    keys: Ints


def sort(calls: Sequence[tuple[Locked, ScoreColumns]]) -> Sorted:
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
    return Sorted(partitions, batch, order, entries.digests_of(events.event_ids), keys)


async def may_be_erased(transaction: Transaction, player_ids: Keys, standings: Blobs) -> Flags:
    """Or else banned everywhere. Only one who has no standing can be."""
    flags, new = np.zeros(len(player_ids), np.bool_), np.flatnonzero(standings.lengths == 0)
    if len(new) and (exclusions := await Exclusions.read(transaction)):
        names = to_texts(player_ids.take(new))
        found = await exclusions.find(set(names))
        flags[new] = [name in found for name in names]
    return flags


async def may_be_retries(transaction: Transaction, work: Sorted, rows: PlayerRows) -> Flags:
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


def appended(
    work: Sorted,
    rows: PlayerRows,
    is_decided: Flags,
    standings: Blobs,
    answers: Mapping[str, FieldColumn],
) -> tuple[PlayerRows, list[BlockRow]]:
    """Takes the decided players' standings, and their events' answers. Each head is told."""
    batch, partitions = work.batch, work.partitions
    players, kept = np.flatnonzero(is_decided), np.flatnonzero(is_decided[batch.owners])
    owners = batch.owners[kept]
    of_event = batch.occasion_numbers[owners]
    counts, parts = np.bincount(of_event, minlength=len(partitions)).tolist(), []
    for at, count in zip(partitions, counts, strict=True):
        if count:
            parts.append(blocks.pointers_after(at.head.last_block, count))
            at.reach_block(at.head.last_block + -(-count // BLOCK_EVENTS))
    pointers, times = np.concatenate(parts), np.array([at.head.now for at in partitions])[of_event]
    tiebreak_counts = batch.tiebreak_counts()[owners]
    events = blocks.encode_columns(batch.events.take(kept), tiebreak_counts, times, answers)

    sizes = np.bincount(owners, minlength=len(rows))[players] * ENTRY_BYTES
    added = Blobs.adjacent(entries.to_entries(work.digests[kept], pointers), sizes)
    old = rows.take(players)
    lists = old.recents + added, old.spilled, old.places
    changed = PlayerRows(old.keys, old.player_ids, standings, *lists)
    return changed, blocks.from_columns(rows.keys[owners], pointers, events)


def note_decided(partitions: Sequence[Locked], batch: Batch, decided: Decided) -> None:
    has_changed = np.zeros(len(partitions), np.bool_)
    has_changed[batch.occasion_numbers[decided.has_changed]] = True
    for number, at in enumerate(partitions):
        at.note_changes(decided.deltas[number], bool(has_changed[number]), decided.seats[number])
