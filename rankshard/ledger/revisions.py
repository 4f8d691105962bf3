"""FINAL revisions: storing the first, and making each later one in a single transaction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import json
from msgspec.structs import replace

from rankshard.errors import InvalidArgument
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys, from_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger import partition
from rankshard.ledger.catalog.records import (
    CatalogChange,
    change_catalog,
    database_of,
    from_rows,
    read_season,
    to_json,
)
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.model.decision import Decision, erasure_digest
from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Note, Revision, Season, Watermark
from rankshard.model.standing import Standing
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL


class Revisions:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def of_season(self, season_uid: int) -> list[Revision]:
        return from_rows(Revision, await self._home.fetch("revisions_of_season", season_uid))

    async def since(self, cursor: int, season_uid: int, limit: int) -> list[tuple[int, Revision]]:
        """In the order in which they became FINAL, each with its cursor. Uid 0 is every season."""
        rows = await self._home.fetch("revisions_since", cursor, season_uid, limit)
        return list(zip([row[0] for row in rows], from_rows(Revision, rows), strict=True))

    async def aliases(self, season_uid: int) -> Keys:
        """Those that stand for erased players, in order."""
        rows = await self._home.fetch("aliases_of_season", season_uid)
        return from_texts(sorted(alias for (alias,) in rows))

    async def changes(self, season_uid: int, after: int, up_to: int) -> Delta:
        rows = await self._home.fetch("read_amendments", season_uid, after, up_to)
        return Delta.join([Delta.unpack(packed) for (packed,) in rows])

    async def discard_chunks(self, season_uid: int, term: int) -> None:
        dropped = 1
        while dropped:
            async with self._home.write_as_leader(term) as transaction:
                is_closing = (await read_season(transaction, season_uid)).state == STATE_CLOSING
                dropped = is_closing and await transaction.execute("drop_chunks", season_uid)

    async def store_chunk(self, season_uid: int, chunk: int, entries: Keys, term: int) -> None:
        packed = Delta.adding(entries).pack()
        async with self._home.write_as_leader(term) as transaction:
            if (await read_season(transaction, season_uid)).state == STATE_CLOSING:
                await transaction.execute("store_chunk", season_uid, 1, chunk, packed)

    async def finalize(
        self, season_uid: int, chunks: int, total: Watermark, version: int, term: int
    ) -> bool:
        """Makes the stored chunks revision 1. False if the ledger no longer has them all."""
        async with change_catalog(self._home, term) as change:
            season = await read_season(change.transaction, season_uid)
            if season.state != STATE_CLOSING:
                return season.state == STATE_FINAL
            if len(await change.transaction.fetch("list_chunks", season_uid)) != chunks:
                return False
            final = replace(season, state=STATE_FINAL, final_version=version, problem="")
            await _add(
                change, final, Revision(season_uid, 1, total.count, total.checksum, change.now)
            )
            return True

    async def amend(
        self, season: Season, requests: Sequence[WriteRequest]
    ) -> tuple[list[WriteAnswer], Revision]:
        """Applies one admin call to a FINAL season. Returns the answers and their revision."""
        uid, key, first = season.uid, partition.amendments_key(season.uid), requests[0]
        note, player_ids = json.decode(first.note, type=Note), [one.player_id for one in requests]
        frozen = await frozen_standings(self._databases, season, player_ids)
        earlier: list[StoredEvent] = []
        erased: dict[bytes, int] = {}
        for database, own in _by_database(self._databases, season, player_ids).items():
            ids = [(uid, player_id, first.event_id) for player_id in own]
            async with database.read() as transaction:
                earlier += (await partition.find_events(transaction, ids))[uid]
                erased |= await partition.find_erased(transaction, ids)

        async with change_catalog(self._home) as change:
            transaction = change.transaction
            season = await read_season(transaction, uid)
            ids = [(key, player_id, first.event_id) for player_id in player_ids]
            earlier += (await partition.find_events(transaction, ids))[key]
            standings = await current_standings(transaction, uid, frozen)
            # An erasure reaches this database first, so its player's frozen row may linger.
            for player_id in await erased_from_revisions(transaction, uid, player_ids):
                standings.pop(player_id, None)
                erased[erasure_digest(uid, player_id)] = change.now
            rules, window = season.rules, season.window
            decision = Decision(
                uid, rules, window, True, change.now, change.version, standings, erased
            )
            decision.remember(earlier)
            originals = list(map(decision.original_of, requests))
            if not all(originals) and not (note.evidence and note.approver):
                raise InvalidArgument(
                    f"season {season.season_id} is FINAL: a change needs evidence and an approver"
                )
            answers, kept = list(map(decision.decide, requests)), decision.kept
            number = max(one.revision if one else 0 for one in originals) or season.revision
            if len(delta := decision.delta()):
                number = season.revision + 1
                kept = [replace(event, revision=number) for event in kept]
                await _add_amendment(change, season, delta, first.actor, note)
            commit = partition.Commit()
            commit.add(key, kept, decision.changed_standings())
            await commit.store(transaction)
            [made] = from_rows(Revision, await transaction.fetch("revision_by_number", uid, number))
        return answers, made


async def frozen_standings(
    databases: Sequence[Database], season: Season, player_ids: Iterable[str]
) -> dict[str, Standing | None]:
    """The players' standings at the close."""
    standings: dict[str, Standing | None] = dict.fromkeys(player_ids)
    for database, own in _by_database(databases, season, standings).items():
        async with database.read() as transaction:
            found = await partition.find_standings(
                transaction, [(season.uid, each) for each in own]
            )
        standings |= found[season.uid]
    return standings


