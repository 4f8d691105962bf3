"""Drops score events from one database's partitions, in steps that record their progress."""

from typing import Any

from msgspec import Struct, json

from rankshard.errors import SeasonNotFound
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import to_json
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.formats.blocks import BLOCK_EVENTS
from rankshard.ledger.formats.entries import only_actions
from rankshard.ledger.formats.rows import (
    LAST_KEY,
    PlayerRow,
    PlayerRows,
    keys_of_partitions,
    partition_key,
    split_key,
)
from rankshard.ledger.heads import lock_heads, wait_for_writers
from rankshard.ledger.players.events import find_blocks, find_rows
from rankshard.ledger.players.storing import replace_blocks
from rankshard.ledger.series.holding import let_go
from rankshard.runtime.tasks import Report

# The key of the last row that a step took. None once there are no more.
After = tuple[Any, ...] | None
# For each table that is kept by partition: what comes before a partition's first row.
STARTS = {"players": ("",), "spills": ("", 0), "blocks": (0,)}
# For a series, which plays on: the last block of each partition that may go. None for all.
LastBlocks = dict[int, int] | None


class _Prune(Struct, frozen=True):
    """How far it has got in one database. An erasure outwaits it, since `after` may hold an id."""

    # Empty at the end.
    table: str = "players"
    after: After = None
    players: int = 0
    events: int = 0
    last_blocks: LastBlocks = None

    def last_block(self, key: int) -> int:
        return LAST_KEY if self.last_blocks is None else self.last_blocks[split_key(key)[1]]

    def kept(self, key: int, listed: bytes) -> bytes:
        if self.last_blocks is None:
            return only_actions(listed)
        return only_actions(listed, but_from=(self.last_block(key) + 1) * BLOCK_EVENTS)

    def covers(self, last_blocks: LastBlocks) -> bool:
        own = self.last_blocks or {}
        return all(own[partition] >= last for partition, last in (last_blocks or {}).items())


async def prune(
    database: Database, uid: int, last_blocks: LastBlocks, term: int, report: Report
) -> int:
    """Returns how many events have been dropped there, ever."""
    while True:
        if last_blocks:
            # A step holds the catalog, so it had better not meet a head that is stuck.
            await wait_for_writers(database, {(uid, partition) for partition in last_blocks})
        async with database.step(term) as transaction:
            progress = await _prune_further(transaction, uid, last_blocks)
        if not progress.table and progress.covers(last_blocks):
            return progress.events
        report(f"{progress.players:,} players read, {progress.events:,} events dropped")
        await Failpoint.STEP_TAKEN.reach()


async def blocks_before(
    database: Database, uid: int, last_blocks: dict[int, int], moment: int
) -> dict[int, int]:
    """Lowers each to the last that was stored before the moment. Blocks are in order of time."""
    found = {}
    async with database.read() as transaction:
        for partition, high in last_blocks.items():
            key, low = partition_key(uid, partition), 0
            while low < high:
                middle = (low + high + 1) // 2
                # One that is missing has been pruned, so it is old.
                blocks = (await find_blocks(transaction, [(key, middle)])).values()
                is_old = all(one.received_at < moment for each in blocks for one in each.events)
                low, high = (middle, high) if is_old else (low, middle - 1)
            found[partition] = low
    return found


async def events_pruned(database: Database, uid: int) -> int:
    states = await database.fetch("prune_state", uid)
    return sum(json.decode(state, type=_Prune).events for _, state in states if state)


