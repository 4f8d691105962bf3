"""The catalog of series, and the making and the dropping of their seasons."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from msgspec.structs import replace

from rankshard.errors import SeasonExists, SeasonNotFound, SeriesNotFound
from rankshard.ledger import tuning
from rankshard.ledger.catalog import records
from rankshard.ledger.catalog.records import CatalogChange, change_catalog, from_rows, ids_with
from rankshard.ledger.catalog.seasons import Seasons
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.formats.rows import LAST_KEY
from rankshard.model.season import Season
from rankshard.model.series.differences import between_series
from rankshard.model.series.record import Series, journal_of
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_OPEN


class SeriesCatalog:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def create(self, asked: Series, partitions: int) -> Series:
        """With its first seasons."""
        name, placed = asked.series_id, records.placed(self._databases, partitions)
        async with change_catalog(self._home) as change:
            if found := await change.series_owning(name):
                if found.series_id != name:
                    raise SeasonExists(f"the id {name} belongs to series {found.series_id}")
                if found.is_deleting or found.stopped_at is not None:
                    state = "is being deleted" if found.is_deleting else "has been stopped"
                    raise SeasonExists(f"series {name} exists already, and {state}")
                if difference := between_series(found, asked):
                    raise SeasonExists(f"series {name} exists already, {difference}")
                return found
            await _check_names_are_free(change, asked)
            [uid] = await change.draw_uids(1)
            series = replace(asked, uid=uid, databases=placed).begun(change.now)
            await change.add_heads(self._databases, [series.journal])
            await _store(change, [series])
            await self._make(change, [series], change.now)
            return await _read(change, uid)

    async def update(self, series_uid: int, edit: Callable[[Series], Series]) -> Series:
        """For the seasons that are still to be made."""
        async with change_catalog(self._home) as change:
            await _store(change, [series := edit(await _read(change, series_uid))])
        return series

    async def make_seasons(self, series_uids: Collection[int], until: int = 0) -> None:
        """Those that are due, and any that a result of that time needs. Anyone may, at any time."""
        uids = sorted(series_uids)
        while uids:
            async with change_catalog(self._home) as change:
                some = uids[: tuning.STEP_SEASONS]
                rows = await change.transaction.fetch_columns("series_by_uids", some)
                unfinished = await self._make(change, from_rows(Series, rows), until)
            uids[: len(some)] = unfinished

    async def stop(self, series_uid: int) -> Series:
        """A season that has not begun is deleted, unless an early result has counted in it."""
        async with change_catalog(self._home) as change:
            series = await _read(change, series_uid)
            series = replace(series, stopped_at=(stopped_at := series.stopped_at or change.now))
            bounds = ids_with(f"{series.series_id}.")
            rows = await change.transaction.fetch(
                "unsettled_seasons_between", *bounds, STATE_OPEN, LAST_KEY
            )
            unborn = [
                replace(season, state=STATE_CLOSING)
                for season in from_rows(Season, rows)
                if journal_of(season).uid == series_uid
                and (season.window.starts_at or 0) > stopped_at
            ]
            await change.store_all(unborn)
            await _store(change, [series])
        # If the rest fails, they only become FINAL.
        seasons = Seasons(self._databases)
        for season in unborn:
            if not await seasons.seal(season):
                with suppress(SeasonNotFound):
                    await seasons.delete(season.uid)
        return series

    async def begin_delete(self, series_uid: int) -> None:
        """No write is taken from here on. The leader does the rest."""
        series = await self.update(series_uid, lambda old: replace(old, is_deleting=True))
        for database in records.databases_of(self._databases, series.journal):
            await database.execute("drop_heads", series_uid)

    async def drop_expired(self, series_uids: Collection[int], term: int) -> None:
        """One step. Seasons go oldest first, and under `keep` only once they are FINAL."""
        async with change_catalog(self._home, term) as change:
            rows = await change.transaction.fetch_columns("series_by_uids", sorted(series_uids))
            room = tuning.STEP_SEASONS
            for series in from_rows(Series, rows):
                if room > 0:
                    room -= await _drop_expired(change, series, room)

    async def _make(self, change: CatalogChange, series: Sequence[Series], until: int) -> list[int]:
        """One step. Returns the uids of those that still lack a season."""
        made, changed, unfinished = list[Season](), [], []
        for old in series:
            new, own = old.make(change.now, until, tuning.STEP_SEASONS - len(made))
            made += own
            changed += [new] if own else []
            unfinished += [new.uid] if new.lacks(change.now, until) else []
        uids = await change.draw_uids(len(made))
        made = [replace(season, uid=uid) for season, uid in zip(made, uids, strict=True)]
        await change.add_heads(self._databases, made)
        await change.store_all(made)
        await _store(change, changed)
        return unfinished


async def _read(change: CatalogChange, series_uid: int) -> Series:
    rows = await change.transaction.fetch_columns("series_by_uids", [series_uid])
    if not rows:
        raise SeriesNotFound("the series has been deleted")
    return from_rows(Series, rows)[0]


async def _store(change: CatalogChange, series: Sequence[Series]) -> None:
    rows = [(each.uid, each.series_id, change.version, records.to_json(each)) for each in series]
    await change.transaction.execute_for("store_series", rows)


async def _check_names_are_free(change: CatalogChange, series: Series) -> None:
    fetch, names = change.transaction.fetch, [each.rstrip(".") for each in series.prefixes]
    alone = [(name, f"{name} ") for name in (series.series_id, *names)]
    for bounds in (*alone, *map(ids_with, series.prefixes)):
        seasons = from_rows(Season, await fetch("seasons_between", *bounds, 0, 1))
        others = from_rows(Series, await fetch("series_between", *bounds, 1))
        taken = [f"season {each.season_id}" for each in seasons]
        if taken := taken + [f"series {each.series_id}" for each in others]:
            raise SeasonExists(f"{taken[0]} has an id that series {series.series_id} needs")


async def _drop_expired(change: CatalogChange, series: Series, room: int) -> int:
    """Returns how many seasons it has passed."""
    passed = 0
    for period, progress in enumerate(series.progress):
        indexes = series.expired(period, change.now)[: room - passed]
        names = [series.season_id(period, index) for index in indexes]
        found = from_rows(Season, await change.transaction.fetch_columns("seasons_by_ids", names))
        waiting = [each.season_id for each in found if not (each.is_final or series.is_deleting)]
        names = names[: min(map(names.index, waiting), default=len(names))]
        await change.store_all(
            [replace(one, deleted=True) for one in found if one.season_id in names]
        )
        series = series.with_progress(
            period, replace(progress, oldest=progress.oldest + len(names))
        )
        passed += len(names)
    if not series.is_deleting or any(series.oldest_expired(change.now)):
        await _store(change, [series])
        return passed
    # Its own partitions are then purged as a season's are.
    await change.store(replace(series.journal, deleted=True))
    await change.transaction.execute("drop_series", series.uid)
    await change.transaction.execute("forget", change.version)
    return passed
