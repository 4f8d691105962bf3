"""Reads the standings that a series' rows hold, and gives them back to their seasons' rows."""

from collections.abc import Sequence

import numpy as np

from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Ints, to_texts
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.formats.held import Held
from rankshard.ledger.formats.rows import PlayerRow, PlayerRows, Standings, partition_key, split_key
from rankshard.model.season import Season


async def standings_after(
    transaction: Transaction, season: Season, partition: int, player_id: str, limit: int
) -> Standings:
    """Of any season, in the order of their ids."""
    page = await transaction.standings_after(partition_key(season.uid, partition), player_id, limit)
    return await up_to_date(transaction, season, partition, page)


async def up_to_date(
    transaction: Transaction, season: Season, partition: int, page: Standings
) -> Standings:
    """Takes some of a season's own rows, in the order of their ids."""
    if not (own := season.in_series) or not (count := len(page.player_ids)):
        return page
    keys = np.full(count, partition_key(own.series_uid, partition))
    rows = await transaction.find_players(keys, page.player_ids)
    held = Held.decode(rows.standings).standings(own.period, np.arange(count), season.uid)
    return Standings(page.player_ids, held.or_else(page.standings))


def with_held(
    season: Season, own: Sequence[PlayerRow], shared: Sequence[PlayerRow]
) -> list[PlayerRow]:
    """Takes some players' rows in a season, and in its series."""
    if not season.in_series or not any(row.standing for row in shared):
        return list(own)
    held = Held.decode(Blobs.of([row.standing for row in shared]))
    standings = held.standings(season.in_series.period, np.arange(len(own)), season.uid).tolist()
    return [
        row._replace(standing=new or row.standing) for row, new in zip(own, standings, strict=True)
    ]


def without(rows: Sequence[PlayerRow], season_uid: int) -> list[PlayerRow]:
    """A series' rows, once they hold nothing for that season."""
    if not any(row.standing for row in rows):
        return list(rows)
    held = Held.decode(Blobs.of([row.standing for row in rows]))
    periods, owners = np.nonzero(held.uids == season_uid)
    left = held.holding(periods, owners, 0, Blobs.of([b""] * len(owners)))
    standings = left.encode(np.arange(len(rows))).tolist()
    return [row._replace(standing=new) for row, new in zip(rows, standings, strict=True)]


async def give_back(
    transaction: Transaction, rows: PlayerRows, held: Held, periods: Ints, owners: Ints
) -> None:
    """Stores what those rows hold there. A season that has been purged has no row to take it."""
    uids = held.uids[periods, owners]
    order = np.lexsort((owners, uids))
    order = order[uids[order] != 0]
    uids, periods, owners = uids[order], periods[order], owners[order]
    pairs = zip(uids.tolist(), rows.keys[owners].tolist(), strict=True)
    keys = [partition_key(uid, split_key(key)[1]) for uid, key in pairs]
    names, standings = to_texts(rows.player_ids[owners]), held.standings(periods, owners, uids)
    await transaction.fetch_columns("update_standings", keys, names, standings.tolist())


async def let_go(transaction: Transaction, rows: Sequence[PlayerRow]) -> list[PlayerRow]:
    """Gives back all that a series' rows hold. The caller stores them, under the series' head."""
    if rows:
        held = Held.decode((columns := PlayerRows.of(rows)).standings)
        await give_back(transaction, columns, held, *np.nonzero(held.uids))
    return [row._replace(standing=b"") for row in rows]
