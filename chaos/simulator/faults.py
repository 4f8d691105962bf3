"""Chooses a run's faults: some strike at a random time, and some at a step of the protocol."""

import asyncio
from collections.abc import Callable
from random import Random

from chaos.simulator.trace import Trace
from chaos.simulator.world.control import CONTROL
from chaos.simulator.world.network import Weather, Wires
from chaos.simulator.world.servers import Servers
from chaos.simulator.world.shape import LEASE_SECONDS

# The messages at which a fault is most likely to do harm.
STEPS = (
    *("publish", "publish", "publish reply", "Prepare", "Prepare reply", "Fill", "Fill reply"),
    *("commit events", "commit events reply", "commit seasons", "commit seasons reply"),
    *("scan", "Audit", "Read", "Assign", "term", "withdraw", "changes reply"),
)


class Faults:
    def __init__(self, random: Random, servers: Servers, wires: Wires, trace: Trace) -> None:
        self._random = random
        self._servers = servers
        self._wires = wires
        self._trace = trace
        self._repairs: list[Callable[[], None]] = []

    async def inject(self, seconds: float) -> None:
        """Returns with everything healed."""
        random, loop = self._random, self._wires.loop
        self._wires.weather = Weather(*(random.choice([0, 0, 0.01, 0.04]) for _ in range(3)))
        kinds: list[Callable[[], object]] = [
            self._lay_trap,
            self._lay_trap,
            self._lay_trap,
            lambda: self._crash(self._victim()),
            lambda: self._pause(self._victim()),
            self._partition,
            self._stop_store,
            self._drain,
            random.choice([self._lose_control_data, self._lose_all_shards]),
        ]
        # A few kinds at a time reach deeper than all at once, under which little gets done.
        kinds = random.sample(kinds, random.randint(1, 5))
        between_seconds = random.choice([0.4, 1.0, 2.0])
        end = loop.time() + seconds
        while (pause := random.expovariate(1 / between_seconds)) < end - loop.time():
            await asyncio.sleep(pause)
            random.choice(kinds)()
        await asyncio.sleep(end - loop.time())
        self._trace.note("healing")
        self._wires.weather = Weather()
        self._wires.traps.clear()
        while self._repairs:
            self._repairs.pop()()

    def _victim(self) -> str:
        return self._random.choice([*self._servers.names, self._servers.leader()])

    def _for_a_while(self, repair: Callable[[], None]) -> float:
        """As often within a leader's lease as past it."""

        def repair_once() -> None:
            if repair in self._repairs:
                self._repairs.remove(repair)
                repair()

        seconds = LEASE_SECONDS * self._random.uniform(*self._random.choice([(0, 1), (1, 3)]))
        self._repairs.append(repair)
        self._wires.loop.later(seconds, repair_once)
        return seconds

    def _crash(self, name: str) -> None:
        self._trace.count("crash", name)
        self._servers.kill(name)
        self._for_a_while(lambda: self._servers.start(name))

    def _pause(self, name: str) -> float:
        if not (process := self._servers.running.get(name)):
            return 0.0
        self._trace.count("pause", name)
        process.is_paused = True
        return self._for_a_while(lambda: self._wires.loop.resume(process))

    def _cut(self, source: str, target: str, *, both_ways: bool) -> None:
        cuts = [(source, target), (target, source)][: 1 + both_ways]
        self._trace.count("partition", *cuts)
        self._wires.cuts += cuts

        def mend() -> None:
            for cut in cuts:
                self._wires.cuts.remove(cut)

        self._for_a_while(mend)

    def _partition(self) -> None:
        servers = self._servers
        ends = [self._victim(), self._random.choice(["*", *self._stores(), *servers.shards])]
        self._random.shuffle(ends)
        self._cut(*ends, both_ways=self._random.random() < 0.5)

    def _stores(self) -> list[str]:
        return [CONTROL, *(database.name for database in self._servers.databases)]

    def _stop_store(self) -> None:
        self._cut("*", self._random.choice(self._stores()), both_ways=True)

    def _drain(self) -> None:
        shard = self._random.choice(self._servers.shards)
        self._trace.count("drain", shard)
        self._servers.drain(shard)

    def _lose_control_data(self) -> None:
        self._trace.count("control store wiped")
        self._servers.control.wipe()

    def _lose_all_shards(self) -> None:
        for shard in self._servers.shards:
            self._crash(shard)

    def _lay_trap(self) -> None:
        step = self._random.choice(STEPS)

        def spring(source: str, target: str) -> float:
            self._trace.count("trap", step)
            name = self._random.choice([end for end in (source, target) if end in names])
            kind = self._random.choice(["crash", "pause", "pause", "cut", "hold"])
            if kind == "crash":
                self._crash(name)
            elif kind == "cut":
                self._cut(target, source, both_ways=False)
            elif kind == "hold":
                return self._random.uniform(0, 3 * LEASE_SECONDS)
            elif (seconds := self._pause(name)) and name == source:
                # It stopped just before the message left.
                return seconds
            return 0.0

        names = self._servers.names
        self._wires.traps[step] = spring