async def _prune_further(transaction: Transaction, uid: int, last_blocks: LastBlocks) -> _Prune:
    """The lists go before the blocks, so that no entry ever points at nothing."""
    await lock_heads(transaction, [(uid, partition) for partition in last_blocks or ()])
    if not (heads := await transaction.fetch("prune_state", uid)):
        raise SeasonNotFound("the season has been deleted")
    first_key, last_key = keys_of_partitions(uid)
    # The first step only marks the heads. That waits for any writer, and keeps out a season's.
    progress = (
        json.decode(heads[0][1], type=_Prune) if heads[0][1] else _Prune(last_blocks=last_blocks)
    )
    if heads[0][1] and (table := progress.table):
        step, following = _PRUNE_STEPS[table]
        start = progress.after or (first_key, *STARTS[table])
        after, count = await step(transaction, progress, start, last_key)
        players = progress.players + (count if table == "players" else 0)
        events = progress.events + (count if table == "blocks" else 0)
        progress = _Prune(
            table if after else following, after, players, events, progress.last_blocks
        )
    elif not progress.covers(last_blocks):
        progress = _Prune(events=progress.events, last_blocks=last_blocks)
    await transaction.execute("store_prune", uid, to_json(progress))
    return progress


async def _prune_players(
    transaction: Transaction, prune: _Prune, start: tuple[Any, ...], last_key: int
) -> tuple[After, int]:
    found = await transaction.fetch("players_from", *start, last_key, tuning.STEP_ROWS + 1)
    rows = [PlayerRow(*each) for each in found[: tuning.STEP_ROWS]]
    wanted = [row[:2] for row in rows if prune.kept(row.key, row.recent) != row.recent]
    pruned = [
        row._replace(recent=prune.kept(row.key, row.recent))
        for row in (await find_rows(transaction, wanted)).values()
    ]
    if prune.last_blocks is not None:
        # Or else the row of one who has stopped playing would stay for good.
        idle = await let_go(transaction, [row for row in pruned if not row.recent])
        pruned = [row for row in pruned if row.recent] + idle
    kept = [row for row in pruned if row.standing or row.recent or row.spilled]
    if kept:
        await transaction.store_players(PlayerRows.of(kept))
    for row in sorted(set(pruned) - set(kept)):
        await transaction.execute("delete_player", row.key, row.player_id)
    return tuple(found[-1][:2]) if len(found) > len(rows) else None, len(rows)


async def _prune_spills(
    transaction: Transaction, prune: _Prune, after: tuple[Any, ...], last_key: int
) -> tuple[After, int]:
    rows = list(await transaction.fetch("spills_after", *after, last_key, tuning.STEP_BLOCKS))
    is_last = len(rows) < tuning.STEP_BLOCKS
    # Between two steps, a write may move a player's entries to a chunk that has been passed.
    while prune.last_blocks and not is_last and rows[-1][2] < 0:
        key, player_id, number, _ = rows[-1]
        if not (
            more := await transaction.fetch(
                "spills_above", key, player_id, number, tuning.STEP_BLOCKS
            )
        ):
            break
        rows += [(key, player_id, *each) for each in more]
    pruned = [
        (*row[:3], kept)
        for row in rows
        if (kept := prune.kept(row[0], row[3])) != row[3] or not kept
    ]
    await transaction.execute_for("store_spills", [row for row in pruned if row[3]])
    await transaction.execute_for("delete_spills", [row[:3] for row in pruned if not row[3]])
    return None if is_last else tuple(rows[-1][:3]), len(rows)


async def _prune_blocks(
    transaction: Transaction, prune: _Prune, after: tuple[Any, ...], last_key: int
) -> tuple[After, int]:
    found = await transaction.fetch("blocks_after", *after, last_key, tuning.STEP_BLOCKS)
    rows = [row for row in found if row[1] <= prune.last_block(row[0])]
    mixed = await find_blocks(transaction, [tuple(row[:2]) for row in rows if row[2] and row[3]])
    for event in (event for block in mixed.values() for event in block.events):
        if not event.HasField("action"):
            event.Clear()
    await replace_blocks(transaction, mixed)
    await transaction.execute_for("delete_blocks", [row[:2] for row in rows if not row[3]])
    last = None
    if len(found) == tuning.STEP_BLOCKS:
        key, number = found[-1][:2]
        last = key, number if number < prune.last_block(key) else LAST_KEY
    return last, sum(scores for _, _, scores, _ in rows)


# For each table: its step, and the table that follows.
_PRUNE_STEPS = {
    "players": (_prune_players, "spills"),
    "spills": (_prune_spills, "blocks"),
    "blocks": (_prune_blocks, ""),
}
