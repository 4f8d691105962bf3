"""The ledger's part of a ban or an unban in every open season. Every step can be repeated.

The id's exclusion decides for a season in which the player has no standing. Each other season gets
an admin's action.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec import json
from msgspec.structs import replace

from rankshard.errors import SeasonNotFound, SeasonNotOpen
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import to_json
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.erasure.locating import rows_in
from rankshard.ledger.erasure.renaming import NOBODY, Renaming
from rankshard.ledger.erasure.requests import Kind, PlayerRequest
from rankshard.ledger.formats.rows import split_key
from rankshard.ledger.players.exclusions import (
    Ban,
    Exclusion,
    Exclusions,
    digest_of,
    edit_exclusion,
    exclusion_of,
)
from rankshard.ledger.writes.lanes import Writes
from rankshard.model.events import WriteRequest
from rankshard.model.season import Note, Season
from rankshard.v1.scores_pb2 import ACTION_BAN, ACTION_UNBAN


class Bans:
    def __init__(self, databases: Sequence[Database], writes: Writes) -> None:
        self._databases = databases
        self._home = databases[0]
        self._writes = writes

    async def status(self, player_id: str) -> Exclusion:
        async with self._home.read() as transaction:
            return await exclusion_of(transaction, player_id)

    async def record(self, request: PlayerRequest, term: int) -> None:
        """From then on, the player begins every season banned, or no longer does."""

        def edit(old: Exclusion) -> Exclusion:
            if request.kind is Kind.UNBAN:
                return replace(old, ban=None)
            reason = request.reason
            if old.is_erased:
                reason = Renaming(request.player_id, NOBODY).in_own_text(reason)
            return replace(old, ban=Ban(request.requested_at, reason, request.actor))

        digest = await digest_of(self._home, request.player_id)
        await edit_exclusion(self._databases, digest, edit, term)

    async def locate(self, player_id: str, seasons: Collection[Season]) -> tuple[int, ...]:
        """After `record`: the uids of those with a standing of the player, or of their stand-in."""
        async with self._home.read() as transaction:
            stand_in = (await Exclusions.read(transaction)).stand_in(player_id)
        rows = await rows_in(self._databases, seasons, player_id, stand_in)
        return tuple(sorted({split_key(row.key)[0] for row in rows if row.standing}))

    async def apply(self, request: PlayerRequest, seasons: Sequence[Season]) -> None:
        """All at once, so that they share transactions. One that fails does not stop the others."""
        action = ACTION_BAN if request.kind is Kind.BAN else ACTION_UNBAN
        note = to_json(Note(request.reason))

        async def apply_to(season: Season) -> None:
            # The same in each attempt, so one by a deposed leader is a duplicate, however late.
            own_id = f"everywhere-{request.seed[:16]}"
            own = WriteRequest(request.player_id, own_id, action, note=note, actor=request.actor)
            with suppress(SeasonNotFound, SeasonNotOpen):
                await self._writes.apply(season, [own])

        for error in await asyncio.gather(*map(apply_to, seasons), return_exceptions=True):
            if error:
                raise error


async def rename_in_reasons(databases: Sequence[Database], player_id: str, term: int) -> None:
    """Takes an erased id out of the reason for its own ban, and out of those for others'."""
    renaming, own = Renaming(player_id, NOBODY), await digest_of(databases[0], player_id)

    def renamed(digest: bytes, old: Exclusion) -> Exclusion:
        if not old.ban:
            return old
        note = renaming.in_note(Note(old.ban.reason), is_own=digest == own)
        return replace(old, ban=replace(old.ban, reason=note.reason))

    last = 0
    while rows := await databases[0].fetch("bans_after", last, tuning.STEP_ROWS):
        for digest, _, record in rows:
            old = json.decode(record, type=Exclusion)
            if old.ban and player_id in old.ban.reason and renamed(digest, old) != old:
                await edit_exclusion(databases, digest, partial(renamed, digest), term)
        last = rows[-1][1]
