"""An event loop that can skip the time in which it would have nothing to do."""

import asyncio
import selectors
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")


class _Selector(selectors.DefaultSelector):
    hurries = 0
    skipped_seconds = 0.0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if not (self.hurries and timeout):
            return super().select(timeout)
        if not (ready := super().select(0)):
            self.skipped_seconds += timeout
        return ready


class SkippingLoop(asyncio.SelectorEventLoop):
    """It gives no work to threads, so when it waits, it waits only for a timer or a caller."""

    def __init__(self) -> None:
        self._skipping = _Selector()
        super().__init__(self._skipping)

    def time(self) -> float:
        return super().time() + self._skipping.skipped_seconds

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        self._skipping.hurries += 1
        try:
            yield
        finally:
            self._skipping.hurries -= 1

    def run_in_executor(
        self, executor: Any, func: Callable[[*Arguments], Result], *args: *Arguments
    ) -> asyncio.Future[Result]:
        return asyncio.wrap_future(done_at_once(lambda: func(*args)), loop=self)


def done_at_once(work: Callable[[], Result]) -> Future[Result]:
    future = Future[Result]()
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
    return future
