"""Merges the concurrent calls of tasks, or of threads, into batches.

A batch is formed as it is sent, so nobody is answered from a call that began before they asked. It
is one attempt, with the latest deadline of its callers. Each caller waits only until its own, and
makes its own retries.
"""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from rankshard.batching import Batcher
from rankshard.client import tuning
from rankshard.errors import Unavailable

# Takes the callers' items and the seconds that it has. Returns an answer or an error for each.
Send = Callable[[list[Any], float], Awaitable[Sequence[Any]]]


class Merger(Protocol):
    async def ask(self, item: Any, weight: int, seconds: float) -> Any:
        """The item's answer or its error, or None if neither has come in time."""


class TaskMerger:
    def __init__(self, send: Send) -> None:
        self._batcher = Batcher(
            partial(_run, send),
            batch_weight=tuning.BATCH_WEIGHT,
            queue_weight=tuning.WAITING_WEIGHT,
            lanes=tuning.TASK_LANES,
        )
        # One alarm serves all the deadlines, since a timer for each costs as much as the call.
        self._deadlines: dict[asyncio.Future[Any], float] = {}
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    async def ask(self, item: Any, weight: int, seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        answer = self._batcher.submit((item, deadline), weight)
        self._deadlines[answer] = deadline
        if deadline < self._alarm_at:
            self._set_alarm(deadline)
        try:
            return await answer
        finally:
            del self._deadlines[answer]
            if not self._deadlines:
                self._set_alarm(math.inf)

    def _set_alarm(self, at: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self._alarm, self._alarm_at = None, at
        if at < math.inf:
            seconds = max(at - time.monotonic(), tuning.ALARM_GAP_SECONDS)
            self._alarm = asyncio.get_running_loop().call_later(seconds, self._give_up)

    def _give_up(self) -> None:
        now, next_at = time.monotonic(), math.inf
        for answer, deadline in self._deadlines.items():
            if deadline > now:
                next_at = min(next_at, deadline)
            elif not answer.done():
                answer.set_result(None)
        self._set_alarm(next_at)


async def _run(send: Send, batch: list[tuple[Any, float]]) -> Sequence[Any]:
    items, deadlines = zip(*batch, strict=True)
    return await send(list(items), max(deadlines) - time.monotonic())


@dataclass(eq=False, slots=True)
class _Caller:
    item: Any
    weight: int
    deadline: float
    woken: threading.Event = field(default_factory=threading.Event)
    answer: Any = None
    # Set for the one who is to send it.
    batch: list["_Caller"] | None = None


class ThreadMerger:
    """It has no thread of its own: the caller who can wait longest sends the batch."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._queue: list[_Caller] = []
        self._free_lanes = tuning.THREAD_LANES

    async def ask(self, item: Any, weight: int, seconds: float) -> Any:
        caller = _Caller(item, weight, time.monotonic() + seconds)
        try:
            with self._lock:
                self._queue.append(caller)
                self._start_batches()
            caller.woken.wait(min(seconds, threading.TIMEOUT_MAX))
            if batch := caller.batch:
                left = caller.deadline - time.monotonic()
                answers = await self._send([each.item for each in batch], left)
                for each, answer in zip(batch, answers, strict=True):
                    each.answer = answer
            return caller.answer
        finally:
            with self._lock:
                self._leave(caller)

    def _leave(self, caller: _Caller) -> None:
        if not caller.batch:
            with suppress(ValueError):
                self._queue.remove(caller)
            return
        for each in caller.batch:
            if each.answer is None:
                each.answer = Unavailable("the thread that sent this call was interrupted")
            each.woken.set()
        caller.batch = None
        self._free_lanes += 1
        self._start_batches()

    def _start_batches(self) -> None:
        while self._free_lanes and self._queue:
            count, weight = 0, 0
            for caller in self._queue:
                weight += caller.weight
                if count and weight > tuning.BATCH_WEIGHT:
                    break
                count += 1
            batch, self._queue = self._queue[:count], self._queue[count:]
            sender = max(batch, key=lambda caller: caller.deadline)
            sender.batch = batch
            self._free_lanes -= 1
            sender.woken.set()
