"""Single gRPC attempts, blocking or on asyncio. gRPC's errors become ours here."""

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable
from functools import cached_property
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from rankshard import errors
from rankshard.client.link.merging import Merger, Send, TaskMerger, ThreadMerger
from rankshard.client.messages import Encoded
from rankshard.client.target import Target
from rankshard.keepalive import KEEPALIVE
from rankshard.services import SERVICES
from rankshard.trailers import error_sent

Reply = TypeVar("Reply", bound=Message)
Request = Message | Encoded

# Every method has a request type of its own, so a request says where it goes.
_PATHS = {
    method.input_type.full_name: f"/{service.full_name}/{method.name}"
    for service in SERVICES
    for method in service.methods
}


class Transport(ABC):
    merger: Callable[[Send], Merger]
    _channel: Any

    def __init__(self, target: Target) -> None:
        self._target = target
        self._metadata = (("authorization", f"Bearer {target.key}"),) if target.key else ()
        self._is_closed = False

    @abstractmethod
    async def call(self, request: Request, reply: type[Reply], seconds: float) -> Reply: ...

    async def stream(
        self, request: Message, reply: type[Reply], seconds: float
    ) -> AsyncGenerator[Reply]:
        """Raises DeadlineExceeded if the next message takes longer."""
        method = self._channel.unary_stream(*self._method(request, reply))
        call = method(request, metadata=self._metadata)
        try:
            while (message := await self._receive(call, seconds)) is not grpc.aio.EOF:
                yield message
        finally:
            call.cancel()

    @abstractmethod
    async def _receive(self, call: Any, seconds: float) -> Any: ...

    @abstractmethod
    async def pause(self, seconds: float) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    def silence(self) -> errors.DeadlineExceeded:
        """The error for an answer that has not come in time."""
        address = self._target.address
        return errors.DeadlineExceeded(
            f"the gateway at {address} did not answer in time", unanswered_by=address
        )

    def _method(self, request: Request, reply: type[Message]) -> tuple[str, Any, Any]:
        self._check_open()
        path = _PATHS[request.DESCRIPTOR.full_name]
        return path, type(request).SerializeToString, reply.FromString

    def _translate(self, error: Any) -> errors.RankshardError:
        self._check_open()
        code, message = error.code().name, error.details() or ""
        if answer := error_sent(error):
            return answer
        if code == "DEADLINE_EXCEEDED":
            return self.silence()
        # A gateway that stops cancels the calls in progress.
        if code in ("UNAVAILABLE", "CANCELLED"):
            address, cause = self._target.address, message.rpartition("last error: ")[2]
            return errors.Unavailable(
                f"cannot reach a gateway at {address} ({cause})", unanswered_by=address
            )
        return errors.error_class("", code)(message)

    def _check_open(self) -> None:
        if self._is_closed:
            raise errors.FailedPrecondition("the client is closed") from None


class BlockingTransport(Transport):
    """Its coroutines never suspend."""

    merger = ThreadMerger

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._channel: grpc.Channel = _open_channel(grpc, target)

    async def call(self, request: Request, reply: type[Reply], seconds: float) -> Reply:
        try:
            method = self._channel.unary_unary(*self._method(request, reply))
            answer: Reply = method(request, timeout=seconds, metadata=self._metadata)
        except ValueError:
            # What gRPC raises if another thread has just closed the channel.
            self._check_open()
            raise
        except grpc.RpcError as error:
            raise self._translate(error) from None
        return answer

    async def _receive(self, call: Any, seconds: float) -> Any:
        alarm = threading.Timer(seconds, call.cancel)
        alarm.daemon = True
        alarm.start()
        try:
            return next(call, grpc.aio.EOF)
        except grpc.RpcError as error:
            # Only the alarm cancels. On Windows it can ring before the clock shows the deadline.
            if call.cancelled():
                raise self.silence() from None
            raise self._translate(error) from None
        finally:
            alarm.cancel()

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self._is_closed = True
        self._channel.close()


class AsyncioTransport(Transport):
    merger = TaskMerger

    @cached_property
    def _channel(self) -> Any:
        # A channel belongs to the loop that opens it, and a client may be made before any loop.
        return _open_channel(grpc.aio, self._target)

    async def call(self, request: Request, reply: type[Reply], seconds: float) -> Reply:
        method = self._channel.unary_unary(*self._method(request, reply))
        try:
            answer: Reply = await method(request, timeout=seconds, metadata=self._metadata)
        except asyncio.CancelledError:
            self._check_who_cancelled()
            raise
        except grpc.RpcError as error:
            raise self._translate(error) from None
        return answer

    async def _receive(self, call: Any, seconds: float) -> Any:
        try:
            async with asyncio.timeout(seconds):
                return await call.read()
        except asyncio.CancelledError:
            self._check_who_cancelled()
            raise
        except TimeoutError:
            raise self.silence() from None
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def _check_who_cancelled(self) -> None:
        """A channel that closes cancels its calls, though nobody has cancelled their tasks."""
        if (task := asyncio.current_task()) and not task.cancelling():
            self._check_open()

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        self._is_closed = True
        await self._channel.close()


def is_unanswered(error: errors.RankshardError) -> bool:
    """True if the error arose on the way, and is not a gateway's answer."""
    return "unanswered_by" in error.metadata


def _open_channel(library: Any, target: Target) -> Any:
    is_local = target.address.startswith(("127.", "localhost:", "[::1]:"))
    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1_000),
        # Despite its name, this is how long one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", 3_000),
        ("grpc.enable_http_proxy", int(not is_local)),
        # Or else a new client inherits the back-off of another one in the process.
        ("grpc.use_local_subchannel_pool", 1),
        *KEEPALIVE,
    ]
    if target.tls:
        credentials = grpc.ssl_channel_credentials(target.authority)
        return library.secure_channel(target.address, credentials, options)
    return library.insecure_channel(target.address, options)
