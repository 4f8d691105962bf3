"""One run of one scenario, on a season of its own, from the first write to the verdict."""

import asyncio
import os
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from chaos.bugs import BUGS
from chaos.checker.checker import Checker
from chaos.checker.findings import Broken, require
from chaos.checker.history import Violation
from chaos.checker.rules import Rules
from chaos.checker.series.checker import SeriesChecker
from chaos.checker.series.schedule import ALL_TIME, SECOND, Schedule
from chaos.recorder import Recorder
from chaos.rig.cluster import Cluster
from chaos.rig.memory import Memory, Sample, Usage
from chaos.scenario import Scenario
from chaos.stage import Stage
from chaos.timeline import Timeline
from chaos.traffic.gateway import Gateway, creation, describe, series_creation
from chaos.waiting import DEADLINE_SECONDS, call, until
from rankshard.errors import RankshardError
from rankshard.v1 import seasons_pb2 as pb
from rankshard.v1.series_pb2 import DeleteSeriesRequest

CHECK_SECONDS = 0.2
# How long before a reset a busy gateway may take it for done.
EARLY_SECONDS = 1.0
SAMPLE_SECONDS = 1.0
# For one round of a script, which may otherwise wait for a write for ever.
ROUND_SECONDS = 6 * DEADLINE_SECONDS


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    seed: int
    seconds: float
    folder: Path
    bug: str = ""


@dataclass(frozen=True)
class Report:
    plan: Plan
    rules: Rules
    seconds: float
    violations: list[Violation]
    counts: Counter[str]
    recovery_seconds: float
    staleness_seconds: float
    memory: list[Usage]

    @property
    def has_caught_its_bug(self) -> bool:
        return any(each.check in BUGS[self.plan.bug].caught_by for each in self.violations)


class _Violated(Exception):
    """Ends a run at its first violation."""


