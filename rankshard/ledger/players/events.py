"""Finds stored events: by pointer, by id, and in each player's order."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rankshard.errors import RankshardError
from rankshard.internal.v2.ledger_pb2 import Block
from rankshard.keys.columns import from_texts
from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats import blocks, entries
from rankshard.ledger.formats.blocks import BLOCK_EVENTS
from rankshard.ledger.formats.rows import PlayerRow
from rankshard.model.events import StoredEvent, WriteRequest
from rankshard.runtime.tasks import offload
from rankshard.v1.scores_pb2 import ACTION_SCORE

# An event takes about as long as this many keys.
EVENT_WEIGHT = 20

# A partition's key, a player's id, and a pointer.
Spot = tuple[int, str, int]


async def find_rows(
    transaction: Transaction, players: Iterable[tuple[int, str]]
) -> dict[tuple[int, str], PlayerRow]:
    """By key and player id, which is how they are asked for. One that does not exist is blank."""
    # In order, so that neighbouring rows share their pages.
    if not (wanted := sorted(set(players))):
        return {}
    keys, player_ids = zip(*wanted, strict=True)
    found = await transaction.find_players(np.array(keys), from_texts(player_ids))
    return dict(zip(wanted, found.each(), strict=True))


async def find_row(transaction: Transaction, key: int, player_id: str) -> PlayerRow:
    [row] = (await find_rows(transaction, [(key, player_id)])).values()
    return row


async def find_blocks(
    transaction: Transaction, wanted: Iterable[tuple[int, int]]
) -> dict[tuple[int, int], Block]:
    """By key and number. Those that are not there are left out."""
    found = await transaction.fetch_for("find_blocks", sorted(set(wanted)))
    return {(key, number): Block.FromString(body) for key, number, body in found}


async def events_at(transaction: Transaction, spots: Sequence[Spot]) -> list[StoredEvent]:
    wanted = [(key, pointer // BLOCK_EVENTS) for key, _, pointer in spots]
    rows = await transaction.fetch_for("find_blocks", sorted(set(wanted)))
    if missing := set(wanted) - {(key, number) for key, number, _ in rows}:
        raise RankshardError(f"the ledger is damaged: it lacks the block {min(missing)} of events")

    def decode() -> list[StoredEvent]:
        found = {(key, number): Block.FromString(body) for key, number, body in rows}
        return [blocks.decode(found[at], *spot[1:]) for at, spot in zip(wanted, spots, strict=True)]

    return await offload(EVENT_WEIGHT * len(spots), decode)


async def spots_with_ids(
    transaction: Transaction, asked: Sequence[tuple[PlayerRow, WriteRequest]]
) -> list[Spot]:
    """Of every event that has a request's id, and very rarely of others."""
    if not (asked := [pair for pair in asked if pair[0].exists]):
        return []
    are_actions = np.array([request.action != ACTION_SCORE for _, request in asked])
    digests = entries.digests_of(from_texts([one.event_id for _, one in asked]), are_actions)
    numbers = entries.chunk_numbers(digests, np.array([row.spilled for row, _ in asked]))
    rows = [row for row, _ in asked]
    wanted = dict.fromkeys(zip(rows, numbers.tolist(), digests.tolist(), strict=True))
    spilled = sorted({(row.key, row.player_id, number) for row, number, _ in wanted if row.spilled})
    found = await transaction.find_spills(*zip(*spilled, strict=True))
    chunks = dict(zip(spilled, found.tolist(), strict=True))
    return [
        (row.key, row.player_id, pointer)
        for row, number, digest in wanted
        for listed in (chunks.get((row.key, row.player_id, number), b""), row.recent)
        for pointer in entries.pointers_with(listed, digest)
    ]


async def pointers_after(
    transaction: Transaction, row: PlayerRow, after: int, limit: int
) -> list[int]:
    """The first so many of a player's, oldest first."""
    found: list[int] = []
    number, has_pages = after, row.spilled > 0
    while has_pages and len(found) < limit:
        pages = await transaction.fetch("spills_above", *row[:2], number, tuning.PAGES)
        found += [at for _, page in pages for at in entries.pointers_in(page) if at > after]
        if has_pages := len(pages) == tuning.PAGES:
            number = pages[-1][0]
    return (found + [at for at in entries.pointers_in(row.recent) if at > after])[:limit]


async def pointers_before(
    transaction: Transaction, row: PlayerRow, before: int, limit: int
) -> list[int]:
    """The last so many of a player's, newest first."""

    def older(listed: bytes) -> list[int]:
        return [at for at in reversed(entries.pointers_in(listed)) if at < before]

    found, number, has_pages = older(row.recent), before, row.spilled > 0
    if has_pages:
        for _, page in await transaction.fetch("spills_above", *row[:2], before - 1, 1):
            found += older(page)
    while has_pages and len(found) < limit:
        pages = await transaction.fetch("pages_below", *row[:2], number, tuning.PAGES)
        found += [at for _, page in pages for at in older(page)]
        if has_pages := len(pages) == tuning.PAGES:
            number = pages[-1][0]
    return found[:limit]


class Stretch(NamedTuple):
    # Those whose events have all been given by now.
    rows: list[PlayerRow]
    # Each with its partition's key.
    events: list[tuple[int, StoredEvent]]
    # None at the end.
    after: Spot | None


# Given some rows: for each, the row that lists its events, and the pointer that they follow.
Listing = Callable[[list[PlayerRow]], Awaitable[list[tuple[PlayerRow, int]]]]


async def _rows_from(
    transaction: Transaction, key: int, player_id: str, last_key: int, listing: Listing | None
) -> AsyncIterator[tuple[PlayerRow, PlayerRow, int]]:
    while True:
        found = await transaction.fetch(
            "players_from", key, player_id, last_key, tuning.WALK_ROWS + 1
        )
        rows = [PlayerRow(*row) for row in found[: tuning.WALK_ROWS]]
        lists = await listing(rows) if listing else [(row, 0) for row in rows]
        for row, own in zip(rows, lists, strict=True):
            yield row, *own
        if len(found) <= tuning.WALK_ROWS:
            return
        key, player_id = found[-1][:2]


async def walk(
    transaction: Transaction, after: Spot, last_key: int, limit: int, listing: Listing | None = None
) -> Stretch:
    """The next players and events, in order, and up to about `limit` of either."""
    rows: list[PlayerRow] = []
    spots: list[Spot] = []
    rest: Spot | None = None
    async for row, listed, start in _rows_from(transaction, *after[:2], last_key, listing):
        start, room = max(start, after[2] if row[:2] == after[:2] else 0), limit - len(spots)
        own = await pointers_after(transaction, listed, start, room + 1)
        spots += [(listed.key, row.player_id, pointer) for pointer in own[:room]]
        if len(own) > room or len(rows) == limit:
            rest = row.key, row.player_id, max([start, *own[:room]])
            break
        rows.append(row)
    events = await events_at(transaction, spots)
    return Stretch(rows, [(at[0], one) for at, one in zip(spots, events, strict=True)], rest)
