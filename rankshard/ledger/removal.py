"""Prunes and purges seasons, in short steps. One that is begun again goes on from where it was."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from rankshard import limits
from rankshard.errors import SeasonNotFound
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import (
    change_catalog,
    databases_of,
    from_rows,
    ids_with,
    read_season,
)
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.formats.rows import LAST_KEY, keys_of_partitions
from rankshard.ledger.pruning import STARTS, After, blocks_before, events_pruned, prune
from rankshard.model.season import SECOND, Season
from rankshard.model.series.record import Series
from rankshard.runtime.tasks import Report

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


class Removal:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def prune(self, season: Season, term: int, report: Report) -> None:
        total = await self._prune_series(season, term, report)
        for database in databases_of(self._databases, season):
            total += await prune(database, season.uid, None, term, report)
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
            for table, start in STARTS.items():
                limit = tuning.STEP_ROWS if table == "players" else tuning.STEP_BLOCKS
                after: After = (first_key, *start)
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
        await self._prune_series(deleted, term, report)
        async with change_catalog(self._home, term) as change:
            for (deleted_at,) in await change.transaction.fetch("drop_season", deleted.uid):
                await change.transaction.execute("forget", deleted_at)

    async def _prune_series(self, season: Season, term: int, report: Report) -> int:
        """Drops the score events from before the first season of its series that still has any.

        Recent ones stay, or else a retry with no time would count in a later season too.
        """
        if not (own := season.in_series):
            return 0
        async with self._home.read() as home:
            found = from_rows(Series, await home.fetch_columns("series_by_uids", [own.series_uid]))
            [(now, _)] = await home.fetch("read_clock")
        kept = limits.SERIES_RETRY_SECONDS * SECOND
        # In steps, since each move of this bound has all of the series' players read.
        kept_from = now - kept - now % max(kept // tuning.PRUNES_PER_RETRY_SPAN, 1)
        dropped = 0
        for database in databases_of(self._databases, season) if found else ():
            # First, since a season that is made later has no earlier event.
            last_blocks = dict(map(tuple, await database.fetch("last_blocks", own.series_uid)))
            for prefix in found[0].prefixes:
                rows = await self._home.fetch("seasons_between", *ids_with(prefix), 0, LAST_KEY)
                uids = [each.uid for each in from_rows(Season, rows) if not each.pruned]
                async with database.read() as transaction:
                    for partition, earlier in await transaction.fetch_columns("first_blocks", uids):
                        last_blocks[partition] = min(last_blocks.get(partition, 0), earlier)
            last_blocks = await blocks_before(database, own.series_uid, last_blocks, kept_from)
            if any(last_blocks.values()):
                with suppress(SeasonNotFound):
                    before = await events_pruned(database, own.series_uid)
                    dropped += (
                        await prune(database, own.series_uid, last_blocks, term, report) - before
                    )
        return dropped