class Run:
    def __init__(
        self,
        plan: Plan,
        cluster: Cluster,
        gateways: list[Gateway],
        season_id: str,
        checker: Checker | SeriesChecker,
    ) -> None:
        self._plan = plan
        self._cluster = cluster
        self._began_at = time.time()
        self._checker = checker
        self._timeline = Timeline(self._began_at, plan.seconds)
        self._memory = Memory()
        history = plan.folder / "history.jsonl.gz"
        self._recorder = Recorder(cluster, self._checker, self._timeline, history)
        self._stage = Stage(cluster, gateways, season_id, self._checker, plan.seed, self._recorder)

    @classmethod
    async def on_new_season(cls, plan: Plan, cluster: Cluster, gateways: list[Gateway]) -> "Run":
        plan.folder.mkdir(parents=True, exist_ok=True)
        name, rules = f"{plan.scenario.name}.{secrets.token_hex(4)}", plan.scenario.rules(plan.seed)
        if plan.scenario.periods:
            schedule = Schedule(name, plan.scenario.periods, int(time.time() * SECOND))
            await call(gateways, series_creation(schedule, rules))
            return cls(
                plan,
                cluster,
                gateways,
                f"{name}.{ALL_TIME}",
                SeriesChecker(schedule, rules, EARLY_SECONDS),
            )
        await call(gateways, creation(name, rules))
        uid = await until(lambda: cluster.tap.season_uid(name), "the ledger")
        return cls(plan, cluster, gateways, name, Checker(rules, uid))

    async def play(self) -> Report:
        plan, checker = self._plan, self._checker
        log_sizes = {name: log.stat().st_size for name, log in self._cluster.logs.items()}
        try:
            async with asyncio.TaskGroup() as group:
                watchers = group.create_task(self._watch()), group.create_task(self._weigh())
                await self._perform(group)
                await self._conclude()
                for watcher in watchers:
                    watcher.cancel()
        except* Broken as errors:
            with checker.noting(time.time()):
                raise errors.exceptions[0] from None
        except* _Violated:
            pass
        finally:
            self._recorder.close()
            self._keep_logs(log_sizes)
        seconds = time.time() - self._began_at
        verdict = "FAILED" if checker.violations else "passed"
        title = f"{plan.scenario.name}, seed {plan.seed}: {verdict}"
        self._timeline.draw(plan.folder / "timeline.png", title, checker.violations)
        return Report(
            plan,
            checker.rules,
            seconds,
            checker.violations,
            checker.counts,
            self._stage.slowest_recovery_seconds,
            self._timeline.worst("staleness"),
            self._memory.usages(),
        )

    async def delete_season(self) -> None:
        name, is_series = self._stage.writer.season_id, self._stage.writer.is_to_series
        await self._stage.call(
            DeleteSeriesRequest(series_id=name)
            if is_series
            else pb.DeleteSeasonRequest(season_id=name)
        )

    async def _perform(self, group: asyncio.TaskGroup) -> None:
        plan, stage = self._plan, self._stage
        async with _bounded("the first writes"):
            await stage.crowd.populate()
            await stage.recover()
        stage.crowd.start(group)
        await stage.new_version()
        for node in self._cluster.nodes:
            node.order(bug=plan.bug)
        while True:
            round_began_at = time.time()
            await stage.hold(0.2, 0.8)
            async with _bounded("the scenario"):
                await plan.scenario.script(stage)
            next_would_end_at = 2 * time.time() - round_began_at
            if not plan.scenario.repeats or next_would_end_at > self._began_at + plan.seconds:
                break
        await self._make_up_for_undone_calls()
        # Every run ends with a close that races the writers.
        async with _bounded("the close"):
            await stage.crowd.stop("moderator")
            stage.checker.replay.is_closing = True
            request = pb.CloseSeasonRequest(season_id=stage.season_id)
            await stage.call(request)
            stage.checker.replay.closed_at = int(time.time() * 1e6)
            await stage.final()
            await stage.crowd.stop()

    async def _make_up_for_undone_calls(self) -> None:
        """The checker cannot count those, and a restore may take up most of a short run."""

        def has_enough() -> bool:
            self._checker.require_traffic(time.time() - self._began_at)
            return True

        if self._stage.has_undone:
            await until(has_enough, "enough calls", "traffic")

    async def _conclude(self) -> None:
        async def check_tables() -> bool:
            await self._recorder.check()
            if not self._recorder.has_checked_all:
                return False
            tap, now, checker = self._cluster.tap, time.time(), self._checker
            if isinstance(checker, Checker):
                uid = checker.season_uid
                rows, events = await tap.players(uid), await tap.count_events(uid)
                checker.finish(now, now - self._began_at, rows, events)
                return True
            uid = await tap.series_uid(checker.schedule.series_id)
            tables = {own: await tap.players(own, uid) for own in list(checker.by_uid)}
            checker.finish(now, now - self._began_at, tables, await tap.count_events(uid))
            return True

        await until(check_tables, "the ledger")
        self._memory.check()

    async def _watch(self) -> None:
        while True:
            await self._recorder.check()
            if self._checker.violations:
                raise _Violated
            for node in self._cluster.nodes:
                require(node.pid or node.may_be_down, "error", f"{node.name} died by itself")
            await asyncio.sleep(CHECK_SECONDS)

    async def _weigh(self) -> None:
        while True:
            pids = {node.name: node.pid for node in self._cluster.nodes} | {"checker": os.getpid()}
            for name, pid in pids.items():
                with suppress(psutil.NoSuchProcess):
                    if pid:
                        megabytes = psutil.Process(pid).memory_info().rss / 2**20
                        sample = Sample(time.time() - self._began_at, pid, megabytes)
                        self._memory.samples[name].append(sample)
            await asyncio.sleep(SAMPLE_SECONDS)

    def _keep_logs(self, sizes: dict[str, int]) -> None:
        for name, log in self._cluster.logs.items():
            with log.open("rb") as file:
                file.seek(sizes[name])
                (self._plan.folder / f"{name}.log").write_bytes(file.read())


@asynccontextmanager
async def _bounded(what: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(ROUND_SECONDS):
            yield
    except TimeoutError:
        raise Broken("recovery", f"{what} took over {ROUND_SECONDS:g} s") from None
    except RankshardError as error:
        raise Broken("error", f"in {what}: {describe(error)}") from None
