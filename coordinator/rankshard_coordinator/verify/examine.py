"""To examine a board is to verify it or to rebuild it, as an operator asks."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass

import numpy as np

from rankshard.errors import RankshardError, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import Keys
from rankshard.limits import DEFAULT_RADIUS
from rankshard.model.manifest import Manifest
from rankshard.read.reader import BoardReader
from rankshard.read.wire import get_keys
from rankshard.runtime.tasks import all_of
from rankshard.v1.operations_pb2 import Check, Progress
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.builds.builder import Builder
from rankshard_coordinator.builds.filling import Report
from rankshard_coordinator.builds.load import Loader
from rankshard_coordinator.epochs.board import Board, Pin
from rankshard_coordinator.epochs.routing import Mismatch
from rankshard_coordinator.term import Term
from rankshard_coordinator.verify.reconcile import Reconciler, as_tuples, failures, look_up, probe

# The checks, and the version that passed them.
Findings = tuple[list[Check], int]
Work = Callable[[Builder, Report, bool], Awaitable[Findings]]


@dataclass(frozen=True)
class Examiner:
    term: Term
    loader: Loader
    reconciler: Reconciler

    async def examine(
        self, builder: Builder, rebuild: bool, replay: bool
    ) -> AsyncGenerator[Progress]:
        if replay:
            builder.board.source.check_replayable()
        latest = Progress(phase="starting")

        def report(phase: str, done: int, total: int) -> None:
            nonlocal latest
            latest = Progress(phase=phase, done=done, total=total)
            if rebuild and builder.build:
                builder.build.report(phase, done, total)

        work = self._rebuild if rebuild else self._verify
        task = self.term.tasks.start(_despite_a_close(work, builder, report, replay))
        try:
            while not task.done():
                yield latest
                await asyncio.wait([task], timeout=tuning.PROGRESS_SECONDS)
        finally:
            task.cancel()
        if task.cancelled():
            raise self.term.end("the term has ended")
        checks, version = task.result()
        passed = not failures(checks)
        yield Progress(
            phase="done", finished=True, passed=passed, checks=checks, leaderboard_version=version
        )

    async def _verify(self, builder: Builder, report: Report, replay: bool) -> Findings:
        manifest = await builder.board.caught_up(tuning.VERIFY_WAIT_SECONDS)
        with builder.board.pinned(manifest.watermarks):
            async with asyncio.timeout(tuning.LONGEST_BUILD_SECONDS):
                checks = await self.reconciler.reconcile(builder.board, manifest, report, replay)
        return checks, manifest.leaderboard_version

    async def _rebuild(self, builder: Builder, report: Report, replay: bool) -> Findings:
        board = builder.board
        async with builder.rebuilding() as reserve, board.pinned_from_now() as pin:
            try:
                draft = await self.loader.draft(board, reserve, report, replay)
            except Mismatch as error:
                metrics.WRONG_IN_BUILD.inc()
                return [Check(name="ledger heads", detail=str(error))], 0
            checks = await self.reconciler.reconcile(board, draft, report, replay)
            if not failures(checks):
                report("shadowing reads", 0, 0)
                draft, shadowed = await self._shadow(board, draft, pin, report)
                checks.append(shadowed)
            if failures(checks):
                return checks, 0
            published = await self.loader.switch_to(board, draft, pin)
        await builder.retry_close()
        return checks, published.leaderboard_version

    async def _shadow(
        self, board: Board, draft: Manifest, pin: Pin, report: Report
    ) -> tuple[Manifest, Check]:
        """Asks both boards, at the same point, about the players whom readers last asked for."""
        await Failpoint.BEFORE_SHADOW.reach()
        shards, name = self.reconciler.shards, "shadow reads"
        try:
            # No load can start during a rebuild, so a board that is lost stays so until this ends.
            live = await board.caught_up(tuning.VERIFY_WAIT_SECONDS, wait_for_load=False)
        except RankshardError as error:
            return draft, Check(name=name, passed=True, detail=f"none were possible: {error}")
        with shards.holding(live.pieces):
            draft = await self.loader.filler.catch_up(board, draft, pin, live)
            with shards.holding(draft.pieces):
                audits = await self.reconciler.audit(live, report)
                if bad := [one.label for one in audits if not one.is_sound]:
                    detail = f"the live board fails its own checksum in {', '.join(bad[:5])}"
                    return draft, Check(name=name, passed=True, detail=detail)
                new, old = shards.reader(draft), shards.reader(live)
                sampled = [new.format.player_ids(rows.keys) for rows in await probe(new)]
                recent = [get_keys(audited.found.recently_read) for audited in audits]
                player_ids = np.unique(np.concatenate(recent + sampled))
                ours, theirs = await all_of(_reads(new, player_ids), _reads(old, player_ids))
        metrics.SHADOW_DIFFERENCES.inc(len(ours ^ theirs))
        detail = f"{len(ours ^ theirs)} differences in {len(ours)} entries"
        return draft, Check(name=name, passed=ours == theirs, detail=detail)


async def _despite_a_close(work: Work, builder: Builder, report: Report, replay: bool) -> Findings:
    was_live = builder.board.source.is_live
    try:
        return await work(builder, report, replay)
    except Unavailable:
        if not was_live or builder.board.source.is_live:
            raise
    # A close has overtaken it, so the stored revision is now the source.
    if replay:
        builder.board.source.check_replayable()
    return await work(builder, report, replay)


async def _reads(reader: BoardReader, player_ids: Keys) -> set[tuple[bytes, int, int]]:
    own = await look_up(reader, 0, player_ids)
    centres = player_ids[:: len(player_ids) // tuning.SHADOWED_WINDOWS + 1]
    return {*own, *as_tuples((await reader.windows(0, centres, DEFAULT_RADIUS)).rows)}
