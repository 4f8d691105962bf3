"""Sheds the gRPC calls that have waited long for the gateway's core.

They queue inside gRPC, which tells neither how many they are nor when they came. So the gateway
puts a call of its own in that queue: whatever comes out ahead of it has waited longer.
"""

import secrets
from typing import Any

import grpc

from rankshard.errors import Overloaded
from rankshard.runtime.rpc.server import Server
from rankshard.runtime.tasks import Background, clock
from rankshard_gateway import tuning


class Backlog:
    def __init__(self, server: Server, background: Background) -> None:
        # Nobody else can name the probe's method, and so hide a backlog.
        service, method = "Backlog", secrets.token_hex(16)
        handlers: dict[str, Any] = {method: grpc.stream_unary_rpc_method_handler(self._come_out)}
        server.grpc.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service, handlers)]
        )
        own_address = server.add_loopback_port()
        self._channel = grpc.aio.insecure_channel(own_address, [("grpc.enable_http_proxy", 0)])
        self._send: Any = self._channel.unary_unary(f"/{service}/{method}")
        self._background = background
        self._sent_at = 0.0
        # Since the probe was sent. None once it is out of the queue.
        self._calls_ahead: int | None = None

    def admit(self) -> None:
        """For each call, as it leaves the queue."""
        waited = clock() - self._sent_at
        if self._calls_ahead is None:
            if waited > tuning.PROBE_EVERY_SECONDS:
                self._sent_at, self._calls_ahead = clock(), 0
                self._background.start(self._probe(self._sent_at))
            return
        self._calls_ahead += 1
        if waited > tuning.LONGEST_QUEUE_SECONDS and self._calls_ahead > tuning.SHORT_QUEUE_CALLS:
            raise Overloaded("the gateway cannot keep up with its calls; try again after a pause")

    async def close(self) -> None:
        await self._channel.close()

    async def _come_out(self, *_: object) -> bytes:
        """Its reply takes a while to come back, and the calls that follow it must not wait."""
        self._calls_ahead = None
        return b""

    async def _probe(self, sent_at: float) -> None:
        try:
            await self._send(b"", timeout=tuning.PROBE_SECONDS)
        except grpc.RpcError:
            if self._sent_at == sent_at:
                self._calls_ahead = None
