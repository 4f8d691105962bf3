"""Serving gRPC: handlers are plain coroutines, and our errors become statuses with a reason."""

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from grpc_status import rpc_status

from rankshard.errors import FailedPrecondition, InvalidArgument, RankshardError, Unauthenticated
from rankshard.keepalive import SERVER_KEEPALIVE
from rankshard.runtime import tuning
from rankshard.runtime.metrics import CallMeter
from rankshard.runtime.rpc import health
from rankshard.runtime.rpc.budget import Budget, Share
from rankshard.runtime.rpc.request_sizes import check_protobuf
from rankshard.runtime.rpc.tls import Certificates, cluster_certificates
from rankshard.settings import ServerSettings
from rankshard.statuses import to_status

# Takes the request, the authorization header, and the seconds left if there is a deadline.
# Returns an awaitable, or an asynchronous generator if the method streams.
Handler = Callable[[Any, str, float | None], Any]
# Given the method's name and the authorization header, it raises unless the request may be read.
Admit = Callable[[str, str], Awaitable[object]]


_log = logging.getLogger(__name__)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def as_ours(error: Exception) -> RankshardError:
    """A fault of ours is logged in full, and the caller is told no detail of it."""
    if isinstance(error, RankshardError):
        return error
    _log.error("a call failed", exc_info=error)
    return RankshardError("internal error; see the server's log")


class Server:
    def __init__(
        self,
        settings: ServerSettings,
        certificates: Certificates | None,
        max_request_bytes: int,
        more_options: Sequence[tuple[str, int]] = (),
    ) -> None:
        self._settings = settings
        self.certificates = certificates
        options = [
            # Or else a second server would silently share the port.
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", max_request_bytes),
            *SERVER_KEEPALIVE,
            *more_options,
        ]
        self.grpc = grpc.aio.server(options=options)
        self.health = health.Health()
        handlers: dict[str, Handler] = {"Check": self.health.check, "Watch": self.health.watch}
        self.add(health.SERVICE, handlers, _admit_anyone, Budget(0), "internal")

    def add(
        self,
        service: ServiceDescriptor,
        handlers: Mapping[str, Handler],
        admit: Admit,
        budget: Budget | None,
        protocol: str,
    ) -> None:
        """With no budget the callers are our own, and are not held to the public limits."""
        methods = {
            method.name: _bind(
                method, handlers[method.name], admit, CallMeter(protocol, method.name), budget
            )
            for method in service.methods
            if method.name in handlers
        }
        self.grpc.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, methods)]
        )

    def add_loopback_port(self) -> str:
        """For the server's calls to itself. Returns the address."""
        return f"127.0.0.1:{self.grpc.add_insecure_port('127.0.0.1:0')}"

    async def start(self) -> int:
        """Returns the port."""
        address = join_address(self._settings.host, self._settings.port)
        try:
            if self.certificates:
                port = self.grpc.add_secure_port(address, self.certificates.for_grpc_server())
            else:
                port = self.grpc.add_insecure_port(address)
        except RuntimeError:
            raise FailedPrecondition(f"cannot listen on {address}; is it in use?") from None
        await self.grpc.start()
        return port

    async def stop(self, grace_seconds: float) -> None:
        self.health.stopping.set()
        await self.grpc.stop(grace_seconds)


class InternalServer(Server):
    """A shard's or a coordinator's. It answers only callers who have the cluster's secret."""

    def __init__(self, settings: ServerSettings) -> None:
        super().__init__(settings, cluster_certificates(settings), tuning.INTERNAL_MESSAGE_BYTES)

    def add_methods(
        self, service: ServiceDescriptor, methods: Mapping[str, Callable[[Any], Any]]
    ) -> None:
        expected = f"Bearer {self._settings.cluster_secret}".encode()

        async def admit(_: str, authorization: str) -> None:
            if not hmac.compare_digest(authorization.encode(), expected):
                raise Unauthenticated("this server answers only its own cluster")

        def handler_of(name: str) -> Handler:
            return lambda request, *_: methods[name](request)

        self.add(service, {name: handler_of(name) for name in methods}, admit, None, "internal")


async def _admit_anyone(*_: str) -> None:
    pass


def _bind(
    method: MethodDescriptor,
    handler: Handler,
    admit: Admit,
    meter: CallMeter,
    budget: Budget | None,
) -> Any:
    """To gRPC every request is a stream, since it would read any other before we saw the key."""
    name, kind = method.name, method.input_type
    request_type = GetMessageClass(kind)

    async def admitted(context: Any) -> str:
        authorization: str = dict(context.invocation_metadata()).get("authorization", "")
        await admit(name, authorization)
        return authorization

    def parse(data: object, share: Share | None = None) -> Message:
        if not isinstance(data, bytes):
            raise InvalidArgument("the request is missing, or over the limit on its size")
        if budget:
            check_protobuf(kind, data)
        if share:
            share.resize(len(data))
        try:
            return request_type.FromString(data)
        except DecodeError:
            raise InvalidArgument("the request is not valid protobuf with UTF-8 text") from None

    async def refuse(error: Exception, context: Any) -> None:
        if isinstance(error, grpc.aio.InternalError):
            # A write has failed, so the caller has gone and can be told nothing.
            raise error
        ours = as_ours(error)
        meter.failed(ours.code)
        # The status's own error would keep this one, and its frames keep the request.
        ours.__traceback__ = None
        await context.abort_with_status(rpc_status.to_status(to_status(ours)))

    async def unary(_: object, context: Any) -> bytes:
        started, share = perf_counter(), Share(budget) if budget else None
        try:
            authorization = await admitted(context)
            reply: Message = await handler(
                parse(await context.read(), share), authorization, context.time_remaining()
            )
        except asyncio.CancelledError:
            meter.failed("CANCELLED")
            raise
        except Exception as error:
            await refuse(error, context)
        finally:
            if share:
                share.resize(0)
            meter.ended(started)
        return reply.SerializeToString()

    async def stream(_: object, context: Any) -> None:
        started = perf_counter()
        try:
            authorization = await admitted(context)
            request = parse(await context.read())
            async with aclosing(
                handler(request, authorization, context.time_remaining())
            ) as replies:
                async for reply in replies:
                    await context.write(reply.SerializeToString())
        except Exception as error:
            await refuse(error, context)
        finally:
            meter.ended(started)

    async def exchange(requests: AsyncIterator[bytes], context: Any) -> None:
        try:
            authorization = await admitted(context)
            async for data in requests:
                started = perf_counter()
                reply = await handler(parse(data), authorization, None)
                meter.ended(started)
                await context.write(reply.SerializeToString())
        except Exception as error:
            await refuse(error, context)

    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(exchange)
    if method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(stream)
    return grpc.stream_unary_rpc_method_handler(unary)
