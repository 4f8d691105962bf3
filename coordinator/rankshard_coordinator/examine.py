"""Verify and rebuild, as an operator asks for them."""

import asyncio
from collections.abc import AsyncGenerator

import numpy as np

from rankshard.columns import Keys
from rankshard.errors import FailedPrecondition, RankshardError, Unavailable
from rankshard.limits import DEFAULT_RADIUS
from rankshard.manifest import Manifest
from rankshard.reader import BoardReader
from rankshard.tasks import all_of
from rankshard.v1.operations_pb2 import Check, Progress
from rankshard.wire import get_keys
from rankshard_coordinator import build, metrics
from rankshard_coordinator.board import Board, Pin
from rankshard_coordinator.build import Report, holding
from rankshard_coordinator.builder import LONGEST_BUILD_SECONDS, Builder
from rankshard_coordinator.reconcile import as_tuples, audit, failures, look_up, probe, reconcile
from rankshard_coordinator.routing import Mismatch

PROGRESS_SECONDS = 0.5
SHADOWED_NEIGHBORHOODS = 50
# How long verify waits for a board that is loading or behind.
SETTLE_SECONDS = 300.0

Verdict = tuple[list[Check], int]


async def examine(builder: Builder, rebuild: bool, replay: bool) -> AsyncGenerator[Progress]:
    board = builder.board
    _check_source(board, replay)
    latest = Progress(phase="starting")

    def report(phase: str, done: int, total: int) -> None:
        nonlocal latest
        latest = Progress(phase=phase, done=done, total=total)
        if rebuild:
            builder.report(phase, done, total)

    work = _rebuild(builder, report, replay) if rebuild else _verify(board, report, replay)
    task = board.term.background.start(work)
    try:
        while not task.done():
            yield latest
            await asyncio.wait([task], timeout=PROGRESS_SECONDS)
    finally:
        task.cancel()
    if task.cancelled():
        raise board.term.end("the term has ended")
    checks, version = task.result()
    passed = not failures(checks)
    yield Progress(
        phase="done", finished=True, passed=passed, checks=checks, leaderboard_version=version
    )


def _check_source(board: Board, replay: bool) -> None:
    if replay and board.season.revision:
        raise FailedPrecondition(
            f"{board.label} is FINAL: its stored revision is used, not its events"
        )


async def _verify(board: Board, report: Report, replay: bool) -> Verdict:
    manifest = await board.settled(SETTLE_SECONDS)
    with board.pinned(manifest.marks):
        async with asyncio.timeout(LONGEST_BUILD_SECONDS):
            return await reconcile(board, manifest, report, replay), manifest.leaderboard_version


async def _rebuild(builder: Builder, report: Report, replay: bool) -> Verdict:
    was_final = bool(builder.board.season.revision)
    try:
        return await _rebuild_once(builder, report, replay)
    except Unavailable:
        if was_final or not builder.board.season.revision:
            raise
    # A close has overtaken it, so the stored revision is now the source.
    _check_source(builder.board, replay)
    return await _rebuild_once(builder, report, replay)


async def _rebuild_once(builder: Builder, report: Report, replay: bool) -> Verdict:
    board = builder.board
    async with builder.taken_over("rebuild") as reserve, board.pinned_from_now() as pin:
        try:
            draft = await build.from_ledger(board, reserve, report, replay)
        except Mismatch as error:
            metrics.WRONG_IN_BUILD.inc()
            return [Check(name="ledger heads", detail=str(error))], 0
        checks = await reconcile(board, draft, report, replay)
        if not failures(checks):
            report("shadowing reads", 0, 0)
            draft, shadowed = await _shadow(board, draft, pin, report)
            checks.append(shadowed)
        if failures(checks):
            return checks, 0
        published = await build.switch_to(board, draft, pin)
    await builder.retry_close()
    return checks, published.leaderboard_version


async def _shadow(
    board: Board, draft: Manifest, pin: Pin, report: Report
) -> tuple[Manifest, Check]:
    """Asks both boards, at the same marks, about the players whom readers last asked for."""
    term, name = board.term, "shadow reads"
    try:
        # No load can start during a rebuild, so a board that is lost stays lost until this ends.
        live = await board.settled(SETTLE_SECONDS, wait_for_load=False)
    except RankshardError as error:
        return draft, Check(name=name, passed=True, detail=f"none were possible: {error}")
    async with holding(term, live.pieces):
        draft = await build.catch_up(board, draft, pin, live)
        if draft.revision != live.revision:
            draft = await board.amended(draft)
        async with holding(term, draft.pieces):
            audits = await audit(term, live, report)
            if bad := [
                one.label for one in audits if one.found.defects or not one.agrees_with(one.piece)
            ]:
                detail = f"the live board fails its own checksum in {', '.join(bad[:5])}"
                return draft, Check(name=name, passed=True, detail=detail)
            new = term.reader(draft)
            sampled = [new.format.player_ids(rows.keys) for rows in await probe(new)]
            recent = [get_keys(audited.found.recently_read) for audited in audits]
            player_ids = np.unique(np.concatenate(recent + sampled))
            ours, theirs = await all_of(
                _reads(new, player_ids), _reads(term.reader(live), player_ids)
            )
    metrics.SHADOW_DIFFERENCES.inc(len(ours ^ theirs))
    detail = f"{len(ours ^ theirs)} differences in {len(ours)} entries"
    return draft, Check(name=name, passed=ours == theirs, detail=detail)


async def _reads(reader: BoardReader, player_ids: Keys) -> set[tuple[bytes, int, int]]:
    own = await look_up(reader, 0, player_ids)
    centres = player_ids[:: len(player_ids) // SHADOWED_NEIGHBORHOODS + 1]
    return {*own, *as_tuples((await reader.windows(0, centres, DEFAULT_RADIUS)).rows)}
