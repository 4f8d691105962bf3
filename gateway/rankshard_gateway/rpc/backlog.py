"""Sheds the gRPC calls that have waited long for the gateway's core.

They queue inside gRPC, which tells neither how many they are nor when they came. So the gateway
puts a call of its own in that queue: whatever comes out ahead of it has waited longer.
"""

from contextlib import suppress
from typing import Any

import grpc

from rankshard.errors import Overloaded
from rankshard.runtime.tasks import Background, clock
from rankshard_gateway import tuning


class Backlog:
    def __init__(self, own_address: str, background: Background) -> None:
        self._channel = grpc.aio.insecure_channel(own_address, [("grpc.enable_http_proxy", 0)])
        self._check: Any = self._channel.unary_unary("/grpc.health.v1.Health/Check")
        self._background = background
        self._sent_at = 0.0
        # Since the probe was sent. None once it is back.
        self._calls_ahead: int | None = None

    def admit(self) -> None:
        """For each call, as it leaves the queue."""
        waited = clock() - self._sent_at
        if self._calls_ahead is None:
            if waited > tuning.PROBE_EVERY_SECONDS:
                self._sent_at, self._calls_ahead = clock(), 0
                self._background.start(self._probe())
            return
        self._calls_ahead += 1
        if waited > tuning.LONGEST_QUEUE_SECONDS and self._calls_ahead > tuning.SHORT_QUEUE_CALLS:
            raise Overloaded("the gateway cannot keep up with its calls; try again after a pause")

    async def close(self) -> None:
        await self._channel.close()

    async def _probe(self) -> None:
        try:
            with suppress(grpc.RpcError):
                await self._check(b"", timeout=tuning.PROBE_SECONDS)
        finally:
            self._calls_ahead = None
