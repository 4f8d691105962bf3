"""The harness's foothold in a server: its orders, its journal, and the wrapping of functions."""

import functools
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from time import time as true_time
from typing import Any

from msgspec import json
from msgspec.structs import replace

from chaos.history import JournalRecord, Reached
from chaos.launcher.orders import Orders, Point


class Probe:
    def __init__(self, journal: Path, orders: Orders) -> None:
        self.orders = orders
        self._journal = journal.open("ab", buffering=0)

    @staticmethod
    def now() -> float:
        """Unaffected by skew."""
        return true_time()

    def record(self, record: JournalRecord) -> None:
        self._journal.write(json.encode(record) + b"\n")

    def reach(self, point: Point) -> None:
        if (orders := self.orders).point == point:
            self.orders = replace(orders, point=None)
            self.record(Reached(self.now(), point))
            os.kill(os.getpid(), orders.signal)


def around(owner: object, name: str) -> Callable[[Callable[..., Awaitable[Any]]], None]:
    """Replaces a coroutine function by the decorated one, which is given the real one first."""

    def install(wrapper: Callable[..., Awaitable[Any]]) -> None:
        real = getattr(owner, name)

        @functools.wraps(real)
        async def wrapped(*arguments: Any, **options: Any) -> Any:
            return await wrapper(real, *arguments, **options)

        setattr(owner, name, wrapped)

    return install
