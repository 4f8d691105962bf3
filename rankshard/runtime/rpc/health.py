"""grpc.health.v1.Health. gRPC's own servicer would keep whatever a stranger sends it."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from grpc_health.v1 import health_pb2
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse

from rankshard.errors import NotFound

SERVICE: Any = health_pb2.DESCRIPTOR.services_by_name["Health"]


class Health:
    """It speaks only of the server as a whole, whose name is empty."""

    def __init__(self) -> None:
        self.stopping = asyncio.Event()

    async def check(self, request: HealthCheckRequest, *_: object) -> HealthCheckResponse:
        if request.service:
            raise NotFound("ask about the whole server, by an empty name")
        is_stopping = self.stopping.is_set()
        return HealthCheckResponse(status="NOT_SERVING" if is_stopping else "SERVING")

    async def watch(
        self, request: HealthCheckRequest, *_: object
    ) -> AsyncGenerator[HealthCheckResponse]:
        if request.service:
            yield HealthCheckResponse(status="SERVICE_UNKNOWN")
            return
        if not self.stopping.is_set():
            yield HealthCheckResponse(status="SERVING")
        await self.stopping.wait()
        yield HealthCheckResponse(status="NOT_SERVING")
