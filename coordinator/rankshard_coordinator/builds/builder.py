"""Runs a board's builds: one at a time, the most urgent first, with a pause after a failure."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

from rankshard.errors import Unavailable
from rankshard.runtime.tasks import Background, Backoff, clock
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.builds.load import Loader
from rankshard_coordinator.builds.reshape import Reshaper
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.epochs.routing import Mismatch
from rankshard_coordinator.placement.plan import bounds_at, merges_at
from rankshard_coordinator.placement.shards import Reserve

_log = logging.getLogger(__name__)


class Kind(Enum):
    LOAD = auto()
    RESHAPE = auto()
    # An operator has asked for it.
    REBUILD = auto()


@dataclass
class Build:
    kind: Kind
    description: str
    progress: str = ""
    share_done: float = 0.0

    def report(self, phase: str, done: int, total: int) -> None:
        self.progress = f"{phase} {done:,} of {total:,}" if total else phase
        self.share_done = done / total if total else 0.0


class Builder:
    def __init__(self, board: Board, loader: Loader, reshaper: Reshaper, tasks: Background) -> None:
        self.board = board
        self.build: Build | None = None
        self._loader = loader
        self._reshaper = reshaper
        self._shards = reshaper.shards
        self._tasks = tasks
        self._task: asyncio.Task[None] | None = None
        self.backoff = Backoff()
        # The version and the shards' generation for which there was nothing to reshape.
        self._planned = (0, -1)
        # Bounds between buckets that spell an erased id.
        self._unwanted: set[bytes] = set()

    def load_if_needed(self) -> None:
        """A reshape gives way to a load, and a load ends if the missing replicas come back."""
        why = self.board.why_load()
        if self.build and self._task:
            is_in_the_way = why and self.build.kind is Kind.RESHAPE
            if is_in_the_way or (not why and self.build.kind is Kind.LOAD):
                self._task.cancel()
        elif why and self._is_free and self._shards.are_steady:
            build = Build(Kind.LOAD, f"loading, since {why}")
            self._start(build, partial(self._load, build))

    def reshape_if_needed(self, may_move: bool) -> bool:
        manifest, shards, placement = self.board.manifest, self._shards, self._reshaper.placement
        if not manifest or not self._is_free or self.board.why_load():
            return False
        if merges := merges_at(manifest, self._unwanted):
            build = Build(Kind.RESHAPE, "merge, for an erasure")
            self._start(build, partial(self._reshaper.reshape, self.board, merges[:1]))
            return True
        self._unwanted.clear()
        # Most boards are small and idle, and nothing about them has changed.
        state = manifest.version, shards.generation
        if state == self._planned and placement.is_small(manifest) and not may_move:
            return False
        if plan := placement.plan(manifest, shards.is_live, shards.usage.heat, may_move):
            build = Build(Kind.RESHAPE, f"{plan[0].verb} of {len(plan)} pieces")
            self._start(build, partial(self._reshaper.reshape, self.board, plan))
        else:
            # Whatever failed last is no longer needed.
            self._planned, self.backoff.problem = state, ""
        return bool(plan)

    async def dissolve_bounds_at(self, player_id: str, seconds: float) -> None:
        """For an id that has left the board. A build that began before may yet cut there."""
        deadline, earlier = clock() + seconds, self.build

        async def pause() -> None:
            if clock() > deadline:
                raise Unavailable(f"a build of {self.board.label} is taking long")
            await asyncio.sleep(tuning.RETRY_SECONDS)

        while earlier and self.build is earlier:
            await pause()
        self._unwanted |= (bounds := bounds_at(self.board.sound_manifest(), player_id))
        while self._unwanted & bounds:
            await pause()

    @asynccontextmanager
    async def rebuilding(self) -> AsyncIterator[Reserve]:
        """No other build runs during the block."""
        if self.build and self.build.kind is Kind.REBUILD:
            raise Unavailable(f"{self.board.label} is being rebuilt already")
        self.build = Build(Kind.REBUILD, "rebuild")
        try:
            await self.cancel()
            async with self._bounded() as reserve:
                yield reserve
        finally:
            self.build = None

    async def cancel(self) -> None:
        if task := self._task:
            task.cancel()
            await asyncio.wait([task])

    async def retry_close(self) -> None:
        """A new copy of the board may pass a reconciliation that the old one failed."""
        self.backoff.problem = ""
        if self.board.season.problem:
            term = self._loader.filler.term.number
            await self._loader.ledger.seasons.set_problem(self.board.season_uid, "", term)

    @property
    def _is_free(self) -> bool:
        return not self.build and not self._task and self.backoff.is_over

    def _start(self, build: Build, work: Callable[[Reserve], Awaitable[None]]) -> None:
        def finished(_: object) -> None:
            self._task = None
            if self.build is build:
                self.build = None

        self.build, self._planned = build, (0, -1)
        self._task = self._tasks.start(self._run(build, work))
        self._task.add_done_callback(finished)

    async def _run(self, build: Build, work: Callable[[Reserve], Awaitable[None]]) -> None:
        started, label, what = clock(), self.board.label, build.description
        try:
            async with self._bounded() as reserve:
                await work(reserve)
        except Exception as error:
            metrics.BUILD_FAILURES.inc()
            metrics.WRONG_IN_BUILD.inc(isinstance(error, Mismatch))
            self.backoff.extend(f"{label}: {what} failed", error)
        else:
            self.backoff = Backoff()
            _log.info("%s: done in %.2f s: %s", label, clock() - started, what)

    @asynccontextmanager
    async def _bounded(self) -> AsyncIterator[Reserve]:
        with self._shards.building() as reserve:
            async with asyncio.timeout(tuning.LONGEST_BUILD_SECONDS):
                yield reserve

    async def _load(self, build: Build, reserve: Reserve) -> None:
        async with self.board.pinned_from_now() as pin:
            draft = await self._loader.draft(self.board, reserve, build.report)
            await self._loader.switch_to(self.board, draft, pin)
        # Or else `load_if_needed` would see a load that is no longer needed, and cancel the rest.
        if self.build is build:
            self.build = None
        await self.retry_close()
