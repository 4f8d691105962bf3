"""gRPC reflection, for callers with a key."""

from collections.abc import AsyncIterator
from typing import Any

from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc
from grpc_status import rpc_status

from rankshard.errors import RankshardError
from rankshard.runtime.rpc.server import Server
from rankshard.services import SERVICES
from rankshard.statuses import to_status
from rankshard_gateway.access.policy import REFLECTION
from rankshard_gateway.api import Api


class _Guarded:
    def __init__(self, api: Api) -> None:
        self._api = api
        names = [*(service.full_name for service in SERVICES), "grpc.health.v1.Health"]
        self._servicer: Any = reflection.aio.ReflectionServicer(names)

    async def ServerReflectionInfo(self, requests: Any, context: Any) -> AsyncIterator[Any]:
        try:
            authorization = dict(context.invocation_metadata()).get("authorization", "")
            await self._api.authorize(authorization, REFLECTION)
        except RankshardError as error:
            await context.abort_with_status(rpc_status.to_status(to_status(error)))
        async for reply in self._servicer.ServerReflectionInfo(requests, context):
            yield reply


def add_reflection(server: Server, api: Api) -> None:
    reflection_pb2_grpc.add_ServerReflectionServicer_to_server(_Guarded(api), server.grpc)  # type: ignore[no-untyped-call]
