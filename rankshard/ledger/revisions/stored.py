"""Lists a season's revisions, and adds one."""

from collections.abc import Sequence

from msgspec.structs import replace

from rankshard.keys.columns import Keys, from_texts
from rankshard.keys.delta import Delta
from rankshard.ledger.catalog.records import CatalogChange, from_rows, read_season, to_json
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.revisions import chunks
from rankshard.model.season import Revision, Season


class Revisions:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._home = databases[0]

    async def of_season(self, season_uid: int) -> list[Revision]:
        return from_rows(Revision, await self._home.fetch("revisions_of_season", season_uid))

    async def since(self, cursor: int, season_uid: int, limit: int) -> list[tuple[int, Revision]]:
        """In the order in which they became FINAL, each with its cursor. Uid 0 is every season."""
        if season_uid:
            rows = await self._home.fetch("revisions_of_season_since", season_uid, cursor, limit)
        else:
            rows = await self._home.fetch("revisions_since", cursor, limit)
        return list(zip([row[0] for row in rows], from_rows(Revision, rows), strict=True))

    async def aliases(self, season_uid: int) -> Keys:
        """Those that stand for erased players, in order."""
        rows = await self._home.fetch("aliases_of_season", season_uid)
        return from_texts(sorted(alias for (alias,) in rows))

    async def changes(self, season_uid: int, after: int, up_to: int) -> Delta:
        async with self._home.read() as home:
            return await chunks.changes(home, await read_season(home, season_uid), after, up_to)


async def read_revision(home: Transaction, season_uid: int, number: int) -> Revision:
    """The season must have been read in this transaction, and have it."""
    [revision] = from_rows(Revision, await home.fetch("revision_by_number", season_uid, number))
    return revision


async def add_revisions(change: CatalogChange, made: Sequence[tuple[Season, Revision]]) -> None:
    """Each takes a version of the catalog, which is its place among all revisions."""
    if len(made) > 1:
        await change.transaction.execute("skip_catalog_versions", len(made) - 1)
    rows = [
        (season.uid, own.number, change.version + n, to_json(own))
        for n, (season, own) in enumerate(made)
    ]
    await change.transaction.execute_for("insert_revisions", rows)
    await change.store_all(
        [
            replace(season, revision=own.number, finalized_at=own.finalized_at)
            for season, own in made
        ]
    )
