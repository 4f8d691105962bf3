"""Merges concurrent calls into batches. An idle caller waits for nobody."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from rankshard.errors import Overloaded

Item = TypeVar("Item")
Reply = TypeVar("Reply")


class Batcher(Generic[Item, Reply]):
    """Runs at most `lanes` batches at once; what arrives meanwhile forms the next batch.

    `run` returns one reply for each item, in order. If it raises, the whole batch gets the error.
    When small calls overlap, `linger_seconds` lets more gather for the next batch.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Reply]]],
        *,
        batch_weight: int,
        queue_weight: int,
        lanes: int = 1,
        linger_seconds: float = 0.0,
    ) -> None:
        self._run = run
        self._batch_weight = batch_weight
        self._queue_weight = queue_weight
        self._free_lanes = lanes
        self._linger_seconds = linger_seconds
        self._queue: deque[tuple[Item, int, asyncio.Future[Reply]]] = deque()
        self._queued_weight = 0
        self._workers: set[asyncio.Task[None]] = set()

    def submit(self, item: Item, weight: int = 1) -> asyncio.Future[Reply]:
        if self._queue and self._queued_weight + weight > self._queue_weight:
            raise Overloaded("too much work is waiting; send the call again after a pause")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Reply] = loop.create_future()
        self._queue.append((item, weight, future))
        self._queued_weight += weight
        if self._free_lanes:
            self._free_lanes -= 1
            worker = loop.create_task(self._drain())
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)
        return future

    async def _drain(self) -> None:
        try:
            while batch := self._take():
                await self._answer(batch)
                if self._linger_seconds and 0 < 20 * self._queued_weight < self._batch_weight:
                    await asyncio.sleep(self._linger_seconds)
        finally:
            self._free_lanes += 1

    def _take(self) -> list[tuple[Item, asyncio.Future[Reply]]]:
        batch: list[tuple[Item, asyncio.Future[Reply]]] = []
        room = self._batch_weight
        while self._queue and (not batch or self._queue[0][1] <= room):
            item, weight, future = self._queue.popleft()
            self._queued_weight -= weight
            if not future.done():
                batch.append((item, future))
                room -= weight
        return batch

    async def _answer(self, batch: list[tuple[Item, asyncio.Future[Reply]]]) -> None:
        try:
            replies = await self._run([item for item, _ in batch])
            for (_, future), reply in zip(batch, replies, strict=True):
                if not future.done():
                    future.set_result(reply)
        except Exception as error:
            for _, future in batch:
                if not future.done():
                    future.set_exception(error)
        except asyncio.CancelledError:
            for _, future in batch:
                future.cancel()
            raise
