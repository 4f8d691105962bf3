"""Erasing a player. A request is recorded first, and every step of it can be repeated."""

import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence

import numpy as np
from msgspec import Struct, json
from msgspec.structs import replace

from rankshard.columns import CHECKSUM_MODULUS, NO_KEYS
from rankshard.decision import entry_delta, erasure_digest
from rankshard.delta import NO_DELTA, Delta
from rankshard.errors import AlreadyExists, SeasonNotFound, Unavailable
from rankshard.keys import entry_checksum
from rankshard.ledger.database import Database, Transaction
from rankshard.ledger.partition import Commit, find_standings, lock_heads
from rankshard.ledger.records import change_catalog, database_of, from_rows, read_season, to_json
from rankshard.ledger.revisions import (
    current_standings,
    erased_from_revisions,
    frozen_standings,
    revisions_tombstone,
)
from rankshard.renaming import DISTINCTIVE_ID_LENGTH, Renaming
from rankshard.season import Note, Revision, Season
from rankshard.standing import Event, Standing
from rankshard.v1.scores_pb2 import ACTION_ERASE, OUTCOME_APPLIED


class Erasure(Struct, frozen=True):
    # Of the request id, which may hold the player's id.
    request: str
    # Of both, by which a retry is told from another request with the same id.
    content: str
    actor: str
    requested_at: int
    # These three are cleared when it is done.
    player_id: str
    reason: str
    seed: str
    # The seasons that held the id, once they have been looked for.
    season_uids: tuple[int, ...] | None = None

    @property
    def is_done(self) -> bool:
        return not self.player_id


class Erasures:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def request(self, request_id: str, player_id: str, actor: str, reason: str) -> Erasure:
        request = erasure_digest(0, "", request_id).hex()
        content = erasure_digest(0, player_id, request_id).hex()
        async with change_catalog(self._home) as change:
            for found in from_rows(
                Erasure, await change.transaction.fetch("erasure_by_id", request)
            ):
                if found.content != content:
                    raise AlreadyExists("this request_id was used to erase another player")
                return found
            seed = secrets.token_hex(16)
            erasure = Erasure(request, content, actor, change.now, player_id, reason, seed)
            await change.transaction.execute("store_erasure", request, 0, to_json(erasure))
        return erasure

    async def progress(self, erasure: Erasure) -> Erasure:
        found = from_rows(Erasure, await self._home.fetch("erasure_by_id", erasure.request))
        if not found:
            raise Unavailable("the ledger has lost the request; send it again")
        return found[0]

    async def to_do(self) -> list[Erasure]:
        found = from_rows(Erasure, await self._home.fetch("erasures_to_do"))
        return sorted(found, key=lambda erasure: erasure.requested_at)

    async def locate(self, erasure: Erasure, seasons: Iterable[Season], term: int) -> Erasure:
        player_id = erasure.player_id
        wanted = defaultdict(list)
        for season in seasons:
            own = database_of(self._databases, season, season.partition_of(player_id))
            wanted[own].append((season.uid, player_id))
            wanted[self._home].append((-season.uid, player_id))
        uids = set()
        for database, batch in wanted.items():
            async with database.read() as transaction:
                uids |= {
                    abs(uid) for (uid,) in await transaction.fetch_for("seasons_of_player", batch)
                }
        if len(player_id) >= DISTINCTIVE_ID_LENGTH:
            for database in self._databases:
                rows = await database.fetch("seasons_noting", json.encode(player_id).decode()[1:-1])
                uids |= {abs(uid) for (uid,) in rows}
        return await self._store(replace(erasure, season_uids=tuple(sorted(uids))), term)

    async def finish(self, erasure: Erasure, term: int) -> None:
        await self._store(replace(erasure, player_id="", reason="", seed=""), term)

    async def erase(self, erasure: Erasure, season: Season, term: int) -> int:
        """Takes the id out of one season, which must not become FINAL meanwhile.

        Returns the position before which the player's partition of the outbox may hold the id.
        """
        renaming = Renaming(season, erasure.player_id, erasure.seed)
        if season.revision:
            await self._from_revisions(season, renaming, term)
        partition = season.partition_of(erasure.player_id)
        own = database_of(self._databases, season, partition)
        for database in {self._databases[number] for number in season.databases} - {own}:
            async with database.write_as_leader(term) as transaction:
                await _rename_in_notes(transaction, season.uid, renaming)

        async with own.write_as_leader(term) as transaction:
            if not (heads := await lock_heads(transaction, [(season.uid, partition)])):
                raise SeasonNotFound("the season has been deleted")
            [head] = heads
            standings = await find_standings(transaction, [(season.uid, erasure.player_id)])
            events = await _take_rows(transaction, season.uid, renaming, head.now)
            head.has_erasures = 1
            commit, delta = Commit(events), NO_DELTA
            if standings and not season.revision:
                blank = Standing(season.uid, renaming.alias)
                delta = entry_delta(season.rules, [(standings[0], blank)])
            elif standings:
                commit.standings.append(
                    replace(standings[0], player_id=renaming.alias, event_id="")
                )
            if events or standings:
                head.sequence += 1
                commit.events.append(
                    _audit_event(erasure, renaming, season, head.sequence, head.now)
                )
            commit.advance(head, delta)
            await commit.store(transaction)
        return head.position

    async def _from_revisions(self, season: Season, renaming: Renaming, term: int) -> None:
        uid = season.uid
        # Reading every chunk takes long, so it is done before the lock is taken.
        async with self._home.read(is_long=True) as reading:
            if await erased_from_revisions(reading, uid, [renaming.player_id]):
                return
            seen = await read_season(reading, uid)
            rewritten = await _rewritten_chunks(reading, season, renaming)
        involved = {renaming.player_id, *(player_id for _, _, player_id in renaming.shifts)}
        frozen = await frozen_standings(self._databases, season, involved)

        async with change_catalog(self._home, term) as change:
            transaction = change.transaction
            season = await read_season(transaction, uid)
            if season.revision != seen.revision:
                raise Unavailable("a revision was made meanwhile")
            standings = await current_standings(transaction, uid, frozen)
            commit = Commit(await _take_rows(transaction, -uid, renaming, change.now))
            for player_id, old in standings.items():
                time = renaming.shifts.get(
                    (old.score or 0, old.reached_at, player_id), old.reached_at
                )
                new_id = renaming.alias if player_id == renaming.player_id else player_id
                commit.standings.append(
                    replace(old, player_id=new_id, reached_at=time, event_id="")
                )
            await commit.store(transaction)
            tombstone = (revisions_tombstone(uid, renaming.player_id), uid, change.now)
            await transaction.execute_for("store_tombstones", [tombstone])

            await transaction.execute("store_alias", uid, renaming.alias)
            drift = 0
            for revision in from_rows(
                Revision, await transaction.fetch("revisions_of_season", uid)
            ):
                for chunk, packed, difference in rewritten[revision.number]:
                    await transaction.execute("store_chunk", uid, revision.number, chunk, packed)
                    drift += difference
                checksum = (revision.checksum + drift) % CHECKSUM_MODULUS
                new = replace(revision, checksum=checksum, note=renaming.in_note(revision.note))
                await transaction.execute("replace_revision", uid, revision.number, to_json(new))
            await change.store(replace(season, rewrites=season.rewrites + 1))

    async def _store(self, erasure: Erasure, term: int) -> Erasure:
        async with self._home.write_as_leader(term) as transaction:
            values = (erasure.request, int(erasure.is_done), to_json(erasure))
            await transaction.execute("store_erasure", *values)
        return erasure


