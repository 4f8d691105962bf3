"""One run: start a cluster, use it under faults, heal it, and require that it recovers."""

import asyncio
import gc
import logging
import re
import traceback
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from random import Random
from unittest.mock import patch

from chaos.bugs import planted
from chaos.checker.findings import Broken
from chaos.simulator.faults import Faults
from chaos.simulator.recovery import require_recovery
from chaos.simulator.stories import World, dense_tie_story, outage_story, reset_story
from chaos.simulator.trace import Trace
from chaos.simulator.users import Users
from chaos.simulator.workload import Workload
from chaos.simulator.world.loop import OWNER, VirtualLoop
from chaos.simulator.world.network import Wires
from chaos.simulator.world.servers import Servers, names
from chaos.simulator.world.shape import Shape, draw_shape
from chaos.witness import servers as witness
from rankshard.errors import RankshardError

FAULT_SECONDS = 4.0
# Until the first board is about to be published.
WARM_UP_SECONDS = 0.8
# In this share of runs there is no fault, and so no call may fail.
CALM_SHARE = 0.04
# This share of the runs with small pieces is of one huge tie.
DENSE_TIE_SHARE = 0.05
SMALL_PIECE_MEMBERS = 16
RESET_SHARE = 0.03
OUTAGE_SHARE = 0.01
_BUILD_DONE = re.compile(r"done in .* s: (\w+)")


@dataclass(frozen=True)
class Verdict:
    seed: int
    trace: Trace
    # Both are empty if the run passed.
    check: str = ""
    detail: str = ""


def simulate(seed: int, plant: str = "", seconds: float = FAULT_SECONDS) -> Verdict:
    """The same arguments give the same run, in any process."""
    with planted(plant):
        return play(seed, partial(_random_story, seconds))


def summarize(plant: str, seconds: float, seed: int) -> tuple[str, Counter[str]]:
    verdict = simulate(seed, plant, seconds)
    if seed % 50 == 49:
        # Runs turn the collector off, so it never gets to the oldest objects by itself.
        gc.collect()
    return verdict.detail, verdict.trace.counts


def play(
    seed: int, story: Callable[[World], Awaitable[None]], shape: Shape | None = None
) -> Verdict:
    """Runs a story on a cluster that has just started."""
    random = Random(seed)
    shape, loop = shape or draw_shape(random), VirtualLoop(random)
    trace = Trace(loop.elapsed)
    trace.note(shape)
    wires = Wires(loop, random, trace)
    users = Users(random, names("gateway", shape.gateways), wires, trace)
    servers = Servers(shape, wires, users.committed, users.published)

    async def main() -> None:
        await servers.install()
        await story(World(random, wires, servers, users, shape))

    with ExitStack() as stack:
        stack.enter_context(patch("secrets.randbits", random.getrandbits))
        stack.enter_context(patch("secrets.token_bytes", random.randbytes))
        stack.enter_context(_no_collection())
        stack.enter_context(_logs_to(_Listener(loop, trace)))
        for constant, value in shape.constants.items():
            stack.enter_context(patch(constant, value))
        for each in witness.watching_shards(users.record, users.now):
            stack.enter_context(each)
        for database in servers.databases:
            stack.push(database.connections)
        loop.run(main())
    if isinstance(loop.failure, Broken):
        return Verdict(seed, trace, loop.failure.check, f"{loop.failure.check}: {loop.failure}")
    if loop.failure:
        return Verdict(seed, trace, "error", "".join(traceback.format_exception(loop.failure)))
    return Verdict(seed, trace)


async def _random_story(seconds: float, world: World) -> None:
    random, loop = world.random, world.wires.loop
    is_small = world.shape.coordinator.piece_members <= SMALL_PIECE_MEMBERS
    if is_small and random.random() < DENSE_TIE_SHARE:
        await dense_tie_story(random.choice([0, seconds, seconds]), world)
        return
    if (draw := random.random()) < RESET_SHARE:
        await reset_story(random.choice([0, seconds, seconds]), world)
        return
    if draw < RESET_SHARE + OUTAGE_SHARE:
        await outage_story(world)
        return
    is_calm = random.random() < CALM_SHARE
    workload = Workload(random, world.users, seconds, is_calm)
    await workload.create_seasons()
    await asyncio.sleep(WARM_UP_SECONDS)

    async def use() -> None:
        try:
            await workload.run()
        except Exception as error:
            loop.fail(error)

    loop.spawn(loop.world, use())
    faults = Faults(random, world.servers, world.wires, world.users.trace)
    await (asyncio.sleep(seconds) if is_calm else faults.inject(seconds))
    await require_recovery(world.users, workload)


class _Listener(logging.Handler):
    """Puts the servers' logs in the trace. A logged traceback is a crash that they survived."""

    def __init__(self, loop: VirtualLoop, trace: Trace) -> None:
        super().__init__()
        self._loop = loop
        self._trace = trace

    def emit(self, record: logging.LogRecord) -> None:
        process, message = OWNER.get(None), record.getMessage()
        if not process or not process.is_alive:
            return
        self._trace.note(process.name, "logs:", message)
        if build := _BUILD_DONE.search(message):
            self._trace.counts[build[1]] += 1
        elif message.startswith("leading in term"):
            self._trace.counts["term"] += 1
        error = record.exc_info[1] if record.exc_info else None
        if error and not isinstance(error, RankshardError):
            self._loop.fail(error)


@contextmanager
def _logs_to(handler: logging.Handler) -> Iterator[None]:
    root = logging.getLogger()
    level = root.level
    root.setLevel(logging.INFO)
    try:
        with patch.object(root, "handlers", [handler]):
            yield
    finally:
        root.setLevel(level)


@contextmanager
def _no_collection() -> Iterator[None]:
    """The collector runs finalizers at moments that depend on what the process did before."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
        gc.collect(1)
