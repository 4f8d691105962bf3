"""The ledger's part of an erasure or a readmission. Every step can be repeated."""

from collections.abc import Collection, Sequence
from functools import partial

from msgspec.structs import replace

from rankshard.errors import SeasonNotFound
from rankshard.ledger.catalog.records import database_of, databases_of, to_json
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.erasure import rows
from rankshard.ledger.erasure.bans import rename_in_reasons
from rankshard.ledger.erasure.locating import rows_in
from rankshard.ledger.erasure.renaming import NOBODY, Renaming
from rankshard.ledger.erasure.requests import PlayerRequest
from rankshard.ledger.erasure.revisions import erase_from_revisions
from rankshard.ledger.formats import standings
from rankshard.ledger.formats.rows import (
    AMENDMENTS,
    LAST_KEY,
    PlayerRow,
    PlayerRows,
    partition_key,
    split_key,
)
from rankshard.ledger.heads import Advances, lock_heads, wait_for_writers
from rankshard.ledger.players.events import find_row, find_rows
from rankshard.ledger.players.exclusions import (
    Exclusions,
    digest_of,
    edit_exclusion,
    find_tombstones,
)
from rankshard.ledger.series.holding import let_go, with_held
from rankshard.model.decision import entry_delta
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Note, Season
from rankshard.model.series.record import journal_of
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import Report
from rankshard.v1.scores_pb2 import ACTION_ERASE, OUTCOME_APPLIED


class Erasing:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def exclude(self, erasure: PlayerRequest, term: int) -> None:
        """From then on, no season takes the id anew."""
        await self._store(erasure.player_id, erasure.requested_at, term, is_readmitted=False)
        await rename_in_reasons(self._databases, erasure.player_id, term)

    async def readmit(self, player_id: str, seasons: Collection[Season], term: int) -> bool:
        """False if the id has never been erased."""
        erased_at = 0
        for database in self._databases:
            async with database.read() as transaction:
                found = await (await Exclusions.read(transaction)).find([player_id])
                ids = [(season.uid, player_id, "") for season in seasons]
                old = await find_tombstones(transaction, ids)
            erased_at = max([erased_at, *old.values(), *(one.erased_at for one in found.values())])
        if erased_at:
            await self._store(player_id, erased_at, term, is_readmitted=True)
        return erased_at > 0

    async def _store(
        self, player_id: str, erased_at: int, term: int, *, is_readmitted: bool
    ) -> None:
        edit = partial(replace, erased_at=erased_at, is_readmitted=is_readmitted)
        await edit_exclusion(self._databases, await digest_of(self._home, player_id), edit, term)

    async def locate(self, player_id: str, seasons: Collection[Season]) -> tuple[int, ...]:
        """The uids of those that hold the id, which has been excluded."""
        found = await rows_in(self._databases, seasons, player_id, with_amendments=True)
        keys = {row.key for row in found}
        for database in self._databases:
            noting = await rows.blocks_noting(database, 0, LAST_KEY, Renaming(player_id, NOBODY))
            keys |= {key for key, _ in noting}
        return tuple(sorted({split_key(key)[0] for key in keys}))

    async def erase(
        self, erasure: PlayerRequest, season: Season, term: int, report: Report
    ) -> None:
        """Takes the id out of one season, which must not become FINAL meanwhile."""
        renaming = Renaming.within(season, erasure.player_id, erasure.seed)
        partition = season.partition_of(erasure.player_id)
        own = database_of(self._databases, season, partition)
        key, amendments = (partition_key(season.uid, each) for each in (partition, AMENDMENTS))
        if season.is_final:
            keys = key, partition_key(journal_of(season).uid, partition)
            async with own.read() as transaction:
                found = await find_rows(transaction, [(each, erasure.player_id) for each in keys])
            [row] = with_held(season, *([found[each, erasure.player_id]] for each in keys))
            at_close = standings.decode(row)
            await erase_from_revisions(self._home, season.uid, renaming, at_close, term, report)
            await rows.take_spills(self._home, amendments, renaming, term)
        await _take_from_partition(own, season, erasure, renaming, term)
        report("their earlier events")
        await self._from_events(season, renaming, term)

    async def erase_events(self, erasure: PlayerRequest, journal: Season, term: int) -> None:
        """Those that a series has, once none of its seasons has the id, and so could take more."""
        renaming = Renaming.within(journal, erasure.player_id, erasure.seed)
        partition = journal.partition_of(erasure.player_id)
        own = database_of(self._databases, journal, partition)
        await wait_for_writers(own, {(journal.uid, partition)})
        async with own.step(term) as transaction:
            row = await _let_go(transaction, journal, erasure.player_id)
            await rows.drop_row(transaction, row, renaming)
        await self._from_events(journal, renaming, term)

    async def _from_events(self, season: Season, renaming: Renaming, term: int) -> None:
        partition = season.partition_of(renaming.player_id)
        own = database_of(self._databases, season, partition)
        await rows.take_spills(own, partition_key(season.uid, partition), renaming, term)
        first_key, amendments = (partition_key(season.uid, each) for each in (0, AMENDMENTS))
        for database in databases_of(self._databases, season):
            noting = await rows.blocks_noting(database, first_key, amendments, renaming)
            await rows.rename_in_notes(database, noting, renaming, term)


async def _let_go(transaction: Transaction, journal: Season, player_id: str) -> PlayerRow:
    """Locks a series' partition, and gives back the standings that the player's row there holds."""
    where = journal.uid, journal.partition_of(player_id)
    if not await lock_heads(transaction, [where]):
        raise SeasonNotFound("the series has been deleted")
    row = await find_row(transaction, partition_key(*where), player_id)
    if row.standing:
        await transaction.store_players(PlayerRows.of(await let_go(transaction, [row])))
    return row


async def _take_from_partition(
    database: Database, season: Season, erasure: PlayerRequest, renaming: Renaming, term: int
) -> None:
    where = season.uid, season.partition_of(renaming.player_id)
    # A step holds the catalog, so it had better not meet a head that is stuck.
    await wait_for_writers(database, {where, (journal_of(season).uid, where[1])})
    async with database.step(term) as transaction:
        if season.in_series:
            await _let_go(transaction, journal_of(season), renaming.player_id)
        if not (head := (await lock_heads(transaction, [where])).get(where)):
            raise SeasonNotFound("the season has been deleted")
        row = await find_row(transaction, head.key, renaming.player_id)
        if not row.exists:
            return
        standing = standings.decode(row) or Standing(row.player_id)
        note = to_json(Note(renaming.in_own_text(erasure.reason)))
        request = WriteRequest(renaming.alias, "", ACTION_ERASE, note=note, actor=erasure.actor)
        audit = StoredEvent(request, WriteAnswer(OUTCOME_APPLIED), head.now)
        # A FINAL season's entry stays, under the alias.
        kept, changes = (standing, []) if season.is_final else (None, [(standing, Standing(""))])
        head.last_block = await rows.take_row(
            transaction, row, renaming, kept, [audit], head.last_block
        )
        advances = Advances()
        advances.add(head, entry_delta(season.rules, changes))
        await advances.store(transaction)
