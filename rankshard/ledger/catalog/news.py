"""Reads what a server's copy of the catalog lacks, at one moment."""

from collections.abc import Collection
from dataclasses import dataclass, field

from rankshard.ledger.catalog.api_keys import ApiKey
from rankshard.ledger.catalog.records import from_rows
from rankshard.ledger.drivers.database import Database
from rankshard.model.season import Season
from rankshard.model.series.record import Series


@dataclass(frozen=True)
class Summary:
    """By which a copy can tell that rows have gone, as they do in a purge or a restore."""

    # Of the series, and the seasons that are neither settled nor deleted.
    count: int
    settled_seasons: int
    forgotten_version: int
    deleted_uids: set[int]
    api_keys: list[ApiKey]


@dataclass
class News:
    now: int
    version: int
    seasons: list[Season] = field(default_factory=list)
    series: list[Series] = field(default_factory=list)
    # None if nothing has changed.
    summary: Summary | None = None


async def read_news(
    home: Database, since: int | None, is_full: bool, uids: Collection[int], ids: Collection[str]
) -> News:
    """What has changed since a version, and the seasons named. If full, all that is unsettled."""
    async with home.read() as transaction:
        [(now, version)] = await transaction.fetch("read_clock")
        rows = [
            *await transaction.fetch_columns("seasons_by_uids", sorted(uids)),
            *await transaction.fetch_columns("seasons_by_ids", sorted(ids)),
        ]
        if version == since and not is_full:
            return News(now, version, from_rows(Season, rows))
        rows += await transaction.fetch("unsettled_seasons") if is_full else ()
        rows += await transaction.fetch("seasons_since", since) if since is not None else ()
        series = await transaction.fetch("series_since", -1 if is_full else since)
        [(count, settled, forgotten)] = await transaction.fetch("count_catalog")
        deleted = {uid for (uid,) in await transaction.fetch("deleted_seasons")}
        keys = from_rows(ApiKey, await transaction.fetch("all_keys"))
    summary = Summary(count, settled, forgotten, deleted, keys)
    return News(now, version, from_rows(Season, rows), from_rows(Series, series), summary)
