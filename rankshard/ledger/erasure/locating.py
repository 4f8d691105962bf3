"""Finds one player's rows in many seasons, after a change to their exclusion."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.formats.rows import AMENDMENTS, PlayerRow, partition_key
from rankshard.ledger.heads import Where, wait_for_writers
from rankshard.ledger.players.events import find_rows
from rankshard.model.season import Season


async def rows_in(
    databases: Sequence[Database],
    seasons: Collection[Season],
    player_id: str,
    *stand_ins: str,
    with_amendments: bool = False,
) -> list[PlayerRow]:
    """Those that exist, under the id or a stand-in."""
    wanted = defaultdict[Database, list[Where]](list)
    for season in seasons:
        partition = season.partition_of(player_id)
        wanted[database_of(databases, season, partition)].append((season.uid, partition))
        if with_amendments:
            wanted[databases[0]].append((season.uid, AMENDMENTS))
    rows, names = list[PlayerRow](), (player_id, *stand_ins)
    for database, places in wanted.items():
        for start in range(0, len(places), tuning.PLAYER_SEASONS):
            some = places[start : start + tuning.PLAYER_SEASONS]
            # One may have read the exclusion as it was before.
            await wait_for_writers(database, {one for one in some if one[1] != AMENDMENTS})
            async with database.read() as transaction:
                players = [(partition_key(*each), name) for each in some for name in names]
                found = await find_rows(transaction, players)
            rows += [row for row in found.values() if row.exists]
    return rows
