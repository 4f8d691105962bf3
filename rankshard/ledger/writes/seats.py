"""How many seats in leagues each division of a partition has given out. Its head guards that."""

from collections.abc import Iterable

from rankshard.keys.groups import split_groups
from rankshard.ledger.drivers.database import Transaction
from rankshard.ledger.writes.leftovers import Share
from rankshard.ledger.writes.locked import Locked
from rankshard.model.groups import MAIN_DIVISION, league_in
from rankshard.model.score_columns import ScoreColumns
from rankshard.model.season import Rules


async def load_seats(transaction: Transaction, calls: Iterable[tuple[Locked, Share]]) -> None:
    """Those that these events may need, before any `Locked.occasion` decides them."""
    wanted = {
        (at.season.uid, at.head.partition, division): at
        for at, events in calls
        if at.season.rules.league_size
        for division in _divisions(at.season.rules, events) - at.seats.keys()
    }
    if wanted:
        rows = await transaction.fetch_for("find_seats", sorted(wanted))
        found = {tuple(row[:3]): row[3] for row in rows}
        for key, at in wanted.items():
            at.seats[key[2]] = found.get(key, 0)


async def store_seats(transaction: Transaction, partitions: Iterable[Locked]) -> None:
    """All that `Locked.note_changes` has been told."""
    rows = [
        (at.season.uid, at.head.partition, division, at.seats[division])
        for at in partitions
        for division in sorted(at.grown_divisions)
    ]
    if rows:
        await transaction.execute_for("store_seats", rows)


def _divisions(rules: Rules, events: Share) -> set[str]:
    if isinstance(events, ScoreColumns):
        column = split_groups(events.groups, len(rules.groupings))[-1]
        named = {each.decode() for each in set(column.tolist())}
    else:
        named = {league_in(rules, each.groups) for each in events}
    return {each or MAIN_DIVISION for each in named}
