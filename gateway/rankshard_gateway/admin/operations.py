"""OperationsService: status, layout, verify, rebuild and keys."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import numpy as np

from rankshard.errors import InvalidArgument, RankshardError
from rankshard.internal.v2 import cluster_pb2
from rankshard.limits import check_name
from rankshard.model.manifest import Piece
from rankshard.model.season import Rules
from rankshard.v1 import operations_pb2 as pb
from rankshard_gateway import tuning
from rankshard_gateway.admin.messages import from_key
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.reads.versions.choice import Wanted
from rankshard_gateway.reads.versions.driver import Readings


class Operations:
    def __init__(self, cluster: Cluster, readings: Readings) -> None:
        self._cluster = cluster
        self._readings = readings
        self._keys = cluster.ledger.api_keys

    async def get_status(self, _: pb.GetStatusRequest, __: Call) -> pb.GetStatusResponse:
        cluster, status = self._cluster, pb.GetStatusResponse()

        async def ask_leader() -> None:
            await cluster.manifests.refresh()
            request, reply = cluster_pb2.InspectRequest(), cluster_pb2.InspectResponse
            answer = await cluster.network.call(
                cluster.leader_address(), request, reply, tuning.INSPECT_SECONDS
            )
            status.CopyFrom(answer.status)

        steps = {"the ledger": cluster.catalog.refresh(), "the leader": ask_leader()}
        bounded = [asyncio.wait_for(step, tuning.INSPECT_SECONDS + 2) for step in steps.values()]
        for name, error in zip(
            steps, await asyncio.gather(*bounded, return_exceptions=True), strict=True
        ):
            if isinstance(error, RankshardError | TimeoutError):
                status.problems.insert(
                    0, f"cannot reach {name}: {str(error) or 'no answer in time'}"
                )
            elif error:
                raise error
        status.healthy = not status.problems
        return status

    async def get_layout(self, request: pb.GetLayoutRequest, call: Call) -> pb.GetLayoutResponse:
        season = await self._cluster.season(request.season_id)
        manifest = (await self._readings.open(Wanted(season), call)).reader.manifest
        return pb.GetLayoutResponse(
            leaderboard_version=manifest.leaderboard_version,
            total=manifest.totals[0],
            buckets=[_from_piece(season.rules, piece) for piece in manifest.buckets],
            directory=[_from_piece(season.rules, piece) for piece in manifest.directory],
        )

    async def verify(self, request: pb.VerifyRequest, _: Call) -> AsyncGenerator[pb.VerifyResponse]:
        async with aclosing(self._examine(request, rebuild=False)) as steps:
            async for progress in steps:
                yield pb.VerifyResponse(progress=progress)

    async def rebuild(
        self, request: pb.RebuildRequest, _: Call
    ) -> AsyncGenerator[pb.RebuildResponse]:
        async with aclosing(self._examine(request, rebuild=True)) as steps:
            async for progress in steps:
                yield pb.RebuildResponse(progress=progress)

    async def create_key(self, request: pb.CreateKeyRequest, _: Call) -> pb.CreateKeyResponse:
        check_name("key name", request.name)
        if request.role not in (pb.ROLE_READ, pb.ROLE_WRITE, pb.ROLE_ADMIN):
            raise InvalidArgument("role must be read, write or admin")
        if request.seasons:
            check_name("the prefix in seasons", request.seasons)
        key, secret = await self._keys.create(request.name, request.role, request.seasons)
        return pb.CreateKeyResponse(key=from_key(key), secret=secret)

    async def list_keys(self, _: pb.ListKeysRequest, __: Call) -> pb.ListKeysResponse:
        return pb.ListKeysResponse(keys=map(from_key, await self._keys.all()))

    async def revoke_key(self, request: pb.RevokeKeyRequest, _: Call) -> pb.RevokeKeyResponse:
        check_name("key name", request.name)
        key = await self._keys.revoke(request.name)
        await self._cluster.catalog.refresh()
        return pb.RevokeKeyResponse(key=from_key(key))

    async def _examine(
        self, request: pb.VerifyRequest | pb.RebuildRequest, rebuild: bool
    ) -> AsyncGenerator[pb.Progress]:
        cluster = self._cluster
        season = await cluster.season(request.season_id, fresh=True)
        asked = cluster_pb2.ExamineRequest(
            season_uid=season.uid, rebuild=rebuild, replay=request.replay
        )
        replies = cluster.network.stream(
            cluster.leader_address(), asked, cluster_pb2.ExamineResponse
        )
        async with aclosing(replies):
            async for reply in replies:
                if reply.progress.finished:
                    await cluster.manifests.refresh()
                yield reply.progress


def _from_piece(rules: Rules, piece: Piece) -> pb.Piece:
    message = pb.Piece(members=piece.count, shards=[replica.shard for replica in piece.replicas])
    if piece.low and not piece.is_directory:
        key_format = rules.key_format.in_buckets
        low = np.array([piece.low], f"S{key_format.head_bytes}")
        message.first_score = int(key_format.scores(low)[0])
        view = int(key_format.views(low)[0])
        groupings = dict(zip(rules.key_format.group_views, rules.groupings, strict=True))
        message.first_region, message.first_grouping = (
            rules.region_of(view),
            groupings.get(view, ""),
        )
    return message
