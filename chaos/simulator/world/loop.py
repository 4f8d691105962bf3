"""An asyncio loop with a virtual clock, on which processes can be paused and killed."""

import asyncio
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextvars import Context, ContextVar, copy_context
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import Any, cast

from chaos.checker.findings import Broken
from rankshard.errors import RankshardError

# Not zero, just as on a machine that has been up for a while.
START_SECONDS = 1_000.0
# Each callback takes this long, so that a wait too short for a float still ends.
STEP_SECONDS = 1e-6
# This many callbacks with no wait between them are a busy loop.
MOST_STEPS_AT_ONCE = 100_000
LONGEST_THREAD_SECONDS = 0.02


class Process:
    """Owns every task and callback that is started from its context."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_alive = True
        self.is_paused = False
        self.tasks: dict[int, asyncio.Task[Any]] = {}
        self.parked: list[_Callback] = []
        self.context = Context()
        self.context.run(OWNER.set, self)


OWNER: ContextVar[Process] = ContextVar("owner")


class _Callback:
    __slots__ = ("arguments", "context", "function")

    def __init__(
        self, function: Callable[..., object], arguments: tuple[Any, ...], context: Context
    ) -> None:
        self.function: Callable[..., object] | None = function
        self.arguments = arguments
        self.context = context

    def cancel(self) -> None:
        self.function = None


class _Task(asyncio.Task[Any]):
    """asyncio hands tasks out in sets, whose order would otherwise follow their addresses."""

    serial: int

    def __hash__(self) -> int:
        return self.serial


class VirtualLoop:
    """The part of an asyncio loop that needs no socket, which is all that the logic uses."""

    def __init__(self, random: Random) -> None:
        # Stands for all that is outside the servers. It is never paused or killed.
        self.world = Process("world")
        self.failure: BaseException | None = None
        self._as_loop = cast(asyncio.AbstractEventLoop, self)
        self._random = random
        self._now = START_SECONDS
        self._ready: deque[_Callback] = deque()
        self._timers: list[tuple[float, int, _Callback]] = []
        self._serials = count()
        self._processes = [self.world]

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        """Runs until `main` ends or `failure` is set, and then kills every process."""
        hooks = sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, self._close_generator)
        asyncio._set_running_loop(self._as_loop)
        try:
            task = self.spawn(self.world, main)
            self._run_while(lambda: not task.done() and not self.failure)
            if task.done():
                self.failure = self.failure or task.exception()
            for process in self._processes:
                self.kill(process)
            self._run_while(lambda: any(process.tasks for process in self._processes))
        finally:
            asyncio._set_running_loop(None)
            sys.set_asyncgen_hooks(*hooks)

    def new_process(self, name: str) -> Process:
        self._processes.append(process := Process(name))
        return process

    def spawn(self, process: Process, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        return self.create_task(work, context=process.context.copy())

    def later(self, seconds: float, function: Callable[..., object], *arguments: Any) -> Any:
        """A timer outside every server."""
        return self.call_at(self._now + seconds, function, *arguments, context=self.world.context)

    def resume(self, process: Process) -> None:
        process.is_paused = False
        self._ready.extend(process.parked)
        process.parked.clear()

    def kill(self, process: Process) -> None:
        """Its tasks unwind, but nothing that they try from now on reaches the network."""
        process.is_alive = False
        self.resume(process)
        for task in list(process.tasks.values()):
            task.cancel()
        if process.tasks:
            self.later(0.001, self.kill, process)

    def fail(self, error: BaseException) -> None:
        if self.world.is_alive:
            self.failure = self.failure or error

    def elapsed(self) -> float:
        return self._now - START_SECONDS

    def time(self) -> float:
        return self._now

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:
        handle = _Callback(callback, args, copy_context() if context is None else context)
        self._ready.append(handle)
        return handle

    def call_later(
        self, delay: float, callback: Any, *args: Any, context: Context | None = None
    ) -> Any:
        return self.call_at(self._now + delay, callback, *args, context=context)

    def call_at(
        self, when: float, callback: Any, *args: Any, context: Context | None = None
    ) -> Any:
        handle = _Callback(callback, args, copy_context() if context is None else context)
        heappush(self._timers, (when, next(self._serials), handle))
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self._as_loop)

    def create_task(
        self, coro: Any, *, name: str | None = None, context: Context | None = None
    ) -> asyncio.Task[Any]:
        context = copy_context() if context is None else context
        task, tasks = _Task.__new__(_Task), context[OWNER].tasks
        task.serial = serial = next(self._serials)
        _Task.__init__(task, coro, loop=self._as_loop, name=name, context=context)
        tasks[serial] = task
        task.add_done_callback(lambda _: tasks.pop(serial), context=self.world.context)
        return task

    def run_in_executor(self, executor: Any, func: Any, *args: Any) -> asyncio.Future[Any]:
        future = self.create_future()

        def work() -> None:
            if not future.cancelled():
                try:
                    future.set_result(func(*args))
                except Exception as error:
                    future.set_exception(error)

        self.call_later(self._random.random() * LONGEST_THREAD_SECONDS, work)
        return future

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        error = context.get("exception")
        if isinstance(error, Exception) and not isinstance(error, RankshardError):
            self.fail(error)

    def get_debug(self) -> bool:
        return False

    def is_closed(self) -> bool:
        return False

    def is_running(self) -> bool:
        return True

    def _close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        if self.world.is_alive:
            self.create_task(generator.aclose())

    def _run_while(self, goes_on: Callable[[], bool]) -> None:
        ready, timers = self._ready, self._timers
        while goes_on():
            if not ready:
                when, _, due = heappop(timers)
                if not due.function:
                    continue
                self._now = max(self._now, when)
                ready.append(due)
            for _ in range(MOST_STEPS_AT_ONCE):
                if not ready:
                    break
                callback = ready.popleft()
                if not callback.function:
                    continue
                if (owner := callback.context[OWNER]).is_paused:
                    owner.parked.append(callback)
                    continue
                self._now += STEP_SECONDS
                try:
                    callback.context.run(callback.function, *callback.arguments)
                except Exception as error:
                    self.fail(error)
            else:
                self.fail(Broken("recovery", f"{owner.name} is in a busy loop"))
