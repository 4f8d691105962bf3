"""Calls with deadlines, retries and resumption, over either transport."""

import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from google.protobuf.message import Message

from rankshard.client.retries import Retries
from rankshard.client.transport import Reply, Transport, is_unanswered
from rankshard.errors import DeadlineExceeded, InvalidArgument, RankshardError

DEFAULT_TIMEOUT_SECONDS = 10.0
# For calls whose work grows with the season, such as a close or an erase.
LONG_TIMEOUT_SECONDS = 3_600.0
# A watch that is silent for this long is opened again, in case its connection has died.
REOPEN_WATCH_SECONDS = 60.0


class Connection:
    """What every group of calls is built on."""

    def __init__(self, transport: Transport, timeout: float, connect_timeout: float | None) -> None:
        if not timeout > 0:
            raise InvalidArgument("timeout must be above 0")
        self._transport = transport
        self._timeout = timeout
        self._connect_timeout = timeout if connect_timeout is None else connect_timeout
        self._has_been_answered = False

    async def close(self) -> None:
        """Closes the connection. Calls in progress fail."""
        await self._transport.close()

    def _seconds(self, timeout: float | None) -> float:
        return self._timeout if timeout is None else timeout

    async def _call(self, request: Message, reply: type[Reply], timeout: float | None) -> Reply:
        retries = Retries(time.monotonic(), self._seconds(timeout))
        while True:
            try:
                answer = await self._transport.call(
                    request, reply, retries.deadline - time.monotonic()
                )
            except RankshardError as error:
                await self._back_off(retries, error)
            else:
                self._has_been_answered = True
                return answer

    async def _stream(
        self,
        request: Message,
        reply: type[Reply],
        timeout: float | None,
        *,
        resume: Callable[[Reply], Message] | None = None,
        silence_seconds: float | None = None,
        reopen_when_silent: bool = False,
    ) -> AsyncGenerator[Reply, None]:
        """Yields a stream's messages, and opens it again after a break.

        `timeout` bounds each outage and, by default, each silence. `resume` gives the request that
        continues after a message; without it the stream starts over. Where silence is normal, it
        only makes us open a new stream, in case the connection died without a word.
        """
        seconds = self._seconds(timeout)
        outage: Retries | None = None
        while True:
            try:
                messages = self._transport.stream(request, reply, silence_seconds or seconds)
                async with aclosing(messages):
                    async for message in messages:
                        self._has_been_answered = True
                        if resume:
                            request, outage = resume(message), None
                        yield message
                return
            except RankshardError as error:
                if reopen_when_silent and isinstance(error, DeadlineExceeded):
                    outage = None
                    continue
                outage = outage or Retries(time.monotonic(), seconds)
                await self._back_off(outage, error)

    async def _back_off(self, retries: Retries, error: RankshardError) -> None:
        now = time.monotonic()
        self._has_been_answered |= not is_unanswered(error)
        pause = retries.pause_after(error, now)
        if not self._has_been_answered and now + pause - retries.started > self._connect_timeout:
            raise error
        await self._transport.pause(pause)
