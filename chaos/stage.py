"""What a scenario works with: the cluster, its traffic, and the means to inject and to expect."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random
from typing import Any

from chaos.checker.checker import Checker
from chaos.checker.findings import Broken, require
from chaos.checker.history import Answer, Attempt, Fault, Question, Read, Record
from chaos.checker.series.checker import SeriesChecker
from chaos.recorder import Recorder
from chaos.rig.cluster import Cluster
from chaos.rig.node import Node
from chaos.traffic.crowd import Crowd
from chaos.traffic.gateway import Gateway
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from chaos.waiting import DEADLINE_SECONDS, call, is_healthy, until
from rankshard.failpoints import Failpoint
from rankshard.v1 import operations_pb2, seasons_pb2


@dataclass
class Calls:
    """Those that ended while a scenario was watching."""

    reads: list[Read] = field(default_factory=list)
    writes: list[Attempt] = field(default_factory=list)

    @property
    def failed_writes(self) -> list[Attempt]:
        return [write for write in self.writes if write.error]

    @property
    def stale_reads(self) -> list[Read]:
        return [read for read in self.reads if read.answer and read.answer.is_stale]

    def expect_no_read_failed(self) -> None:
        """Of reads of the newest version, whoever they ask about."""
        for read in self.reads:
            may_fail = read.question.after or read.question.version
            if read.error and not may_fail and not read.error.startswith("PLAYER_NOT_FOUND"):
                raise Broken("promise", f"a read from {read.gateway} failed: {read.error}")


class Stage:
    def __init__(
        self,
        cluster: Cluster,
        gateways: list[Gateway],
        season_id: str,
        judge: Checker | SeriesChecker,
        seed: int,
        recorder: Recorder,
    ) -> None:
        """In a series, the season is the all-time one, and all writes go to the series."""
        self.cluster = cluster
        self.gateways = gateways
        self.season_id = season_id
        self._judge = judge
        self.checker = checker = judge if isinstance(judge, Checker) else judge.season(season_id)
        self.random = Random(f"{seed} faults")
        any_gateway = partial(Random(f"{seed} routes").choice, gateways)
        forms = Random(f"{seed} forms")
        self.writer = Writer(season_id, checker.rules, forms, self._note, time.time, any_gateway)
        self.reader = Reader(season_id, self._note, time.time)
        schedule = None if isinstance(judge, Checker) else judge.schedule
        if schedule:
            self.writer = replace(self.writer, season_id=schedule.series_id, is_to_series=True)
        self.crowd = Crowd(checker.rules, gateways, self.writer, self.reader, seed, schedule)
        self.slowest_recovery_seconds = 0.0
        self.has_undone = False
        self._recorder = recorder
        self._watchers: list[Calls] = []

    @property
    def series(self) -> SeriesChecker:
        if not isinstance(self._judge, SeriesChecker):
            raise TypeError("the scenario names no periods")
        return self._judge

    @asynccontextmanager
    async def fault(self, name: str) -> AsyncIterator[Calls]:
        """Inject within the block. At its end all is healed, and the cluster must recover."""
        began_at = time.time()
        with self.watching() as calls:
            try:
                yield calls
                await until(lambda: calls.reads, "a read during the fault", "traffic")
            finally:
                self._recorder.record(Fault(time.time(), began_at, name))
        await self.cluster.heal()
        healed_at = time.monotonic()
        await self.recover()
        seconds = time.monotonic() - healed_at
        self.slowest_recovery_seconds = max(self.slowest_recovery_seconds, seconds)

    @asynccontextmanager
    async def undoing(self, *, loses_writes: bool) -> AsyncIterator[None]:
        """Around a fault that takes commits away. The checker cannot judge the reads in it."""
        self.has_undone = True
        async with self._recorder.undoing(loses_writes=loses_writes) as undone:
            yield
            request = operations_pb2.GetLayoutRequest(season_id=self.season_id)
            shown = [await call([each], request) for each in self.gateways]
            undone.first_version = min(each.leaderboard_version for each in shown)

    @contextmanager
    def watching(self) -> Iterator[Calls]:
        self._watchers.append(calls := Calls())
        try:
            yield calls
        finally:
            self._watchers.pop()

    async def recover(self) -> None:
        """Until a new write shows at each gateway, and the status is healthy."""
        began_at = time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(DEADLINE_SECONDS):
                await self.writer.apply([self.crowd.event(self.random)])
        if time.monotonic() - began_at >= DEADLINE_SECONDS:
            raise Broken("recovery", f"no write was answered in {DEADLINE_SECONDS:g} s")
        writes, token = self.writer.latest

        async def is_well() -> bool:
            for gateway in self.gateways:
                read = await self.reader.ask(gateway, Question("top", size=10, after=writes), token)
                require(read.answer and not read.answer.is_stale, "recovery", read.error or "stale")
            return await is_healthy(self.cluster, self.gateways)

        await until(is_well, "recovery", seconds=began_at + DEADLINE_SECONDS - time.monotonic())

    async def hold(self, low_seconds: float = 1.0, high_seconds: float = 2.0) -> None:
        """Lets a fault last for a while."""
        await asyncio.sleep(self.random.uniform(low_seconds, high_seconds))

    async def reach(self, point: str, *nodes: Node, pause: bool = False) -> Node:
        """Returns the first of the servers to reach the point, where it has died or paused."""
        before = {node: node.points_reached for node in nodes}
        for node in nodes:
            node.may_be_down = not pause
            node.order(point=Failpoint(point), signal=signal.SIGSTOP if pause else signal.SIGKILL)

        def first() -> Node | None:
            return next((node for node in nodes if node.points_reached > before[node]), None)

        reached: Node = await until(first, f"a server to reach {point}", "fault")
        for node in nodes:
            node.order()
        return reached

    async def cut(
        self, senders: Iterable[str], receivers: Iterable[str], both: bool = True
    ) -> None:
        """Returns once the cut has held something up. Names are servers', "etcd" and "ledger"."""
        links = self.cluster.network.cut(senders, receivers, both=both)
        await until(lambda: any(link.hindered for link in links), "the cut to be felt", "fault")

    async def delay(self, seconds: float) -> None:
        """Each link gets a delay of its own, up to this."""
        links = self.cluster.network.directions.values()
        for link in links:
            link.delay_seconds, link.hindered = self.random.uniform(0, seconds), 0
        await until(lambda: any(link.hindered for link in links), "the delay to be felt", "fault")

    async def leader(self, other_than: Node | None = None) -> Node:
        async def find() -> Node | None:
            gateway = self.random.choice(self.gateways)
            request = operations_pb2.GetStatusRequest()
            name = (await gateway.call(request, 0.5)).leader
            others = (node for node in self.cluster.coordinators if node is not other_than)
            return next((node for node in others if node.name == name), None)

        leader: Node = await until(find, "a leader")
        return leader

    async def answer(self, question: Question) -> Answer:
        async def ask() -> Answer | None:
            read = await self.reader.ask(self.random.choice(self.gateways), question)
            require(read.answer, "recovery", read.error)
            return read.answer

        answer: Answer = await until(ask, f"an answer to {question.kind}")
        return answer

    async def new_version(self) -> None:
        """Until readers see a version that is as of now."""
        now = time.time()

        async def is_newer() -> bool:
            return (await self.answer(Question("top", size=1))).as_of > now

        await until(is_newer, "a new version")

    async def layout(self) -> operations_pb2.GetLayoutResponse:
        request = operations_pb2.GetLayoutRequest(season_id=self.season_id)
        layout: operations_pb2.GetLayoutResponse = await self.call(request)
        return layout

    async def call(self, request: Any) -> Any:
        """Any call, repeated until it succeeds."""
        return await call(self.gateways, request)

    async def final(self) -> None:
        """Until the season is FINAL, and every gateway has exported it."""

        async def is_final() -> bool:
            request = seasons_pb2.GetSeasonRequest(season_id=self.season_id)
            season = (await self.call(request)).season
            require(season.revision, "recovery", season.problem)
            for gateway in self.gateways:
                read = await self.reader.ask(gateway, Question("export"))
                require(read.answer and read.answer.revision, "recovery", read.error)
                require(self.checker.shows_present_tiers(read), "recovery", "it has old tiers")
            return True

        await until(is_final, "FINAL")

    def _note(self, record: Record) -> None:
        self._recorder.record(record)
        for calls in self._watchers:
            if isinstance(record, Read):
                calls.reads.append(record)
            elif isinstance(record, Attempt):
                calls.writes.append(record)
