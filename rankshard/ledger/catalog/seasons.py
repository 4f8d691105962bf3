"""The catalog of seasons, and each step of a season's life up to FINAL."""

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from rankshard.errors import InvalidArgument, SeasonExists, SeasonNotFinal, SeasonNotOpen
from rankshard.ledger.catalog import records
from rankshard.ledger.drivers.database import Database, Row
from rankshard.ledger.formats.rows import LAST_KEY
from rankshard.limits import MAX_AHEAD_SECONDS
from rankshard.model.season import SECOND, PlayWindow, Rules, Season, Tier
from rankshard.model.series.differences import between_seasons
from rankshard.runtime.tasks import offload
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN

# Terms count seconds from the start of 2026, so that none repeats even if every store is restored.
_TERM_ORIGIN_SECONDS = 1_767_225_600
# How far a caller's idea of now may be from the ledger's.
_CLOCK_ERROR = MAX_AHEAD_SECONDS * SECOND


class Seasons:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def listed(
        self, prefix: str = "", after: str = "", state: int = 0, limit: int = LAST_KEY
    ) -> list[Season]:
        """By id. State 0 is any."""
        name = "seasons_between" if state in (0, STATE_FINAL) else "unsettled_seasons_between"
        rows = await self._home.fetch(name, *records.ids_with(prefix, after), state, limit)
        return await offload(10 * len(rows), partial(records.from_rows, Season, rows))

    async def get(self, season_uid: int) -> Season:
        return await records.read_season(self._home, season_uid)

    async def draw_term(self, above: int) -> int:
        async with self._home.write() as transaction:
            [(now, _)] = await transaction.fetch("read_clock")
            lowest = max(above + 1, now // SECOND - _TERM_ORIGIN_SECONDS)
            [(term,)] = await transaction.fetch("draw_term", lowest)
        return int(term)

    async def create(
        self,
        season_id: str,
        rules: Rules,
        window: PlayWindow,
        partitions: int,
        tiers: tuple[Tier, ...] = (),
        public_top: int = 0,
    ) -> Season:
        """`partitions` is for each database that can write several at once."""
        placed = records.placed(self._databases, partitions)
        async with records.change_catalog(self._home) as change:
            if series := await change.series_owning(season_id):
                raise SeasonExists(f"the id {season_id} belongs to series {series.series_id}")
            season = Season(0, season_id, rules, window, placed, change.now)
            season = replace(season, tiers=tiers, public_top=public_top)
            rows = await change.transaction.fetch_columns("seasons_by_ids", [season_id])
            for found in records.from_rows(Season, rows):
                if difference := between_seasons(found, season):
                    raise SeasonExists(f"season {season_id} exists already, {difference}")
                return found
            [uid] = await change.draw_uids(1)
            await change.add_heads(self._databases, [season := replace(season, uid=uid)])
            return await change.store(season)

    async def update(
        self,
        season_uid: int,
        edit: Callable[[PlayWindow], PlayWindow],
        tiers: tuple[Tier, ...] | None = None,
    ) -> Season:
        """The catalog commits first. If the rest fails, the leader sees it through."""
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            if season.state != STATE_OPEN:
                raise SeasonNotOpen(f"season {season.season_id} is closed, so it cannot change")
            window = edit(season.window)
            if season.in_series and window.ends_at != season.window.ends_at:
                raise InvalidArgument(
                    f"the end of season {season.season_id} is set by its series; "
                    "to end it now, close it"
                )
            long_ago = min(change.now - _CLOCK_ERROR, season.window.ends_at or change.now)
            if window.ends_at is not None and window.ends_at < long_ago:
                raise InvalidArgument(
                    "ends_at cannot move into the past, since later results may have counted; "
                    "to end the season now, close it"
                )
            # Writes go by the heads' copy, which they read under the lock.
            await change.transaction.execute("set_window", season_uid, window.ends_at, window.grace)
            tiers = season.tiers if tiers is None else tiers
            edited = replace(
                season, window=window, tiers=tiers, is_window_pending=any(season.databases)
            )
            await change.store(edited)
        if edited.is_window_pending:
            await self.copy_window_to_heads(season_uid)
        return edited

    async def copy_window_to_heads(self, season_uid: int) -> None:
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            window = season.window
            for database in records.databases_of(self._databases, season):
                target = change.transaction if database is self._home else database
                await target.execute("set_window", season_uid, window.ends_at, window.grace)
            await change.store(replace(season, is_window_pending=False))

    async def begin_close(self, season_uid: int) -> Season:
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            if season.state == STATE_FINAL:
                return season
            # With its problem cleared, a close that failed is tried again.
            return await change.store(replace(season, state=STATE_CLOSING, problem=""))

    async def seal(self, season: Season, term: int = 0) -> bool:
        """Waits for the writes that hold a head. Returns whether any ever changed a player."""
        rows: list[Row] = []
        for database in records.databases_of(self._databases, season):
            async with database.write_as_leader(term) if term else database.write() as transaction:
                rows += await transaction.fetch("seal_heads", season.uid)
        return any(position for (position,) in rows)

    async def set_problem(self, season_uid: int, problem: str, term: int) -> None:
        async with records.change_catalog(self._home, term) as change:
            season = await records.read_season(change.transaction, season_uid)
            await change.store(replace(season, problem=problem))

    async def set_public_top(self, season_uid: int, public_top: int) -> Season:
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            return await change.store(replace(season, public_top=public_top))

    async def begin_prune(self, season_uid: int) -> Season:
        """The leader does the work."""
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            if season.state != STATE_FINAL:
                raise SeasonNotFinal(f"season {season.season_id} is not FINAL; close it first")
            return await change.store(replace(season, pruned=True, is_pruning=True))

    async def delete(self, season_uid: int) -> None:
        """Frees the id at once. The leader then purges the rows."""
        async with records.change_catalog(self._home) as change:
            season = await records.read_season(change.transaction, season_uid)
            await change.store(replace(season, deleted=True))
        # Or else a gateway that has not heard yet would acknowledge writes to it.
        for database in records.databases_of(self._databases, season):
            await database.execute("drop_heads", season_uid)
