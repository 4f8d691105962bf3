"""Gives a player's row and events in one partition to their alias."""

from collections.abc import Callable, Sequence

from msgspec import json
from msgspec.structs import replace

from rankshard.errors import SeasonNotFound
from rankshard.failpoints import Failpoint
from rankshard.ledger import tuning
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.erasure.renaming import Renaming
from rankshard.ledger.formats import entries, standings
from rankshard.ledger.formats.blocks import BLOCK_EVENTS
from rankshard.ledger.formats.rows import AMENDMENTS, PlayerRow, split_key
from rankshard.ledger.players.events import find_blocks, find_rows
from rankshard.ledger.players.exclusions import Exclusions
from rankshard.ledger.players.storing import Additions, replace_blocks
from rankshard.model.events import StoredEvent
from rankshard.model.standing import Standing

# Below the number of any spill.
_LOWEST = -(2**62)


async def take_row(
    transaction: Transaction,
    row: PlayerRow,
    renaming: Renaming,
    kept: Standing | None,
    audit: Sequence[StoredEvent],
    last_block: int,
) -> int:
    """Once it is gone, the id gets no more events. Returns the number of the last block.

    The alias gets the standing `kept`. A ban stays, under a digest of the id.
    """
    stand_in = (await Exclusions.read(transaction)).stand_in(row.player_id)
    found = await find_rows(transaction, [(row.key, stand_in), (row.key, renaming.alias)])
    rows = {each.player_id: each for each in found.values()}
    await drop_row(transaction, row, renaming)
    # The chunks of digests are dropped, but the count says that there are pages.
    recent = (await _for_alias(transaction, row.key))(row.recent)
    rows[renaming.alias] = rows[renaming.alias]._replace(recent=recent, spilled=row.spilled)
    changed = [replace(kept or Standing(""), player_id=renaming.alias).without_details()]
    standing = standings.decode(row)
    may_lift_a_ban = rows[stand_in].exists or split_key(row.key)[1] == AMENDMENTS
    if standing and (standing.banned or may_lift_a_ban):
        changed.append(Standing(stand_in, banned=standing.banned))
    additions = Additions()
    last_block = additions.add(row.key, last_block, rows, audit, changed)
    await additions.store(transaction)
    return last_block


async def drop_row(transaction: Transaction, row: PlayerRow, renaming: Renaming) -> None:
    """With its latest events' ids."""
    await transaction.execute("delete_player", row.key, row.player_id)
    await _blank_events(transaction, row.key, row.recent, renaming)


async def take_spills(database: Database, key: int, renaming: Renaming, term: int) -> None:
    """After the row. What is still under the id is what remains to do."""
    limit, after = -(-tuning.STEP_ROWS // tuning.RECENT_EVENTS), _LOWEST
    while await database.fetch("spills_above", key, renaming.player_id, after, 1):
        async with database.step(term) as transaction:
            spills = await transaction.fetch("spills_above", key, renaming.player_id, after, limit)
            pages = {number: listed for number, listed in spills if number > 0}
            await _blank_events(transaction, key, b"".join(pages.values()), renaming)
            taken = [(key, renaming.player_id, number) for number, _ in spills]
            await transaction.execute_for("delete_spills", taken)
            for_alias = await _for_alias(transaction, key)
            given = [(key, renaming.alias, number, for_alias(one)) for number, one in pages.items()]
            await transaction.execute_for("store_spills", [each for each in given if each[3]])
        after = max([after, *(number for number, _ in spills)])
        await Failpoint.STEP_TAKEN.reach()


async def blocks_noting(
    database: Database, first_key: int, last_key: int, renaming: Renaming
) -> list[tuple[int, int]]:
    """The key and the number of each that has an admin's action, and the id anywhere."""
    if not renaming.is_distinctive:
        return []
    text = json.encode(renaming.player_id)[1:-1]
    found, after, limit = [], (first_key, 0), 5 * tuning.STEP_BLOCKS
    while True:
        rows = await database.fetch("action_blocks_after", *after, last_key, text, limit)
        found += [(key, number) for key, number, has_text in rows if has_text]
        if len(rows) < limit:
            return found
        after = rows[-1][0], rows[-1][1]


async def rename_in_notes(
    database: Database, wanted: Sequence[tuple[int, int]], renaming: Renaming, term: int
) -> None:
    """An action on one player may name another."""
    # A block may have as many long notes as it has events.
    limit = -(-tuning.STEP_ROWS // BLOCK_EVENTS)
    for start in range(0, len(wanted), limit):
        async with database.step(term) as transaction:
            found = await find_blocks(transaction, wanted[start : start + limit])
            for event in (event for block in found.values() for event in block.events):
                event.note = renaming.in_stored_note(event.note)
            await replace_blocks(transaction, found)


async def _for_alias(transaction: Transaction, key: int) -> Callable[[bytes], bytes]:
    """What becomes of a list. A prune or a purge that is under way may have passed the alias."""
    heads = await transaction.fetch("prune_state", split_key(key)[0])
    if not heads:
        raise SeasonNotFound("the season has been deleted")
    if heads[0][0]:
        return lambda listed: entries.without_digests(entries.only_actions(listed))
    return entries.without_digests


async def _blank_events(
    transaction: Transaction, key: int, listed: bytes, renaming: Renaming
) -> None:
    """An event's own ids and metadata would lead back to the player, through the game's records."""
    pointers = entries.pointers_in(listed)
    found = await find_blocks(transaction, [(key, each // BLOCK_EVENTS) for each in pointers])
    for pointer in pointers:
        if block := found.get((key, pointer // BLOCK_EVENTS)):
            event = block.events[pointer % BLOCK_EVENTS]
            event.event_id = event.match_id = event.metadata = event.voided_event_id = ""
            event.note = renaming.in_stored_note(event.note, is_own=True)
    await replace_blocks(transaction, found)
