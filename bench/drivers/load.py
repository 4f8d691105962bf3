"""Offers load, and measures what it costs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import psutil

Item = TypeVar("Item")
Figures = dict[str, float]
Call = Callable[[], Awaitable[object]]


class Meter:
    """Time and CPU seconds of some processes and their children, from its creation on."""

    def __init__(self, pids: Mapping[str, int]) -> None:
        self._processes = {name: psutil.Process(pid) for name, pid in pids.items()}
        self._cpu_before = self._cpu()
        self._stolen_before = _stolen_seconds()
        self._started = time.perf_counter()

    def figures(self, operations: int) -> Figures:
        seconds = time.perf_counter() - self._started
        used = {name: now - self._cpu_before[name] for name, now in self._cpu().items()}
        return {
            "per_second": operations / seconds,
            "per_cpu_second": operations / max(sum(used.values()), 0.01),
            "seconds": seconds,
            "cpu_seconds": sum(used.values()),
            "stolen_seconds": _stolen_seconds() - self._stolen_before,
            "memory_bytes": self.memory(),
            **{f"cpu_seconds_{name}": spent for name, spent in used.items()},
        }

    def memory(self, kind: str = "") -> int:
        chosen = [each for name, each in self._processes.items() if name.startswith(kind)]
        return sum(process.memory_info().rss for process in chosen)

    def _cpu(self) -> Figures:
        return {
            name: sum(sum(member.cpu_times()[:4]) for member in (process, *process.children()))
            for name, process in self._processes.items()
        }


def _stolen_seconds() -> float:
    """CPU time that a virtual machine's host has given to others. Only Linux tells."""
    return float(getattr(psutil.cpu_times(), "steal", 0))


def percentiles(seconds: Sequence[float], prefix: str = "") -> Figures:
    return {f"{prefix}p{n}_ms": 1000 * float(np.percentile(seconds, n)) for n in (50, 95, 99)}


def median_round(rounds: list[Figures]) -> Figures:
    return sorted(rounds, key=lambda each: each["per_second"])[len(rounds) // 2]


async def flat_out(call: Call, callers: int, seconds: float) -> int:
    """Each caller calls again as soon as it has an answer. Returns the number of calls."""
    deadline = time.perf_counter() + seconds

    async def keep_calling() -> int:
        count = 0
        while not count or time.perf_counter() < deadline:
            await call()
            count += 1
        return count

    return sum(await asyncio.gather(*(keep_calling() for _ in range(callers))))


async def in_parallel(
    call: Callable[[Item], Awaitable[object]], items: Iterable[Item], callers: int = 64
) -> None:
    waiting = iter(items)

    async def keep_calling() -> None:
        for item in waiting:
            await call(item)

    await asyncio.gather(*(keep_calling() for _ in range(callers)))


async def at_rate(
    call: Call, per_second: float, seconds: float, until: asyncio.Future[None] | None = None
) -> list[float]:
    """Each call's latency from when it was due, so that a stall counts for all that it delays."""
    started, latencies = time.perf_counter(), []

    async def timed(due: float) -> None:
        await call()
        latencies.append(max(0.0, time.perf_counter() - due))

    async with asyncio.TaskGroup() as calls:
        for number in range(max(1, round(per_second * seconds))):
            due = started + number / per_second
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            calls.create_task(timed(due))
            if until and until.done():
                break
    return latencies
