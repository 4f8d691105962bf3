"""Health, layout, checks against the ledger, and keys."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from rankshard.client import tuning
from rankshard.client.arguments import RoleName, to_enum
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.errors import Unavailable
from rankshard.v1 import operations_pb2 as pb
from rankshard.v1 import seasons_pb2


class Operations(Connection):
    async def status(self, *, timeout: float | None = None) -> pb.GetStatusResponse:
        """The cluster's leader, shards and problems."""
        return await self._call(pb.GetStatusRequest(), pb.GetStatusResponse, timeout)

    async def layout(self, season: str, *, timeout: float | None = None) -> pb.GetLayoutResponse:
        """How a season is cut into pieces, and which shards hold them."""
        request = build(pb.GetLayoutRequest, season_id=season)
        return await self._call(request, pb.GetLayoutResponse, timeout)

    def verify(
        self, season: str, *, replay: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[pb.Progress]:
        """Compares the shards with the ledger as you iterate. The last step has the verdict."""
        request = build(pb.VerifyRequest, season_id=season, replay=replay)
        return self._follow(request, pb.VerifyResponse, timeout)

    def rebuild(
        self, season: str, *, replay: bool = False, timeout: float | None = None
    ) -> AsyncGenerator[pb.Progress]:
        """Builds the season again as you iterate, and switches to it if every check passes."""
        request = build(pb.RebuildRequest, season_id=season, replay=replay)
        return self._follow(request, pb.RebuildResponse, timeout)

    async def _follow(
        self,
        request: pb.VerifyRequest | pb.RebuildRequest,
        reply: type[pb.VerifyResponse] | type[pb.RebuildResponse],
        timeout: float | None,
    ) -> AsyncGenerator[pb.Progress]:
        if "." in request.season_id:
            # After a break the check starts over, when an alias may mean another season.
            asked = seasons_pb2.GetSeasonRequest(season_id=request.season_id)
            found = await self._call(asked, seasons_pb2.GetSeasonResponse, timeout)
            request.season_id = found.season.season_id
        steps: AsyncGenerator[pb.VerifyResponse | pb.RebuildResponse, None] = self._stream(
            request, reply, timeout, silence_seconds=tuning.LONG_TIMEOUT_SECONDS
        )
        async with aclosing(steps):
            async for step in steps:
                yield step.progress
                if step.progress.finished:
                    return
        raise Unavailable("the check ended without a verdict; run it again")

    async def create_key(
        self, name: str, role: RoleName, *, seasons: str = "", timeout: float | None = None
    ) -> pb.CreateKeyResponse:
        """Makes a key and returns its `.secret`, which cannot be had again.

        `seasons` limits it to the seasons and series whose ids begin so.

        It is never retried: if the first try landed, a second could only say that the name is used.
        """
        request = build(
            pb.CreateKeyRequest, name=name, role=to_enum(pb.Role, role), seasons=seasons
        )
        return await self._transport.call(request, pb.CreateKeyResponse, self._seconds(timeout))

    async def list_keys(self, *, timeout: float | None = None) -> list[pb.Key]:
        """Every key, revoked ones too."""
        return list((await self._call(pb.ListKeysRequest(), pb.ListKeysResponse, timeout)).keys)

    async def revoke_key(self, name: str, *, timeout: float | None = None) -> pb.Key:
        """Ends a key's access. Its name stays taken."""
        request = build(pb.RevokeKeyRequest, name=name)
        return (await self._call(request, pb.RevokeKeyResponse, timeout)).key
