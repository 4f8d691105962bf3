"""Requests to erase, readmit, ban or unban a player. Each is recorded, for the leader to do."""

import secrets
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

from rankshard.errors import AlreadyExists, Unavailable
from rankshard.ledger.catalog import records
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.erasure.renaming import NOBODY, Renaming
from rankshard.ledger.players.exclusions import exclusion_of, salted_digest


class Kind(IntEnum):
    """The numbers are stored."""

    ERASURE = 0
    READMISSION = 1
    BAN = 2
    UNBAN = 3

    @property
    def noun(self) -> str:
        return self.name.lower()

    @property
    def is_about_a_ban(self) -> bool:
        return self in (Kind.BAN, Kind.UNBAN)


class PlayerRequest(Struct, frozen=True):
    # Of the request id, which may hold the player's id.
    request: str
    # Of both, by which a retry is told from another request with the same id.
    content: str
    actor: str
    requested_at: int
    # These three are cleared when it is done. A readmission keeps its reason, without the id.
    player_id: str
    reason: str
    seed: str
    # The seasons that held the id, once they have been looked for.
    season_uids: tuple[int, ...] | None = None
    # And the series, which have their events.
    series_uids: tuple[int, ...] = ()
    # How many of those seasons it has left: in the ledger, and then on the boards.
    seasons_done: int = 0
    boards_done: int = 0
    kind: Kind = Kind.ERASURE
    # What a readmission found.
    was_erased: bool = False

    @property
    def is_done(self) -> bool:
        return not self.player_id


class PlayerRequests:
    def __init__(self, home: Database) -> None:
        self._home = home

    async def request(
        self, request_id: str, player_id: str, actor: str, reason: str, kind: Kind = Kind.ERASURE
    ) -> PlayerRequest:
        request = salted_digest(kind.value, "", request_id).hex()
        content = salted_digest(0, player_id, request_id).hex()
        async with records.change_catalog(self._home) as change:
            rows = await change.transaction.fetch("erasure_by_id", request)
            for found in records.from_rows(PlayerRequest, rows):
                if found.content != content:
                    raise AlreadyExists(f"this request_id is of another player's {kind.noun}")
                now = await exclusion_of(change.transaction, player_id)
                readmit = kind is Kind.READMISSION
                is_undone = now.erased_at and now.is_readmitted != readmit
                if found.is_done and is_undone and not kind.is_about_a_ban:
                    raise AlreadyExists(
                        "this request_id has been carried out, and the player has been "
                        f"{'erased' if readmit else 'readmitted'} since; give a new one"
                    )
                return found
            asked = actor, change.version, player_id, reason, secrets.token_hex(16)
            new = PlayerRequest(request, content, *asked, kind=kind)
            await change.transaction.execute("store_erasure", request, 0, records.to_json(new))
        return new

    async def progress(self, request: PlayerRequest) -> PlayerRequest:
        found = records.from_rows(
            PlayerRequest, await self._home.fetch("erasure_by_id", request.request)
        )
        if not found:
            raise Unavailable("the ledger has lost the request; send it again")
        return found[0]

    async def to_do(self) -> list[PlayerRequest]:
        """Only the first for each player, whose others must wait for it."""
        found = records.from_rows(PlayerRequest, await self._home.fetch("erasures_to_do"))
        first: dict[str, PlayerRequest] = {}
        for request in sorted(found, key=lambda request: request.requested_at):
            first.setdefault(request.player_id, request)
        return list(first.values())

    async def store(self, request: PlayerRequest, term: int) -> PlayerRequest:
        async with self._home.write_as_leader(term) as transaction:
            values = (request.request, int(request.is_done), records.to_json(request))
            await transaction.execute("store_erasure", *values)
        return request

    async def finish(self, request: PlayerRequest, term: int) -> None:
        done = replace(request, player_id="", reason="", seed="")
        if request.kind is Kind.READMISSION:
            renaming = Renaming(request.player_id, NOBODY)
            done = replace(done, reason=renaming.in_own_text(request.reason))
        await self.store(done, term)
