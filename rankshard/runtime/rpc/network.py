"""Calls from one of the cluster's servers to another."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, Protocol, Self, TypeVar

import grpc
from cachetools import LRUCache
from google.protobuf.message import Message

from rankshard.errors import RankshardError, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.internal.v2 import cluster_pb2
from rankshard.keepalive import KEEPALIVE
from rankshard.runtime.rpc.tls import Pem, cluster_certificates
from rankshard.settings import ServerSettings
from rankshard.trailers import error_sent


class Parsed(Protocol):
    @classmethod
    def FromString(cls, data: bytes, /) -> Self: ...


Reply = TypeVar("Reply", bound=Parsed)

# Each method has a request type of its own.
INTERNAL_METHODS = {
    method.input_type.name: method
    for service in cluster_pb2.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
_PATHS = {
    request: f"/{method.containing_service.full_name}/{method.name}"
    for request, method in INTERNAL_METHODS.items()
}
_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # The default back-off grows to two minutes, and a restarted server is back in a second.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.min_reconnect_backoff_ms", 2_000),
    ("grpc.dns_min_time_between_resolutions_ms", 1_000),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    *KEEPALIVE,
]


class Network(Protocol):
    """Raises the server's own error, or Unavailable if there was no answer."""

    async def call(
        self, address: str, request: Message, reply: type[Reply], seconds: float
    ) -> Reply: ...

    def stream(
        self, address: str, request: Message, reply: type[Reply]
    ) -> AsyncGenerator[Reply]: ...


class GrpcNetwork:
    def __init__(self, settings: ServerSettings) -> None:
        self._metadata = (("authorization", f"Bearer {settings.cluster_secret}"),)
        self._certificates = cluster_certificates(settings)
        # What the channels were opened with.
        self._pem: Pem | None = None
        # Servers are reached by address, which a certificate made beforehand cannot name.
        self._tls_name = ("grpc.ssl_target_name_override", settings.cluster_tls_name)
        # A channel closes when it is dropped, so those to long-gone servers do not pile up.
        self._channels: LRUCache[str, grpc.aio.Channel] = LRUCache(1_000)
        self._idle_streams: LRUCache[str, list[Any]] = LRUCache(1_000)

    async def call(
        self, address: str, request: Message, reply: type[Reply], seconds: float
    ) -> Reply:
        path, data = _PATHS[type(request).__name__], request.SerializeToString()
        try:
            if isinstance(request, cluster_pb2.ReadRequest):
                async with asyncio.timeout(seconds):
                    data = await self._exchange(address, path, data)
            else:
                method = self._channel(address).unary_unary(path)
                data = await method(data, timeout=seconds, metadata=self._metadata)
        except TimeoutError:
            raise Unavailable(f"{address} did not answer in time") from None
        except grpc.aio.AioRpcError as error:
            raise _translate(error, address) from None
        return reply.FromString(data)

    async def _exchange(self, address: str, path: str, request: bytes) -> bytes:
        """One request and its reply, on a stream that is kept for the next."""
        idle = self._idle_streams.setdefault(address, [])
        while idle:
            # It may have broken while it lay idle, which says nothing of the server now.
            with suppress(grpc.aio.AioRpcError, Unavailable):
                return await _ask(idle.pop(), request, idle)
        opened = self._channel(address).stream_stream(path)(metadata=self._metadata)
        return await _ask(opened, request, idle)

    async def stream(
        self, address: str, request: Message, reply: type[Reply]
    ) -> AsyncGenerator[Reply]:
        method = self._channel(address).unary_stream(_PATHS[type(request).__name__])
        call = method(request.SerializeToString(), metadata=self._metadata)
        try:
            async for data in call:
                yield reply.FromString(data)
        except grpc.aio.AioRpcError as error:
            raise _translate(error, address) from None
        finally:
            call.cancel()

    def _channel(self, address: str) -> Any:
        address = Failpoint.ADDRESS.alter(address)
        if self._certificates and (pem := self._certificates.current()) is not self._pem:
            self._pem = pem
            self._channels.clear()
        if address not in self._channels:
            self._channels[address] = (
                grpc.aio.secure_channel(
                    address, self._pem.for_channel(), [*_CHANNEL_OPTIONS, self._tls_name]
                )
                if self._pem
                else grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
            )
        return self._channels[address]


async def _ask(stream: Any, request: bytes, idle: list[Any]) -> bytes:
    try:
        # If the stream has ended, the read says why.
        with suppress(asyncio.InvalidStateError):
            await stream.write(request)
        reply: bytes = await stream.read()
        if not isinstance(reply, bytes):
            raise Unavailable("a shard ended the stream")
    except BaseException:
        stream.cancel()
        raise
    idle.append(stream)
    return reply


def _translate(error: grpc.aio.AioRpcError, address: str) -> RankshardError:
    code, answer = error.code().name, error_sent(error)
    if answer and code == "UNAUTHENTICATED":
        # Passed on as it is, it would blame the caller's key.
        return Unavailable(f"{address} has another cluster secret")
    if answer:
        return answer
    if "handshake failed" in (error.details() or "").lower():
        return Unavailable(f"TLS with {address} failed; check both servers' certificates")
    if code == "UNIMPLEMENTED":
        return Unavailable(f"{address} runs another release of rankshard")
    return Unavailable(f"{address} did not answer ({code})")
