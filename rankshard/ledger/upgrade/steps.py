"""Copies the old rows, reads the copies back, and only then drops the old tables.

Each step is one transaction, which also records how far it got. Any server can take the next.
"""

import asyncio
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter

from msgspec import Struct, json
from msgspec.structs import replace

from rankshard.errors import FailedPrecondition
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import from_rows, to_json
from rankshard.ledger.drivers.database import Database, Row, Transaction
from rankshard.ledger.formats import standings
from rankshard.ledger.formats.rows import LAST_KEY
from rankshard.ledger.players.events import Spot, find_rows, spots_with_ids, walk
from rankshard.ledger.players.storing import Additions
from rankshard.ledger.upgrade import old_rows
from rankshard.ledger.upgrade.old_rows import Sum
from rankshard.model.season import Season
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import Report, clock

_REPORT_SECONDS = 2.0
_BEFORE_ALL = -(2**62)

Seasons = Mapping[int, Season]


class Progress(Struct, frozen=True):
    # The old events and standings, as the database counted them.
    counted: tuple[int, int]
    # The last row that each phase has taken. None once it has ended.
    after_event: tuple[int, str, int, str, int] | None = (_BEFORE_ALL, "", 0, "", 0)
    after_standing: tuple[int, str] | None = (_BEFORE_ALL, "")
    after_checked: Spot | None = (0, "", 0)
    old_events: Sum = Sum()
    old_standings: Sum = Sum()
    new_events: Sum = Sum()
    new_standings: Sum = Sum()
    # Blocks are numbered across all partitions, so that no head is needed.
    last_block: int = 0

    def describe(self) -> str:
        events, players = self.counted
        if self.after_event:
            return f"copied {self.old_events.count:,} of {events:,} events"
        if self.after_standing:
            return f"copied {self.old_standings.count:,} of {players:,} players"
        checked = self.new_events.count + self.new_standings.count
        return f"checked {checked:,} of {events + players:,} rows"


async def upgrade(databases: Sequence[Database], report: Report) -> None:
    seasons: Seasons | None = None
    for number, database in enumerate(databases, 1):
        if not (progress := _progress(await database.fetch("read_upgrade"))):
            continue
        if seasons is None:
            stored = from_rows(Season, await databases[0].fetch("seasons_since", -1))
            seasons = {season.uid: season for season in stored}
        name, has_rows, report_at = f"ledger database {number}", any(progress.counted), 0.0
        while progress:
            if has_rows and clock() >= report_at:
                report(f"upgrading {name} to format 2: {progress.describe()}")
                report_at = clock() + _REPORT_SECONDS
            # The last step drops the old tables.
            begin = database.write if progress.after_checked else database.write_schema
            async with begin() as transaction:
                await transaction.fetch("lock_schema")
                expected, progress = progress, _progress(await transaction.fetch("read_upgrade"))
                if (is_ours := progress == expected) and progress:
                    progress = await _step(transaction, progress, seasons, name)
                    await transaction.execute("store_upgrade", progress and to_json(progress))
            await Failpoint.UPGRADE_STEP_TAKEN.reach()
            if progress and has_rows and not is_ours:
                await asyncio.sleep(tuning.UPGRADE_WAIT_SECONDS)
        if has_rows:
            report(f"{name} has format 2, and its counts and checksums agree")


def _progress(rows: Sequence[Row]) -> Progress | None:
    return json.decode(rows[0][0], type=Progress) if rows[0][0] else None


