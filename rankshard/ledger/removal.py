"""Prunes and purges, in short steps. One that is begun again goes on from where it was."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, json
from msgspec.structs import replace

from rankshard.errors import SeasonNotFound
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import change_catalog, databases_of, read_season, to_json
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.formats.blocks import BlockRow
from rankshard.ledger.formats.entries import only_actions
from rankshard.ledger.formats.rows import PlayerRow, PlayerRows, keys_of_partitions
from rankshard.ledger.players.events import find_blocks, find_rows
from rankshard.model.season import Season

Report = Callable[[str], None]
# The key of the last row that a step took. None once there are no more.
_After = tuple[Any, ...] | None

# For each table that is kept by partition: what comes before a partition's first row.
_STARTS = {"players": ("",), "spills": ("", 0), "blocks": (0,)}
_DROP_BY_SEASON = (
    "drop_outbox",
    "drop_chunks",
    "drop_revisions",
    "drop_tombstones",
    "drop_eras",
    "drop_aliases",
    "drop_shifts",
    "drop_seats",
)


class _Prune(Struct, frozen=True):
    """How far it has got in one database. An erasure outwaits it, since `after` may hold an id."""

    # Empty at the end.
    table: str = "players"
    after: _After = None
    players: int = 0
    events: int = 0


class Removal:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def prune(self, season: Season, term: int, report: Report) -> None:
        total = 0
        for database in databases_of(self._databases, season):
            while (progress := await _prune_step(database, season.uid, term)).table:
                report(
                    f"{progress.players:,} players read, {total + progress.events:,} events dropped"
                )
                await Failpoint.STEP_TAKEN.reach()
            total += progress.events
        async with change_catalog(self._home, term) as change:
            season = await read_season(change.transaction, season.uid)
            await change.store(replace(season, is_pruning=False, events_pruned=total))

    async def purge(self, deleted: Season, term: int, report: Report) -> None:
        first_key, last_key = keys_of_partitions(deleted.uid)
        dropped = 0
        for database in databases_of(self._databases, deleted):
            # First, so that no write lands behind the rest.
            async with database.step(term) as transaction:
                await transaction.execute("drop_heads", deleted.uid)
            for table, start in _STARTS.items():
                limit = tuning.STEP_ROWS if table == "players" else tuning.STEP_BLOCKS
                after: _After = (first_key, *start)
                while after:
                    async with database.step(term) as transaction:
                        rows = await transaction.fetch(f"drop_{table}", limit, last_key + 1, *after)
                    after = max(map(tuple, rows), default=None)
                    dropped += len(rows)
                    report(f"{dropped:,} rows dropped")
                    await Failpoint.STEP_TAKEN.reach()
            counts = [1]
            while any(counts):
                async with database.step(term) as transaction:
                    counts = [await transaction.execute(n, deleted.uid) for n in _DROP_BY_SEASON]
        async with change_catalog(self._home, term) as change:
            for (deleted_at,) in await change.transaction.fetch("drop_season", deleted.uid):
                await change.transaction.execute("forget", deleted_at)


async def _prune_step(database: Database, season_uid: int, term: int) -> _Prune:
    async with database.step(term) as transaction:
        return await _prune_further(transaction, season_uid)


async def _prune_further(transaction: Transaction, season_uid: int) -> _Prune:
    """The lists go before the blocks, so that no entry ever points at nothing."""
    if not (heads := await transaction.fetch("prune_state", season_uid)):
        raise SeasonNotFound("the season has been deleted")
    first_key, last_key = keys_of_partitions(season_uid)
    # The first step only marks the heads. That waits for any writer, and keeps out the rest.
    progress = json.decode(heads[0][1], type=_Prune) if heads[0][1] else _Prune()
    if heads[0][1] and (table := progress.table):
        step, following = _PRUNE_STEPS[table]
        start = progress.after or (first_key, *_STARTS[table])
        after, count = await step(transaction, start, last_key)
        players = progress.players + (count if table == "players" else 0)
        events = progress.events + (count if table == "blocks" else 0)
        progress = _Prune(table if after else following, after, players, events)
    await transaction.execute("store_prune", season_uid, to_json(progress))
    return progress


async def _prune_players(
    transaction: Transaction, start: tuple[Any, ...], last_key: int
) -> tuple[_After, int]:
    found = await transaction.fetch("players_from", *start, last_key, tuning.STEP_ROWS + 1)
    rows = [PlayerRow(*each) for each in found[: tuning.STEP_ROWS]]
    wanted = [row[:2] for row in rows if only_actions(row.recent) != row.recent]
    pruned = [
        row._replace(recent=only_actions(row.recent))
        for row in (await find_rows(transaction, wanted)).values()
    ]
    kept = [row for row in pruned if row.standing or row.recent or row.spilled]
    if kept:
        await transaction.store_players(PlayerRows.of(kept))
    for row in sorted(set(pruned) - set(kept)):
        await transaction.execute("delete_player", row.key, row.player_id)
    return tuple(found[-1][:2]) if len(found) > len(rows) else None, len(rows)


async def _prune_spills(
    transaction: Transaction, after: tuple[Any, ...], last_key: int
) -> tuple[_After, int]:
    rows = await transaction.fetch("spills_after", *after, last_key, tuning.STEP_BLOCKS)
    pruned = [(*row[:3], only_actions(row[3])) for row in rows]
    await transaction.execute_for("store_spills", [row for row in pruned if row[3]])
    await transaction.execute_for("delete_spills", [row[:3] for row in pruned if not row[3]])
    return tuple(rows[-1][:3]) if len(rows) == tuning.STEP_BLOCKS else None, len(rows)


async def _prune_blocks(
    transaction: Transaction, after: tuple[Any, ...], last_key: int
) -> tuple[_After, int]:
    rows = await transaction.fetch("blocks_after", *after, last_key, tuning.STEP_BLOCKS)
    mixed = await find_blocks(transaction, [tuple(row[:2]) for row in rows if row[2] and row[3]])
    for event in (event for block in mixed.values() for event in block.events):
        if not event.HasField("action"):
            event.Clear()
    kept = [BlockRow.of(*where, block) for where, block in mixed.items()]
    await transaction.execute_for("replace_blocks", kept)
    await transaction.execute_for("delete_blocks", [row[:2] for row in rows if not row[3]])
    last = tuple(rows[-1][:2]) if len(rows) == tuning.STEP_BLOCKS else None
    return last, sum(scores for _, _, scores, _ in rows)


# For each table: its step, and the table that follows.
_PRUNE_STEPS = {
    "players": (_prune_players, "spills"),
    "spills": (_prune_spills, "blocks"),
    "blocks": (_prune_blocks, ""),
}
