"""What the gateway keeps for the versions that are being read."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, TypeVar

from rankshard.runtime.tasks import Background, clock
from rankshard_gateway import tuning

Value = TypeVar("Value")


class Recent(Generic[Value]):
    """Values go by age, and the oldest by weight. A hit is only a look in a dict."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Value] = {}
        # When each expires, its key and its weight.
        self._added: deque[tuple[float, Hashable, int]] = deque()
        self._weight = 0
        self._alarm: asyncio.TimerHandle | None = None
        self.get = self._values.get

    def put(self, key: Hashable, value: Value, entries: int = 0) -> Value:
        if key not in self._values:
            self._added.append((clock() + tuning.KEPT_SECONDS, key, tuning.VALUE_WEIGHT + entries))
            self._weight += tuning.VALUE_WEIGHT + entries
        self._values[key] = value
        while self._weight > tuning.KEPT_WEIGHT:
            self._drop_oldest()
        if not self._alarm:
            self._expire()
        return value

    def _expire(self) -> None:
        while self._added and self._added[0][0] <= clock():
            self._drop_oldest()
        loop = asyncio.get_running_loop()
        self._alarm = (
            loop.call_later(tuning.KEPT_SECONDS / 10, self._expire) if self._added else None
        )

    def _drop_oldest(self) -> None:
        _, key, weight = self._added.popleft()
        del self._values[key]
        self._weight -= weight


class Once(Generic[Value]):
    """Work that is done once, and shared by all who need it."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._tasks: Recent[asyncio.Task[Value]] = Recent()

    async def get(
        self,
        key: Hashable,
        entries: int,
        make: Callable[..., Coroutine[Any, Any, Value]],
        *arguments: Any,
    ) -> Value:
        """A failure is not kept, and a caller who leaves does not cancel the work."""
        task = self._tasks.get(key)
        if not task or (task.done() and (task.cancelled() or task.exception())):
            task = self._tasks.put(key, self._background.start(make(*arguments)), entries)
        return task.result() if task.done() else await asyncio.shield(task)
