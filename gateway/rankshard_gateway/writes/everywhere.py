"""The calls that change one player in every season. Each is recorded, and the leader does it."""

from contextlib import suppress
from typing import Any

from rankshard.errors import ControlUnavailable
from rankshard.ledger.erasure.requests import Kind, PlayerRequest
from rankshard.limits import check_player_id
from rankshard.v1 import players_pb2, scores_pb2
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import check_id
from rankshard_gateway.writes.messages import check_note


class Everywhere:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    async def erase_player(
        self, request: scores_pb2.ErasePlayerRequest, call: Call
    ) -> scores_pb2.ErasePlayerResponse:
        done = await self._see_through(Kind.ERASURE, request, call)
        await self._cluster.catalog.refresh()
        with suppress(ControlUnavailable):
            await self._cluster.manifests.refresh()
        return scores_pb2.ErasePlayerResponse(seasons=len(done.season_uids or ()))

    async def readmit_player(
        self, request: scores_pb2.ReadmitPlayerRequest, call: Call
    ) -> scores_pb2.ReadmitPlayerResponse:
        done = await self._see_through(Kind.READMISSION, request, call)
        return scores_pb2.ReadmitPlayerResponse(was_erased=done.was_erased)

    async def ban_player(
        self, request: players_pb2.BanPlayerRequest, call: Call
    ) -> players_pb2.BanPlayerResponse:
        done = await self._see_through(Kind.BAN, request, call)
        return players_pb2.BanPlayerResponse(seasons=len(done.season_uids or ()))

    async def unban_player(
        self, request: players_pb2.UnbanPlayerRequest, call: Call
    ) -> players_pb2.UnbanPlayerResponse:
        done = await self._see_through(Kind.UNBAN, request, call)
        return players_pb2.UnbanPlayerResponse(seasons=len(done.season_uids or ()))

    async def _see_through(self, kind: Kind, request: Any, call: Call) -> PlayerRequest:
        check_player_id(request.player_id)
        check_id("request_id", request.request_id)
        reason, requests = check_note("reason", request.reason), self._cluster.ledger.requests
        recorded = await requests.request(
            request.request_id, request.player_id, call.key_name, reason, kind
        )
        while not recorded.is_done:
            await call.pause_for(f"the {kind.noun}")
            recorded = await requests.progress(recorded)
        return recorded
