"""The wires between all parts: they lose, repeat, delay and so reorder messages."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from random import Random
from typing import Any

from google.protobuf.message import Message

from chaos.simulator.trace import Trace
from chaos.simulator.world.loop import Process, VirtualLoop
from rankshard.errors import RankshardError, Unavailable, error_class
from rankshard.runtime.rpc.network import Reply

QUICK_SECONDS = 0.004
LONGEST_DELAY_SECONDS = 2.5

# Takes a request and the seconds left. Returns a coroutine, or a generator if the method streams.
Serve = Callable[[Any, float | None], Any]
# Takes a reply or an error.
Respond = Callable[[object], None]
# Springs on a message, given its two ends. Returns how long to hold the message up.
Trap = Callable[[str, str], float]


@dataclass(frozen=True)
class Weather:
    """The share of messages that meets each fate."""

    loss: float = 0.0
    delay: float = 0.0
    duplication: float = 0.0


class Wires:
    def __init__(self, loop: VirtualLoop, random: Random, trace: Trace) -> None:
        self.loop = loop
        self.weather = Weather()
        # From and to. "*" is everybody.
        self.cuts: list[tuple[str, str]] = []
        # By the label of the message. Each springs once.
        self.traps: dict[str, Trap] = {}
        self.listeners: dict[str, tuple[Process, Serve]] = {}
        self._random = random
        self._trace = trace

    def transit(self, source: str, target: str, label: str) -> float | None:
        """How long a message takes, or None if it is lost."""
        self._trace.note(source, ">", target, label)
        held = self.traps.pop(label)(source, target) if label in self.traps else 0.0
        for start, end in self.cuts:
            if start in (source, "*") and end in (target, "*"):
                return None
        draw, weather = self._random.random(), self.weather
        if draw < weather.loss:
            self._trace.count("message lost")
            return None
        if draw < weather.loss + weather.delay:
            self._trace.count("message delayed")
            return held + LONGEST_DELAY_SECONDS * self._random.random() ** 2
        return held + QUICK_SECONDS * draw

    def patience(self, seconds: float) -> float:
        """A broken connection is mostly noticed early, and sometimes only at the deadline."""
        return seconds if self._random.random() < 0.03 else min(seconds, self._random.random() / 3)

    async def exchange(
        self,
        source: Process,
        target: str,
        label: str,
        deliver: Callable[[Respond], None],
        seconds: float,
        silence: type[Unavailable] = Unavailable,
    ) -> Any:
        """One call. A request may still arrive after its caller has given up."""
        check_alive(source)
        loop, future = self.loop, self.loop.create_future()

        def finish(outcome: object) -> None:
            if future.done():
                return
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)

        def give_up() -> None:
            finish(silence(f"{target} did not answer"))

        def respond(outcome: object) -> None:
            if (back := self.transit(target, source.name, f"{label} reply")) is None:
                loop.later(self.patience(seconds), give_up)
            else:
                loop.later(back, finish, outcome)

        there = self.transit(source.name, target, label)
        if there is None or (there > QUICK_SECONDS and self._random.random() < 0.3):
            seconds = self.patience(seconds)
        if there is not None:
            loop.later(there, deliver, respond)
            if self._random.random() < self.weather.duplication:
                self._trace.count("message repeated")
                loop.later(LONGEST_DELAY_SECONDS * self._random.random() ** 4, deliver, respond)
        deadline = loop.later(seconds, give_up)
        try:
            return await future
        finally:
            deadline.cancel()

    def failure_of(self, task: asyncio.Task[Any], address: str) -> RankshardError | None:
        """A handler's error as its caller sees it. Any but the product's own ends the run."""
        error = None if task.cancelled() else task.exception()
        if isinstance(error, RankshardError):
            return error_class(error.reason, error.code)(str(error), **error.metadata)
        if error:
            self.loop.fail(error)
        return Unavailable(f"{address} hung up") if error or task.cancelled() else None


class SimulatedNetwork:
    """One process's `Network`."""

    def __init__(self, wires: Wires, process: Process) -> None:
        self._wires = wires
        self._process = process

    async def call(
        self, address: str, request: Message, reply: type[Reply], seconds: float
    ) -> Reply:
        wires, kind, data = self._wires, type(request), request.SerializeToString()
        handlers: list[tuple[Process, asyncio.Task[Any]]] = []

        def deliver(respond: Respond) -> None:
            if address not in wires.listeners:
                respond(Unavailable(f"{address} refused the connection"))
                return
            server, serve = wires.listeners[address]

            async def handle() -> Any:
                return (await serve(kind.FromString(data), seconds)).SerializeToString()

            task = wires.loop.spawn(server, handle())
            task.add_done_callback(
                lambda _: respond(wires.failure_of(task, address) or task.result())
            )
            handlers.append((server, task))

        label = kind.__name__.removesuffix("Request")
        try:
            return reply.FromString(
                await wires.exchange(self._process, address, label, deliver, seconds)
            )
        finally:
            for server, task in handlers:
                self._hang_up(server, task)

    async def stream(
        self, address: str, request: Message, reply: type[Reply], _: float = 0
    ) -> AsyncGenerator[Reply]:
        check_alive(self._process)
        wires, own = self._wires, self._process.name
        label = type(request).__name__.removesuffix("Request")
        # Bytes, and last an error or None.
        arrivals: asyncio.Queue[bytes | RankshardError | None] = asyncio.Queue()

        async def cross(source: str, target: str, label: str) -> None:
            seconds = wires.transit(source, target, label)
            await asyncio.sleep(wires.patience(1.0) if seconds is None else seconds)
            if seconds is None or address not in wires.listeners:
                raise Unavailable(f"the stream from {address} broke")

        async def pump(serve: Serve) -> None:
            async with aclosing(serve(request, None)) as replies:
                async for each in replies:
                    arrivals.put_nowait(each.SerializeToString())

        await cross(own, address, label)
        server, serve = wires.listeners[address]
        task = wires.loop.spawn(server, pump(serve))
        task.add_done_callback(lambda _: arrivals.put_nowait(wires.failure_of(task, address)))
        try:
            while (arrival := await arrivals.get()) is not None:
                await cross(address, own, f"{label} reply")
                if isinstance(arrival, RankshardError):
                    raise arrival
                yield reply.FromString(arrival)
        finally:
            self._hang_up(server, task)

    def _hang_up(self, server: Process, handler: asyncio.Task[Any]) -> None:
        """As in gRPC, a handler is cancelled once its server hears that the caller has gone."""
        if not handler.done():
            seconds = self._wires.transit(self._process.name, server.name, "hang-up")
            if seconds is not None:
                self._wires.loop.call_later(seconds, handler.cancel, context=server.context)


def check_alive(process: Process) -> None:
    if not process.is_alive:
        raise asyncio.CancelledError
