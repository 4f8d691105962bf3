"""One player, in every season."""

from collections.abc import Iterable

from google.protobuf.message import Message

from rankshard.client import arguments, tuning
from rankshard.client.ids import new_id
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.v1 import players_pb2 as pb
from rankshard.v1 import scores_pb2


class Players(Connection):
    async def player(
        self,
        player_id: str,
        *,
        prefix: str = "",
        after: str | Iterable[str] = (),
        timeout: float | None = None,
    ) -> pb.GetPlayerResponse:
        """A player's entry in each open season that has them, and whether they are `.banned` or
        `.erased`. `after` is a write token, or several."""
        arguments.check_player_id(player_id)
        tokens = [after] if after and isinstance(after, str) else after or ()
        request = build(pb.GetPlayerRequest, player_id=player_id, prefix=prefix, after=tokens)
        return await self._call(request, pb.GetPlayerResponse, timeout)

    async def ban_player(
        self,
        player_id: str,
        *,
        reason: str,
        request_id: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> pb.BanPlayerResponse:
        """Bans a player in every open season, present and future."""
        request = _audited(pb.BanPlayerRequest, player_id, reason, request_id)
        return await self._call(request, pb.BanPlayerResponse, timeout)

    async def unban_player(
        self,
        player_id: str,
        *,
        reason: str,
        request_id: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> pb.UnbanPlayerResponse:
        """Lifts that, and the player's ban in every open season."""
        request = _audited(pb.UnbanPlayerRequest, player_id, reason, request_id)
        return await self._call(request, pb.UnbanPlayerResponse, timeout)

    async def erase(
        self,
        player_id: str,
        *,
        reason: str,
        request_id: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> scores_pb2.ErasePlayerResponse:
        """Takes a player's id out of every season, and keeps it out until it is readmitted."""
        request = _audited(scores_pb2.ErasePlayerRequest, player_id, reason, request_id)
        return await self._call(request, scores_pb2.ErasePlayerResponse, timeout)

    async def readmit(
        self,
        player_id: str,
        *,
        reason: str,
        request_id: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> scores_pb2.ReadmitPlayerResponse:
        """Lets an erased id play again. It lifts no ban."""
        request = _audited(scores_pb2.ReadmitPlayerRequest, player_id, reason, request_id)
        return await self._call(request, scores_pb2.ReadmitPlayerResponse, timeout)


def _audited(kind: type[Message], player_id: str, reason: str, request_id: str) -> Message:
    arguments.check_player_id(player_id)
    return build(kind, player_id=player_id, reason=reason, request_id=request_id or new_id())
