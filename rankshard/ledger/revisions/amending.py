"""An admin's write to a FINAL season, which makes the next revision in a single transaction."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec import json
from msgspec.structs import replace

from rankshard.errors import FailedPrecondition, InvalidArgument, Unavailable
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys, from_texts, to_texts
from rankshard.keys.delta import Delta
from rankshard.keys.formats import entry_checksum
from rankshard.ledger.catalog.records import (
    CatalogChange,
    change_catalog,
    database_of,
    from_rows,
    read_season,
)
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.formats.rows import AMENDMENTS, partition_key
from rankshard.ledger.players.events import EVENT_WEIGHT
from rankshard.ledger.players.looking_up import Dossier, look_up
from rankshard.ledger.players.storing import Additions
from rankshard.ledger.revisions.chunks import each_chunk
from rankshard.ledger.revisions.stored import add_revisions, read_revision
from rankshard.model.decision import Decision, Excluded, Occasion
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.model.season import Note, Revision, Season
from rankshard.model.standing import Standing
from rankshard.runtime.tasks import offload

_NEVER = 2**63


class _LastEntry(NamedTuple):
    """The last that a player had in any revision."""

    score: int
    time: int
    # When the revision was made in which it left the board, if it has.
    left_at: int


_LastEntries = dict[str, _LastEntry]


class Amendments:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._home = databases[0]

    async def amend(
        self, season: Season, requests: Sequence[WriteRequest]
    ) -> tuple[list[WriteAnswer], Revision]:
        """Applies one admin call. Returns the answers and their revision."""
        uid, note = season.uid, json.decode(requests[0].note, type=Note)
        frozen = await self._at_close(season, requests)
        seen, last_entries = await self._shifted(season, frozen, requests)
        async with change_catalog(self._home) as change:
            home = change.transaction
            season = await read_season(home, uid)
            if season.rewrites != seen.rewrites or (last_entries and season != seen):
                raise Unavailable(f"season {season.season_id} has changed meanwhile; try again")
            amended = await _amended(home, season, requests)
            standings = _standings([*frozen, amended])
            _shift(standings, last_entries)
            occasion = Occasion(season.rules, season.window, True, change.now)
            pasts = {
                name: past + amended.pasts[name]
                for one in frozen
                for name, past in one.pasts.items()
                if name in amended.pasts
            }
            decision = Decision(occasion, standings, _erased([*frozen, amended]), pasts=pasts)
            decision.remember(event for each in (*frozen, amended) for event in each.earlier)
            originals = list(map(decision.original_of, requests))
            if not all(originals) and not (note.evidence and note.approver):
                raise InvalidArgument(
                    f"season {season.season_id} is FINAL: a change needs evidence and an approver"
                )
            if season.pruned and pasts and not all(originals):
                raise FailedPrecondition(
                    f"season {season.season_id} is pruned, so no event can be voided; "
                    "correct the score instead"
                )
            weight = EVENT_WEIGHT * len(requests)
            answers = await offload(weight, lambda: list(map(decision.decide, requests)))
            number = max(one.revision if one else 0 for one in originals) or season.revision
            kept, additions = decision.kept, Additions()
            if len(delta := decision.delta()):
                number = season.revision + 1
                kept = [replace(event, revision=number) for event in kept]
                await _add_amendment(change, season, delta, requests[0].actor, note)
            [(last_block,)] = await home.fetch("last_block", amended.key)
            what = amended.rows, kept, decision.changed_standings()
            await offload(weight, partial(additions.add, amended.key, last_block, *what))
            await additions.store(home)
            made = await read_revision(home, uid, number)
        return answers, made

    async def _at_close(self, season: Season, requests: Sequence[WriteRequest]) -> list[Dossier]:
        shares = defaultdict(list)
        for request in requests:
            shares[season.partition_of(request.player_id)].append(request)
        dossiers = []
        for partition, own in shares.items():
            async with database_of(self._databases, season, partition).read() as transaction:
                has_tombstones = await transaction.fetch("has_tombstones", season.uid, partition)
                key = partition_key(season.uid, partition)
                dossiers.append(Dossier(season, key, own, bool(has_tombstones)))
                await look_up(transaction, dossiers[-1:])
        return dossiers

    async def _shifted(
        self, season: Season, frozen: list[Dossier], requests: Sequence[WriteRequest]
    ) -> tuple[Season, _LastEntries]:
        """An erasure may have moved a player's time in the revisions alone, which then say it."""
        found: _LastEntries = {}
        async with self._home.read(is_long=season.rules.first_wins) as home:
            season = await read_season(home, season.uid)
            scores = {score for (score,) in await home.fetch("shifts_of_season", season.uid)}
            now = _standings([*frozen, await _amended(home, season, requests)] if scores else [])
            if wanted := [each.player_id for each in now.values() if each.score in scores]:
                revisions = from_rows(Revision, await home.fetch("revisions_of_season", season.uid))
                async for chunk, stored in each_chunk(home, season, season.revision):
                    made_at = revisions[chunk.revision - 1].finalized_at
                    pick = partial(_entries_of, season, from_texts(wanted), stored, made_at)
                    found |= await offload(len(stored), pick)
        return season, found


async def _amended(home: Transaction, season: Season, requests: Sequence[WriteRequest]) -> Dossier:
    dossier = Dossier(season, partition_key(season.uid, AMENDMENTS), list(requests), False)
    await look_up(home, [dossier])
    return dossier


def _standings(dossiers: Sequence[Dossier]) -> dict[str, Standing]:
    """The last that has a player counts."""
    return {name: own for each in dossiers for name, own in each.standings().items()}


def _erased(dossiers: Sequence[Dossier]) -> dict[str, Excluded]:
    merged: dict[str, Excluded] = {}
    for player_id, erased in (pair for each in dossiers for pair in each.erased.items()):
        earlier = merged.get(player_id, erased)
        has_word = erased.is_banned is not None
        merged[player_id] = erased if has_word else replace(erased, is_banned=earlier.is_banned)
    return merged


def _entries_of(season: Season, player_ids: Keys, stored: Delta, made_at: int) -> _LastEntries:
    key_format = season.rules.key_format
    own = stored[np.isin(key_format.player_ids(stored.keys), player_ids)]
    names = to_texts(key_format.player_ids(own.keys))
    columns = own.signs, key_format.scores(own.keys), key_format.times(own.keys)
    # Removals first, so that an entry which replaces one comes out on top.
    return {
        name: _LastEntry(score, time, made_at if sign < 0 else _NEVER)
        for sign, score, time, name in sorted(
            zip(*(c.tolist() for c in columns), names, strict=True)
        )
    }


def _shift(standings: dict[str, Standing], last_entries: _LastEntries) -> None:
    for player_id, last in last_entries.items():
        # One who has been corrected since they left has a time of their own.
        old = standings[player_id]
        if old.score == last.score and old.moderated_at <= last.left_at:
            standings[player_id] = replace(old, reached_at=last.time)


async def _add_amendment(
    change: CatalogChange, season: Season, delta: Delta, actor: str, note: Note
) -> None:
    home = change.transaction
    last = await read_revision(home, season.uid, season.revision)
    checksum = (last.checksum + entry_checksum(delta)) % CHECKSUM_MODULUS
    number, count = last.number + 1, last.count + delta.count
    await home.execute_for("store_chunks", [(season.uid, number, 0, delta.pack())])
    revision = Revision(season.uid, number, count, checksum, change.now, actor, note)
    await add_revisions(change, [(season, revision)])
