"""Erasing a player. A request is recorded first, and every step of it can be repeated."""

import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence

import numpy as np
from msgspec import Struct, json
from msgspec.structs import replace

from rankshard.errors import AlreadyExists, SeasonNotFound, Unavailable
from rankshard.keys.columns import CHECKSUM_MODULUS, NO_KEYS
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import revisions
from rankshard.ledger.catalog import records
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.erasure.renaming import DISTINCTIVE_ID_LENGTH, Renaming
from rankshard.ledger.partition import (
    Commit,
    amendments_key,
    find_standings,
    lock_heads,
    season_of_key,
    to_event,
)
from rankshard.model.decision import entry_delta, erasure_digest
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Note, Revision, Season
from rankshard.model.standing import Standing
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
        async with records.change_catalog(self._home) as change:
            for found in records.from_rows(
                Erasure, await change.transaction.fetch("erasure_by_id", request)
            ):
                if found.content != content:
                    raise AlreadyExists("this request_id was used to erase another player")
                return found
            seed = secrets.token_hex(16)
            erasure = Erasure(request, content, actor, change.now, player_id, reason, seed)
            await change.transaction.execute("store_erasure", request, 0, records.to_json(erasure))
        return erasure

    async def progress(self, erasure: Erasure) -> Erasure:
        found = records.from_rows(Erasure, await self._home.fetch("erasure_by_id", erasure.request))
        if not found:
            raise Unavailable("the ledger has lost the request; send it again")
        return found[0]

    async def to_do(self) -> list[Erasure]:
        found = records.from_rows(Erasure, await self._home.fetch("erasures_to_do"))
        return sorted(found, key=lambda erasure: erasure.requested_at)

    async def locate(self, erasure: Erasure, seasons: Iterable[Season], term: int) -> Erasure:
        player_id = erasure.player_id
        wanted = defaultdict(list)
        for season in seasons:
            own = records.database_of(self._databases, season, season.partition_of(player_id))
            wanted[own].append((season.uid, player_id))
            wanted[self._home].append((amendments_key(season.uid), player_id))
        uids = set()
        for database, batch in wanted.items():
            async with database.read() as transaction:
                uids |= {
                    season_of_key(key)
                    for (key,) in await transaction.fetch_for("seasons_of_player", batch)
                }
        if len(player_id) >= DISTINCTIVE_ID_LENGTH:
            for database in self._databases:
                rows = await database.fetch("seasons_noting", json.encode(player_id).decode()[1:-1])
                uids |= {season_of_key(key) for (key,) in rows}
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
        own = records.database_of(self._databases, season, partition)
        for database in {self._databases[number] for number in season.databases} - {own}:
            async with database.write_as_leader(term) as transaction:
                await _rename_in_notes(transaction, season.uid, renaming)

        async with own.write_as_leader(term) as transaction:
            if not (heads := await lock_heads(transaction, [(season.uid, partition)])):
                raise SeasonNotFound("the season has been deleted")
            [head] = heads
            found = await find_standings(transaction, [(season.uid, erasure.player_id)])
            standing = found[season.uid].get(erasure.player_id)
            events = await _take_rows(transaction, season.uid, renaming, head.now)
            head.has_erasures = 1
            if events or standing:
                head.sequence += 1
                events.append(_audit_event(erasure, renaming, head.sequence, head.now))
            commit, delta, kept = Commit(), NO_DELTA, []
            if standing and season.revision:
                kept.append(replace(standing, player_id=renaming.alias, event_id=""))
            elif standing:
                delta = entry_delta(season.rules, [(standing, Standing(renaming.alias))])
            commit.add(season.uid, events, kept)
            commit.advance(head, delta)
            await commit.store(transaction)
        return head.position

    async def _from_revisions(self, season: Season, renaming: Renaming, term: int) -> None:
        uid = season.uid
        # Reading every chunk takes long, so it is done before the lock is taken.
        async with self._home.read(is_long=True) as reading:
            if await revisions.erased_from_revisions(reading, uid, [renaming.player_id]):
                return
            seen = await records.read_season(reading, uid)
            rewritten = await _rewritten_chunks(reading, season, renaming)
        involved = {renaming.player_id, *(player_id for _, _, player_id in renaming.shifts)}
        frozen = await revisions.frozen_standings(self._databases, season, involved)

        async with records.change_catalog(self._home, term) as change:
            transaction = change.transaction
            season = await records.read_season(transaction, uid)
            if season.revision != seen.revision:
                raise Unavailable("a revision was made meanwhile")
            standings = await revisions.current_standings(transaction, uid, frozen)
            commit, key = Commit(), amendments_key(uid)
            commit.add(key, await _take_rows(transaction, key, renaming, change.now), ())
            for player_id, old in standings.items():
                time = renaming.shifts.get(
                    (old.score or 0, old.reached_at, player_id), old.reached_at
                )
                new_id = renaming.alias if player_id == renaming.player_id else player_id
                commit.add(key, (), [replace(old, player_id=new_id, reached_at=time, event_id="")])
            await commit.store(transaction)
            tombstone = (revisions.revisions_tombstone(uid, renaming.player_id), uid, change.now)
            await transaction.execute_for("store_tombstones", [tombstone])

            await transaction.execute("store_alias", uid, renaming.alias)
            drift = 0
            for revision in records.from_rows(
                Revision, await transaction.fetch("revisions_of_season", uid)
            ):
                for chunk, packed, difference in rewritten[revision.number]:
                    await transaction.execute("store_chunk", uid, revision.number, chunk, packed)
                    drift += difference
                checksum = (revision.checksum + drift) % CHECKSUM_MODULUS
                new = replace(revision, checksum=checksum, note=renaming.in_note(revision.note))
                await transaction.execute(
                    "replace_revision", uid, revision.number, records.to_json(new)
                )
            await change.store(replace(season, rewrites=season.rewrites + 1))

    async def _store(self, erasure: Erasure, term: int) -> Erasure:
        async with self._home.write_as_leader(term) as transaction:
            values = (erasure.request, int(erasure.is_done), records.to_json(erasure))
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
    transaction: Transaction, key: int, renaming: Renaming, now: int
) -> list[StoredEvent]:
    """Deletes the player's rows and leaves tombstones. Returns their events under the alias."""
    player_id = renaming.player_id
    await transaction.execute("delete_standing", key, player_id)
    events = list(map(to_event, await transaction.fetch("take_events", key, player_id)))
    uid, event_ids = season_of_key(key), {"", *(event.request.event_id for event in events)}
    tombstones = [(erasure_digest(uid, player_id, each), key, now) for each in event_ids]
    await transaction.execute_for("store_tombstones", tombstones)
    await _rename_in_notes(transaction, key, renaming)
    return [replace(event, request=renaming.in_own_request(event.request)) for event in events]


async def _rename_in_notes(transaction: Transaction, key: int, renaming: Renaming) -> None:
    """An action on one player may name another."""
    for player_id, request_id, attempt, note in await transaction.fetch("admin_notes", key):
        if (new_note := renaming.in_stored_note(note)) != note:
            values = (key, player_id, request_id, attempt, new_note)
            await transaction.execute("replace_admin_note", *values)


def _audit_event(erasure: Erasure, renaming: Renaming, sequence: int, now: int) -> StoredEvent:
    # Not the request's id, which would tie this alias to those in other seasons.
    event_id, note = f"erase-{secrets.token_hex(8)}", Note(renaming.in_text(erasure.reason))
    request = WriteRequest(
        renaming.alias, event_id, ACTION_ERASE, note=records.to_json(note), actor=erasure.actor
    )
    return StoredEvent(request, WriteAnswer(OUTCOME_APPLIED), now, sequence)
