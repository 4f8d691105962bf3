"""Takes an id out of a FINAL season's revisions: new chunks first, and then one switch to them."""

from collections import Counter
from functools import partial

from msgspec.structs import replace

from rankshard.errors import Unavailable
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import CHECKSUM_MODULUS
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger.catalog import records
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.erasure.entries import EntryRenaming
from rankshard.ledger.erasure.renaming import Renaming
from rankshard.ledger.erasure.rows import take_row
from rankshard.ledger.formats import standings
from rankshard.ledger.formats.rows import AMENDMENTS, LAST_KEY, partition_key
from rankshard.ledger.players.events import events_at, find_row, pointers_after
from rankshard.ledger.revisions.chunks import Chunk, each_chunk, in_use
from rankshard.model.season import Revision, Season
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import Report, offload


async def erase_from_revisions(
    home: Database,
    season_uid: int,
    renaming: Renaming,
    at_close: Standing | None,
    term: int,
    report: Report,
) -> None:
    """No other erasure may be at work on the season."""
    await _drop_unused_chunks(home, season_uid, term)
    if await home.fetch("find_alias", season_uid, renaming.alias):
        return
    seen, drifts, shifted = await _stage(home, season_uid, renaming, term, report)
    async with records.change_catalog(home, term) as change:
        transaction, key = change.transaction, partition_key(season_uid, AMENDMENTS)
        season = await records.read_season(transaction, season_uid)
        if (season.revision, season.rewrites) != (seen.revision, seen.rewrites):
            raise Unavailable("a revision was made meanwhile")
        rewritten = replace(season, rewrites=season.rewrites + 1)
        staged = in_use(rewritten, await transaction.fetch("list_chunks", season_uid))
        if not drifts.keys() <= set(staged):
            raise Unavailable("the ledger has lost part of the rewritten revisions")
        row = await find_row(transaction, key, renaming.player_id)
        pointers = await pointers_after(transaction, row, 0, LAST_KEY)
        amended = await events_at(transaction, [(key, row.player_id, each) for each in pointers])
        own_revisions = {event.revision for event in amended}
        if (kept := standings.decode(row) or at_close) or row.exists:
            await take_row(transaction, row, renaming, kept, (), 0)
        await transaction.execute("store_alias", season_uid, renaming.alias)
        for score in shifted:
            await transaction.execute("store_shift", season_uid, score)
        by_revision, drift = Counter[int](), 0
        for chunk, own in drifts.items():
            by_revision[chunk.revision] += own
        rows = await transaction.fetch("revisions_of_season", season_uid)
        for old in records.from_rows(Revision, rows):
            drift += by_revision[old.number]
            checksum = (old.checksum + drift) % CHECKSUM_MODULUS
            note = renaming.in_note(old.note, is_own=old.number in own_revisions)
            if (new := replace(old, checksum=checksum, note=note)) != old:
                values = season_uid, old.number, records.to_json(new)
                await transaction.execute("replace_revision", *values)
        await change.store(rewritten)
    await _drop_unused_chunks(home, season_uid, term)


async def _stage(
    home: Database, season_uid: int, renaming: Renaming, term: int, report: Report
) -> tuple[Season, dict[Chunk, int], list[int]]:
    """The season as it was read, what each new chunk adds to the checksum, and shifted scores."""
    drifts: dict[Chunk, int] = {}
    async with home.read(is_long=True) as reading:
        season = await records.read_season(reading, season_uid)
        entries = EntryRenaming(season.rules.key_format, renaming)
        passes = [entries.find_own, entries.find_rivals] if season.rules.first_wins else []
        for find in passes:
            async for chunk, old in each_chunk(reading, season, season.revision):
                report(f"reading chunk {chunk.place + 1:,} of revision {chunk.revision}")
                await offload(len(old), partial(find, old.keys))
            if not entries.has_own:
                return season, {}, []
        async for chunk, old in each_chunk(reading, season, season.revision):
            report(f"rewriting chunk {chunk.place + 1:,} of revision {chunk.revision}")
            if rewritten := await offload(len(old), partial(_rewritten, entries, old)):
                new = chunk.as_of(season.rewrites + 1)
                packed, drifts[new] = rewritten
                async with home.step(term) as transaction:
                    # It raises once the season is deleted, whose purge would miss the chunk.
                    await records.read_season(transaction, season_uid)
                    await transaction.execute_for("store_chunks", [(season_uid, *new, packed)])
                await Failpoint.STEP_TAKEN.reach()
    return season, drifts, entries.shifted_scores


def _rewritten(entries: EntryRenaming, old: Delta) -> tuple[bytes, int] | None:
    new = entries.rename(old)
    return (new.pack(), entry_checksum(new) - entry_checksum(old)) if new else None


async def _drop_unused_chunks(home: Database, season_uid: int, term: int) -> None:
    """Those that have been replaced, or were made for a switch that never came."""
    async with home.read() as reading:
        season = await records.read_season(reading, season_uid)
        rows = await reading.fetch("list_chunks", season_uid)
    for chunk in sorted({Chunk(*row) for row in rows} - set(in_use(season, rows))):
        async with home.step(term) as transaction:
            # A restore may have made it the one in use again.
            if (await records.read_season(transaction, season_uid)).rewrites != season.rewrites:
                raise Unavailable("the ledger has gone back meanwhile")
            await transaction.execute("delete_chunk", season_uid, *chunk)
