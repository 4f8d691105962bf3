"""Serving gRPC: handlers are plain coroutines, and our errors become statuses with a reason."""

import asyncio
import hmac
import logging
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from google.rpc import code_pb2, error_details_pb2, status_pb2
from grpc_health.v1 import health, health_pb2_grpc
from grpc_status import rpc_status

from rankshard.budget import Budget
from rankshard.errors import (
    ERROR_DOMAIN,
    FailedPrecondition,
    InvalidArgument,
    RankshardError,
    Unauthenticated,
)
from rankshard.metrics import CallMeter
from rankshard.settings import GatewaySettings, ServerSettings
from rankshard.tls import cluster_server_credentials, public_credentials

# Takes the request, the authorization header, and the seconds left if there is a deadline.
# Returns an awaitable, or an asynchronous generator if the method streams.
Handler = Callable[[Any, str, float | None], Any]

INTERNAL_MESSAGE_BYTES = 512 * 2**20

_log = logging.getLogger(__name__)


def snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def as_ours(error: Exception) -> RankshardError:
    """A fault of ours is logged in full, and the caller is told no detail of it."""
    if isinstance(error, RankshardError):
        return error
    _log.error("a call failed", exc_info=error)
    return RankshardError("internal error; see the server's log")


def to_status(error: RankshardError) -> Any:
    status = status_pb2.Status(code=code_pb2.Code.Value(error.code), message=str(error)[:1_000])
    info = error_details_pb2.ErrorInfo(
        reason=error.reason, domain=ERROR_DOMAIN, metadata=error.metadata
    )
    status.details.add().Pack(info)
    return status


class Server:
    def __init__(self, settings: ServerSettings, max_request_bytes: int) -> None:
        self._settings = settings
        options = [
            # Or else a second server would silently share the port.
            ("grpc.so_reuseport", 0),
            ("grpc.max_receive_message_length", max_request_bytes),
        ]
        if isinstance(settings, GatewaySettings):
            self._protocol, self._credentials = "grpc", public_credentials(settings)
            self.budget = Budget(settings.max_request_megabytes * 2**20)
            # With no grace period set, calls in progress run to their end on the old connection.
            options.append(("grpc.max_connection_age_ms", settings.connection_seconds * 1_000))
        else:
            self._protocol, self._credentials = "internal", cluster_server_credentials(settings)
            # The callers, which are our own, bound what they send.
            self.budget = Budget(2**62)
        self.grpc = grpc.aio.server(options=options)
        self.health = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self.health, self.grpc)

    def add(self, service: ServiceDescriptor, handlers: Mapping[str, Handler]) -> None:
        methods = {
            method.name: _bind(
                method, handlers[method.name], CallMeter(self._protocol, method.name), self.budget
            )
            for method in service.methods
        }
        self.grpc.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(service.full_name, methods)]
        )

    def add_internal(self, service: ServiceDescriptor, implementation: object) -> None:
        """Each method goes to the one of the same name, if the caller has the cluster's secret."""
        expected = f"Bearer {self._settings.cluster_secret}".encode()

        def guarded(method: Callable[[Any], Any]) -> Handler:
            def handler(request: Any, authorization: str, _: float | None) -> Any:
                if not hmac.compare_digest(authorization.encode(), expected):
                    raise Unauthenticated("this server answers only its own cluster")
                return method(request)

            return handler

        names = [method.name for method in service.methods]
        self.add(
            service, {name: guarded(getattr(implementation, snake_case(name))) for name in names}
        )

    async def start(self) -> int:
        """Returns the port."""
        address = join_address(self._settings.host, self._settings.port)
        try:
            if self._credentials:
                port = self.grpc.add_secure_port(address, self._credentials)
            else:
                port = self.grpc.add_insecure_port(address)
        except RuntimeError:
            raise FailedPrecondition(f"cannot listen on {address}; is it in use?") from None
        await self.grpc.start()
        return port

    async def stop(self, grace_seconds: float) -> None:
        await self.health.enter_graceful_shutdown()
        await self.grpc.stop(grace_seconds)


def _bind(method: MethodDescriptor, handler: Handler, meter: CallMeter, budget: Budget) -> Any:
    request_type = GetMessageClass(method.input_type)

    def begin(data: bytes, context: Any) -> Any:
        try:
            request = request_type.FromString(data)
        except DecodeError:
            raise InvalidArgument("the request is not valid protobuf with UTF-8 text") from None
        authorization = dict(context.invocation_metadata()).get("authorization", "")
        return handler(request, authorization, context.time_remaining())

    async def refuse(error: Exception, context: Any) -> None:
        ours = as_ours(error)
        meter.failed(ours.code)
        await context.abort_with_status(rpc_status.to_status(to_status(ours)))

    async def unary(data: bytes, context: Any) -> bytes:
        started, size = perf_counter(), 0
        try:
            size = budget.take(len(data))
            reply: Message = await begin(data, context)
        except asyncio.CancelledError:
            meter.failed("CANCELLED")
            raise
        except Exception as error:
            await refuse(error, context)
        finally:
            budget.give_back(size)
            meter.ended(started)
        return reply.SerializeToString()

    async def stream(data: bytes, context: Any) -> AsyncIterator[bytes]:
        started, size = perf_counter(), 0
        try:
            size = budget.take(len(data))
            async with aclosing(begin(data, context)) as replies:
                async for reply in replies:
                    yield reply.SerializeToString()
        except Exception as error:
            await refuse(error, context)
        finally:
            budget.give_back(size)
            meter.ended(started)

    async def exchange(requests: AsyncIterator[bytes], context: Any) -> None:
        async for data in requests:
            await context.write(await unary(data, context))

    if method.client_streaming:
        return grpc.stream_stream_rpc_method_handler(exchange)
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(stream)
    return grpc.unary_unary_rpc_method_handler(unary)
