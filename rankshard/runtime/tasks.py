"""Small tools for the servers' background work."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from rankshard.errors import Overloaded, RankshardError, Unavailable
from rankshard.runtime import tuning

Result = TypeVar("Result")
Other = TypeVar("Other")
# Is told how far a long job has got, in words.
Report = Callable[[str], None]

_log = logging.getLogger(__name__)


def clock() -> float:
    """Steady seconds. They come from the loop, so a simulated loop can supply its own."""
    return asyncio.get_running_loop().time()


async def offload(keys: int, work: Callable[[], Result]) -> Result:
    """Keeps heavy work off the loop. The kernels let go of the interpreter lock for it."""
    return work() if keys < tuning.INLINE_KEYS else await asyncio.to_thread(work)


async def all_of(*work: Awaitable[Result]) -> list[Result]:
    """Like gather, but the first failure cancels the rest."""
    if len(work) == 1:
        return [await work[0]]
    futures = [asyncio.ensure_future(each) for each in work]
    try:
        return list(await asyncio.gather(*futures))
    finally:
        for future in futures:
            future.cancel()


async def both(one: Awaitable[Result], other: Awaitable[Other]) -> tuple[Result, Other]:
    """`all_of`, for results of two types."""
    results: list[Any] = await all_of(one, other)
    return results[0], results[1]


async def repeat(what: str, step: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Starts a step every so often, for ever. A failure is logged when it begins or changes."""
    last_failure = ""
    while True:
        started = clock()
        try:
            await step()
            if last_failure:
                _log.info("%s works again", what)
            last_failure = ""
        except RankshardError as error:
            if str(error) != last_failure:
                _log.warning("%s failed: %s", what, error)
            last_failure = str(error)
        await asyncio.sleep(max(0.0, started + seconds - clock()))


async def until_stopped(stopping: asyncio.Event, *work: Coroutine[Any, Any, object]) -> None:
    """Runs the work until the event is set, or any of it ends. Its failure is raised."""
    tasks = [asyncio.create_task(each) for each in (stopping.wait(), *work)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def uninterrupted(task: asyncio.Task[Result]) -> Result:
    """A caller who is cancelled hears of it only once the task has ended."""
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])
        raise


class Backoff:
    """Why some work last failed, and a pause that doubles with each failure."""

    def __init__(self) -> None:
        self.problem = ""
        self._seconds = self._until = 0.0

    @property
    def is_over(self) -> bool:
        return clock() >= self._until

    def extend(self, what_failed: str, error: Exception) -> None:
        """A failure is logged when it begins or changes."""
        if (problem := f"{what_failed}: {str(error) or type(error).__name__}") != self.problem:
            _log.warning("%s", problem, exc_info=not isinstance(error, RankshardError))
        self.problem = problem
        is_outage = isinstance(error, Unavailable | Overloaded)
        longest = tuning.OUTAGE_PAUSE_SECONDS if is_outage else tuning.FAULT_PAUSE_SECONDS
        self._seconds = min(2 * self._seconds + 0.25, longest)
        self._until = clock() + self._seconds


class Background:
    """Tasks that nobody waits for, and that end with their owner."""

    def __init__(self) -> None:
        # In the order of their start, so that they also stop in a repeatable order.
        self._tasks: dict[asyncio.Task[Any], None] = {}

    def start(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._finished)
        return task

    async def stop(self) -> None:
        while tasks := list(self._tasks):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, RankshardError):
            _log.error("a background task failed", exc_info=error)


class Signal:
    """Wakes all who are waiting. It keeps no state: check the condition, then wait."""

    def __init__(self) -> None:
        self._event: asyncio.Event | None = None

    def notify(self) -> None:
        if self._event:
            self._event.set()
            self._event = None

    async def wait(self, seconds: float) -> None:
        event = self._event = self._event or asyncio.Event()
        try:
            async with asyncio.timeout(seconds):
                await event.wait()
        except TimeoutError:
            return
