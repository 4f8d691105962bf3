"""Calls with deadlines, retries and resumption, over either transport."""

import copy
import math
import time
from collections.abc import AsyncGenerator, Callable, Hashable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from google.protobuf.message import Message

from rankshard.client import tuning
from rankshard.client.link.batches import Kind, Unparsed
from rankshard.client.link.merging import Merger
from rankshard.client.link.retries import Retries
from rankshard.client.link.transport import Reply, Request, Transport, is_unanswered
from rankshard.errors import DeadlineExceeded, InvalidArgument, RankshardError


class _Merged:
    def __init__(self, transport: Transport, kind: Kind) -> None:
        self.kind = kind
        self.merger: Merger = transport.merger(partial(_send, transport, kind))


class Connection:
    """What every group of calls is built on."""

    def __init__(self, transport: Transport, timeout: float, connect_timeout: float | None) -> None:
        if not isinstance(timeout, int | float) or not timeout > 0:
            raise InvalidArgument("timeout must be above 0")
        self._transport = transport
        self._timeout = timeout
        self._connect_timeout = timeout if connect_timeout is None else connect_timeout
        self._has_been_answered = False
        # Each lasts for as long as it has callers.
        self._merged: WeakValueDictionary[Hashable, _Merged] = WeakValueDictionary()

    async def close(self) -> None:
        """Closes the connection. Calls in progress, and later ones, raise FailedPrecondition."""
        await self._transport.close()

    def _seconds(self, timeout: float | None) -> float:
        seconds = self._timeout if timeout is None else timeout
        if not isinstance(seconds, (int, float)) or math.isnan(seconds):
            raise InvalidArgument("timeout is not a number")
        return min(seconds, tuning.LONGEST_TIMEOUT_SECONDS)

    async def _call(self, request: Request, reply: type[Reply], timeout: float | None) -> Reply:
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

    async def _pages(
        self, request: Any, reply: type[Any], timeout: float | None
    ) -> AsyncGenerator[Any]:
        """The caller may change the request between two pages."""
        while True:
            yield (page := await self._call(request, reply, timeout))
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def _call_merged(
        self, key: Hashable, make_kind: Callable[[], Kind], item: object, timeout: float | None
    ) -> Any:
        """As `_call`, in one batch with the concurrent calls that have the same key."""
        try:
            merged = self._merged.get(key)
        except TypeError:
            # An argument that cannot be hashed fits no field either, and this says which it is.
            make_kind().alone(item)
            raise
        if merged is None:
            merged = self._merged.setdefault(key, _Merged(self._transport, make_kind()))
        seconds, weight = self._seconds(timeout), merged.kind.weight(item)
        started, retries = time.monotonic(), None
        while True:
            answer = await merged.merger.ask(item, weight, seconds)
            if type(answer) is Unparsed:
                answer = answer.parsed()
            if isinstance(answer, Message):
                self._has_been_answered = True
                return answer
            retries = retries or Retries(started, seconds)
            await self._back_off(retries, answer or self._transport.silence())
            seconds = retries.deadline - time.monotonic()

    async def _stream(
        self,
        request: Message,
        reply: type[Reply],
        timeout: float | None,
        *,
        resume: Callable[[Reply], Message] | None = None,
        silence_seconds: float | None = None,
        is_watch: bool = False,
    ) -> AsyncGenerator[Reply]:
        """Yields a stream's messages, and opens it again after a break.

        `timeout` bounds each outage and, by default, each silence. `resume` gives the request that
        continues after a message; without it the stream starts over. In a watch silence is normal,
        and only makes us open a new stream, in case the connection died without a word.
        """
        seconds = self._seconds(timeout)
        silence = tuning.REOPEN_WATCH_SECONDS if is_watch else silence_seconds or seconds
        outage: Retries | None = None
        while True:
            try:
                messages = self._transport.stream(request, reply, silence)
                async with aclosing(messages):
                    async for message in messages:
                        self._has_been_answered = True
                        if resume:
                            request, outage = resume(message), None
                        yield message
                return
            except RankshardError as error:
                if is_watch and isinstance(error, DeadlineExceeded):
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


async def _send(
    transport: Transport, kind: Kind, items: list[Any], seconds: float
) -> Sequence[Any]:
    try:
        if len(items) == 1:
            return [await transport.call(*kind.alone(items[0]), seconds)]
        return kind.separate(items, await transport.call(*kind.together(items), seconds))
    except RankshardError as error:
        # Each gets its own, since raising one adds to its traceback.
        return [copy.copy(error) for _ in items]
