"""Stores players with their new events."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rankshard.internal.v2.ledger_pb2 import Block
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import from_texts
from rankshard.ledger.drivers.database import Row, Transaction
from rankshard.ledger.formats import blocks, entries, standings
from rankshard.ledger.formats.blocks import BlockRow
from rankshard.ledger.formats.entries import ENTRY_BYTES
from rankshard.ledger.formats.rows import PlayerRow, PlayerRows
from rankshard.model.events import StoredEvent
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import ACTION_SCORE


@dataclass
class Additions:
    """What a transaction is about to store, of players who are taken one at a time."""

    _rows: list[PlayerRow] = field(default_factory=list)
    _blocks: list[BlockRow] = field(default_factory=list)

    def add(
        self,
        key: int,
        last_block: int,
        rows: Mapping[str, PlayerRow],
        events: Sequence[StoredEvent],
        changed: Iterable[Standing] = (),
    ) -> int:
        """Takes the row, as it was found, of each player named. Returns the last block's number."""
        requests = [event.request for event in events]
        are_actions = np.array([request.action != ACTION_SCORE for request in requests], np.bool_)
        digests = entries.digests_of(from_texts([one.event_id for one in requests]), are_actions)
        listed = entries.to_entries(digests, blocks.pointers_after(last_block, len(events)))
        encoded = {each.player_id: standings.encode(each) for each in changed}
        added: dict[str, list[bytes]] = {player_id: [] for player_id in encoded}
        for request, entry in zip(requests, entries.split(listed), strict=True):
            added.setdefault(request.player_id, []).append(entry)
        for player_id, own in added.items():
            row = rows[player_id]
            standing, recent = encoded.get(player_id, row.standing), b"".join([row.recent, *own])
            self._rows.append(PlayerRow(key, player_id, standing, recent, row.spilled, row.place))
        self._blocks += (new := blocks.encode(key, last_block, events))
        return last_block + len(new)

    async def store(self, transaction: Transaction) -> None:
        if self._rows:
            await store(transaction, PlayerRows.of(self._rows), self._blocks)


async def store(transaction: Transaction, rows: PlayerRows, new_blocks: Sequence[BlockRow]) -> None:
    await transaction.execute_for("insert_blocks", new_blocks)
    await transaction.store_players(await _spill(transaction, rows))


async def replace_blocks(transaction: Transaction, edited: Mapping[tuple[int, int], Block]) -> None:
    """Takes them as `find_blocks` gives them."""
    rows = [BlockRow.of(*where, block) for where, block in edited.items()]
    await transaction.execute_for("replace_blocks", rows)


async def _spill(transaction: Transaction, rows: PlayerRows) -> PlayerRows:
    """Moves whole pages out of each list that is full."""
    recents, page_events = rows.recents, transaction.recent_events
    moved = recents.lengths - recents.lengths % (page_events * ENTRY_BYTES)
    if not len(full := np.flatnonzero(moved)):
        return rows
    leaving = replace(rows, recents=Blobs(recents.data, recents.starts, moved)).take(full).each()
    weight = 4 * int(moved.sum()) // ENTRY_BYTES
    touched = await offload(weight, lambda: _chunks_touched(leaving))
    listed = await transaction.find_spills(*zip(*touched, strict=True))
    found = [(*where, own) for where, own in zip(touched, listed.tolist(), strict=True)]
    await transaction.execute_for(
        "store_spills", await offload(weight, lambda: _spills(leaving, found, page_events))
    )
    left = Blobs(recents.data, recents.starts + moved, recents.lengths - moved)
    return replace(rows, recents=left, spilled=rows.spilled + moved // ENTRY_BYTES)


def _chunks_touched(leaving: Sequence[PlayerRow]) -> list[Row]:
    return [
        (row.key, row.player_id, number)
        for row in leaving
        if row.spilled
        for number in sorted(entries.chunks_touched(row.spilled, row.recent))
    ]


def _spills(leaving: Sequence[PlayerRow], found: Sequence[Row], page_events: int) -> list[Row]:
    chunks: dict[tuple[int, str], dict[int, bytes]] = {row[:2]: {} for row in leaving}
    for key, player_id, number, listed in found:
        chunks[key, player_id][number] = listed
    spills: list[Row] = []
    for row in leaving:
        own = entries.grown_chunks(chunks[row[:2]], row.spilled, row.recent)
        pages = entries.split(row.recent, page_events)
        own |= {entries.page_number(page): page for page in pages}
        spills += [(row.key, row.player_id, *each) for each in sorted(own.items())]
    return spills