async def current_standings(
    home: Transaction, season_uid: int, frozen: dict[str, Standing | None]
) -> dict[str, Standing]:
    """The same players' standings in the latest revision."""
    key = partition.amendments_key(season_uid)
    amended = await partition.find_standings(home, [(key, player_id) for player_id in frozen])
    return {player_id: old for player_id, old in frozen.items() if old} | amended[key]


def revisions_tombstone(season_uid: int, player_id: str) -> bytes:
    """Says that the id has been taken out of the revisions. No event has an id like this one."""
    return erasure_digest(season_uid, player_id, "\0")


async def erased_from_revisions(
    home: Transaction, season_uid: int, player_ids: Iterable[str]
) -> list[str]:
    digests = {revisions_tombstone(season_uid, player_id): player_id for player_id in player_ids}
    found = await home.fetch_for("find_tombstones", [(digest,) for digest in digests])
    return [digests[digest] for digest, _ in found]


def _by_database(
    databases: Sequence[Database], season: Season, player_ids: Iterable[str]
) -> dict[Database, list[str]]:
    grouped = defaultdict(list)
    for player_id in player_ids:
        grouped[database_of(databases, season, season.partition_of(player_id))].append(player_id)
    return grouped


async def _add_amendment(
    change: CatalogChange, season: Season, delta: Delta, actor: str, note: Note
) -> None:
    rows = await change.transaction.fetch("revisions_of_season", season.uid)
    [last] = from_rows(Revision, rows[-1:])
    checksum = (last.checksum + entry_checksum(delta)) % CHECKSUM_MODULUS
    number, count = last.number + 1, last.count + delta.count
    await change.transaction.execute("store_chunk", season.uid, number, 0, delta.pack())
    await _add(
        change, season, Revision(season.uid, number, count, checksum, change.now, actor, note)
    )


async def _add(change: CatalogChange, season: Season, revision: Revision) -> None:
    values = (season.uid, revision.number, change.version, to_json(revision))
    await change.transaction.execute("insert_revision", *values)
    await change.store(
        replace(season, revision=revision.number, finalized_at=revision.finalized_at)
    )