async def _rewritten_chunks(
    home: Transaction, season: Season, renaming: Renaming
) -> defaultdict[int, list[tuple[int, bytes, int]]]:
    """For each revision: the chunks that change, and what each adds to the checksum."""

    async def chunks() -> AsyncIterator[tuple[int, int, Delta]]:
        for revision, chunk in await home.fetch("list_chunks", season.uid):
            [(packed,)] = await home.fetch("read_chunk", season.uid, revision, chunk)
            yield revision, chunk, Delta.unpack(packed)

    if season.rules.first_wins:
        own = np.concatenate([NO_KEYS, *[renaming.own(old.keys) async for *_, old in chunks()]])
        if len(own):
            renaming.keep_order([renaming.rivals(old.keys, own) async for *_, old in chunks()])
    rewritten = defaultdict(list)
    async for revision, chunk, old in chunks():
        if new := renaming.in_entries(old):
            rewritten[revision].append(
                (chunk, new.pack(), entry_checksum(new) - entry_checksum(old))
            )
    return rewritten


async def _take_rows(
    transaction: Transaction, stored_uid: int, renaming: Renaming, now: int
) -> list[Event]:
    """Deletes the player's rows and leaves tombstones. Returns their events under the alias."""
    player_id = renaming.player_id
    await transaction.execute("delete_standing", stored_uid, player_id)
    events = [Event(*row) for row in await transaction.fetch("take_events", stored_uid, player_id)]
    event_ids = {"", *(event.event_id for event in events)}
    tombstones = [(erasure_digest(stored_uid, player_id, id), stored_uid, now) for id in event_ids]
    await transaction.execute_for("store_tombstones", tombstones)
    await _rename_in_notes(transaction, stored_uid, renaming)
    for event in events:
        event.player_id = renaming.alias
        event.event_id = renaming.in_text(event.event_id)
        event.match_id = renaming.in_text(event.match_id)
        event.note = renaming.in_stored_note(event.note, is_own=True)
    return events


async def _rename_in_notes(transaction: Transaction, stored_uid: int, renaming: Renaming) -> None:
    """An action on one player may name another."""
    for player_id, request_id, attempt, note in await transaction.fetch("admin_notes", stored_uid):
        if (new_note := renaming.in_stored_note(note)) != note:
            values = (stored_uid, player_id, request_id, attempt, new_note)
            await transaction.execute("replace_admin_note", *values)


def _audit_event(
    erasure: Erasure, renaming: Renaming, season: Season, sequence: int, now: int
) -> Event:
    return Event(
        season.uid,
        renaming.alias,
        # Not the request's id, which would tie this alias to those in other seasons.
        f"erase-{secrets.token_hex(8)}",
        ACTION_ERASE,
        note=to_json(Note(renaming.in_text(erasure.reason))),
        actor=erasure.actor,
        sequence=sequence,
        received_at=now,
        outcome=OUTCOME_APPLIED,
    )