async def _step(
    transaction: Transaction, progress: Progress, seasons: Seasons, name: str
) -> Progress | None:
    if progress.after_event:
        return await _copy_events(transaction, progress, progress.after_event, seasons)
    if progress.after_standing:
        return await _copy_standings(transaction, progress, progress.after_standing, seasons)
    if progress.after_checked:
        return await _check(transaction, progress, progress.after_checked)
    old = progress.old_events, progress.old_standings
    new = progress.new_events, progress.new_standings
    if old != new or (old[0].count, old[1].count) != progress.counted:
        raise FailedPrecondition(
            f"the upgrade of {name} does not add up, so nothing has been dropped: it had "
            f"{progress.counted[0]:,} events and {progress.counted[1]:,} standings, "
            f"read {old}, and wrote {new}. Restore the backup, and report this"
        )
    await transaction.execute("set_last_blocks", progress.last_block)
    await transaction.execute_for(
        "mark_all_pruned", [(uid,) for uid in seasons if seasons[uid].pruned]
    )
    await transaction.run_script("DROP TABLE events_1;\nDROP TABLE players_1")
    return None


async def _copy_events(
    transaction: Transaction, progress: Progress, after: Row, seasons: Seasons
) -> Progress:
    rows = await transaction.fetch("events_1_after", *after, tuning.UPGRADE_ROWS)
    players = sorted({(row[0], row[1]) for row in rows})
    # A new row gets its standing at once, since a second write would leave a dead copy behind.
    own = await transaction.fetch_for("find_standings_1", players)
    last_block = await _store(transaction, seasons, rows, own, progress.last_block)
    return replace(
        progress,
        after_event=tuple(rows[-1][:5]) if len(rows) == tuning.UPGRADE_ROWS else None,
        old_events=progress.old_events.plus(map(old_rows.summed_of_old_event, rows)),
        last_block=last_block,
    )


async def _copy_standings(
    transaction: Transaction, progress: Progress, after: Row, seasons: Seasons
) -> Progress:
    rows = await transaction.fetch("standings_1_after", *after, tuning.UPGRADE_ROWS)
    await _store(transaction, seasons, [], rows, progress.last_block)
    return replace(
        progress,
        after_standing=tuple(rows[-1][:2]) if len(rows) == tuning.UPGRADE_ROWS else None,
        old_standings=progress.old_standings.plus(rows),
    )


async def _store(
    transaction: Transaction,
    seasons: Seasons,
    old_events: Sequence[Row],
    old_standings: Sequence[Row],
    last_block: int,
) -> int:
    def by_key(rows: Sequence[Row]) -> dict[int, list[Row]]:
        keyed = sorted(((old_rows.new_key(seasons, row), row) for row in rows), key=itemgetter(0))
        return {key: [row for _, row in own] for key, own in groupby(keyed, itemgetter(0))}

    events, players, additions = by_key(old_events), by_key(old_standings), Additions()
    wanted = [(key, row[1]) for each in (events, players) for key in each for row in each[key]]
    found = await find_rows(transaction, wanted)
    for key, own in groupby(found.values(), itemgetter(0)):
        rows = {row.player_id: row for row in own}
        new = [Standing(*row[1:]) for row in players.get(key, ()) if not rows[row[1]].standing]
        stored = list(map(old_rows.to_event, events.get(key, ())))
        last_block = additions.add(key, last_block, rows, stored, new)
    await additions.store(transaction)
    return last_block


async def _check(transaction: Transaction, progress: Progress, after: Spot) -> Progress:
    stretch = await walk(transaction, after, LAST_KEY, tuning.UPGRADE_ROWS)
    decoded = [(row.key, standings.decode(row)) for row in stretch.rows]
    own = [old_rows.summed_of_standing(key, standing) for key, standing in decoded if standing]
    # An event counts as copied only if a retry of it would find it.
    rows = await find_rows(
        transaction, [(key, one.request.player_id) for key, one in stretch.events]
    )
    asked = [(rows[key, one.request.player_id], one.request) for key, one in stretch.events]
    found = {(key, pointer) for key, _, pointer in await spots_with_ids(transaction, asked)}
    events = [
        old_rows.summed_of_event(key, one)
        for key, one in stretch.events
        if (key, one.pointer) in found
    ]
    return replace(
        progress,
        after_checked=stretch.after,
        new_events=progress.new_events.plus(events),
        new_standings=progress.new_standings.plus(own),
    )
