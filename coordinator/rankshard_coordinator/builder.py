"""Runs a board's builds: one at a time, the most urgent first, with a pause after a failure."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial

from rankshard.errors import RankshardError, Unavailable
from rankshard.tasks import Backoff, clock
from rankshard_coordinator import build, metrics
from rankshard_coordinator.board import Board
from rankshard_coordinator.placement import Reshape
from rankshard_coordinator.routing import Mismatch
from rankshard_coordinator.shards import Reserve

# A build pins the outbox, so it cannot be allowed to run for ever.
LONGEST_BUILD_SECONDS = 3_600.0

_log = logging.getLogger(__name__)


class Builder:
    def __init__(self, board: Board) -> None:
        self.board = board
        # What is under way, in words.
        self.doing = ""
        self.progress = ""
        self.share_done = 0.0
        # Why the last build failed.
        self.problem = ""
        self._task: asyncio.Task[None] | None = None
        self._is_loading = False
        self._is_taken_over = False
        self._backoff = Backoff()
        self._planned = (0, -1)

    def report(self, phase: str, done: int, total: int) -> None:
        self.progress = f"{phase} {done:,} of {total:,}" if total else phase
        self.share_done = done / total if total else 0.0

    def load_if_needed(self) -> None:
        """Builds the whole board from the ledger if it cannot be served or advanced otherwise."""
        why = self.board.why_rebuild()
        if self._task:
            if bool(why) != self._is_loading:
                self._task.cancel()
        elif why and self._is_free and self.board.term.shards.are_steady:
            self._start(f"loading, since {why}", self._load, is_loading=True)

    def reshape_if_needed(self, may_move: bool) -> bool:
        board, term = self.board, self.board.term
        manifest = board.manifest
        if not manifest or not self._is_free or board.why_rebuild():
            return False
        # Most boards are small and idle, and nothing about them has changed.
        state = manifest.version, term.shards.generation
        is_small = (
            len(manifest.pieces) == 2 and manifest.totals[0] < term.settings.min_piece_members
        )
        if state == self._planned and is_small and not may_move and not self.problem:
            return False
        plan = term.placement.plan(
            manifest, term.shards.is_live, term.shards.thermometer.heat, may_move
        )
        if plan:
            self._start(f"{plan[0].verb} of {len(plan)} pieces", partial(self._reshape, plan))
        else:
            # Whatever failed last is no longer needed.
            self._planned, self.problem = state, ""
        return bool(plan)

    @asynccontextmanager
    async def taken_over(self, doing: str) -> AsyncIterator[Reserve]:
        """For a rebuild that an operator has asked for. No other build runs meanwhile."""
        if self._is_taken_over:
            raise Unavailable(f"{self.board.label} is being rebuilt already")
        self._is_taken_over = True
        try:
            await self.cancel()
            self.doing = doing
            with self.board.term.shards.building() as reserve:
                async with asyncio.timeout(LONGEST_BUILD_SECONDS):
                    yield reserve
        finally:
            self._is_taken_over, self.doing, self.progress = False, "", ""

    async def cancel(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def retry_close(self) -> None:
        """A new copy of the board may pass a reconciliation that the old one failed."""
        term, season = self.board.term, self.board.season
        self.problem = ""
        if season.problem:
            await term.ledger.seasons.set_problem(season.uid, "", term.number)

    @property
    def _is_free(self) -> bool:
        return not self._task and not self._is_taken_over and self._backoff.is_over

    def _start(
        self, doing: str, work: Callable[[Reserve], Awaitable[None]], is_loading: bool = False
    ) -> None:
        def finished(_: object) -> None:
            self._task, self.doing, self.progress = None, "", ""

        self.doing, self._is_loading = doing, is_loading
        self._task = self.board.term.background.start(self._run(work))
        self._task.add_done_callback(finished)

    async def _run(self, work: Callable[[Reserve], Awaitable[None]]) -> None:
        started = clock()
        try:
            with self.board.term.shards.building() as reserve:
                async with asyncio.timeout(LONGEST_BUILD_SECONDS):
                    await work(reserve)
        except Exception as error:
            metrics.BUILD_FAILURES.inc()
            metrics.WRONG_IN_BUILD.inc(isinstance(error, Mismatch))
            self._backoff.extend(error)
            problem = f"{self.doing} failed: {str(error) or type(error).__name__}"
            if problem != self.problem:
                is_ours = isinstance(error, RankshardError)
                _log.warning("%s: %s", self.board.label, problem, exc_info=not is_ours)
            self.problem = problem
        else:
            self.problem, self._backoff = "", Backoff()
            _log.info("%s: done in %.2f s: %s", self.board.label, clock() - started, self.doing)

    async def _load(self, reserve: Reserve) -> None:
        async with self.board.pinned_from_now() as pin:
            draft = await build.from_ledger(self.board, reserve, self.report)
            await build.switch_to(self.board, draft, pin)
        # From here on the board is whole, which is no reason to cancel this task.
        self._is_loading = False
        await self.retry_close()

    async def _reshape(self, plan: Sequence[Reshape], reserve: Reserve) -> None:
        await build.reshape(self.board, plan, reserve)
