"""Takes a season to FINAL. Each step can be repeated, so any leader can begin again."""

import asyncio
import logging

from rankshard.columns import Keys
from rankshard.errors import LedgerUnavailable, Unavailable
from rankshard.manifest import total_checksum
from rankshard.season import Mark, Season
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_OPEN
from rankshard_coordinator.board import Board
from rankshard_coordinator.reconcile import failures, reconcile
from rankshard_coordinator.term import RETRY_SECONDS

SETTLE_SECONDS = 10.0

_log = logging.getLogger(__name__)


def is_due_to_close(season: Season, now: int) -> bool:
    is_over = season.state == STATE_OPEN and season.window.is_over(now)
    return is_over or (season.state == STATE_CLOSING and not season.problem)


async def close(board: Board) -> None:
    term, uid = board.term, board.season.uid
    ledger = term.ledger
    async with term.season_lock(uid):
        if board.season.state == STATE_OPEN:
            await ledger.seasons.begin_close(uid, only_if_over=True)
        await term.catalog.refresh()
        if board.season.state != STATE_CLOSING or board.season.problem:
            return
        await ledger.seasons.seal(board.season, term.number)
        # The heads can no longer move, so this is exactly the high-water mark.
        manifest = await board.settled(SETTLE_SECONDS)
        await ledger.revisions.discard_draft(uid, term.number)
        chunks = 0

        async def keep(entries: Keys) -> None:
            nonlocal chunks
            await ledger.revisions.store_draft(uid, chunks, entries, term.number)
            chunks += 1

        if failed := failures(await reconcile(board, manifest, lambda *_: None, keep=keep)):
            _log.error("%s failed its reconciliation: %s", board.label, failed)
            await ledger.seasons.set_problem(uid, f"reconciliation failed: {failed}", term.number)
            await term.catalog.refresh()
            return
        if await ledger.outbox.heads(board.season) != manifest.marks:
            raise Unavailable("the ledger has moved since it was sealed")
        total = Mark(count=manifest.totals[0], checksum=total_checksum(manifest.marks))
        async with board.lock:
            await _finalize(board, chunks, total)
            await board.step()
    _log.info("%s is FINAL, with %d players", board.label, total.count)


async def _finalize(board: Board, chunks: int, total: Mark) -> None:
    """No later version may be published as CLOSING, so this waits until the outcome is known."""
    term = board.term
    version = term.next_version()
    while True:
        try:
            stored = term.ledger.revisions
            is_final = await stored.finalize(board.season.uid, chunks, total, version, term.number)
            await term.catalog.refresh()
        except LedgerUnavailable:
            await asyncio.sleep(RETRY_SECONDS)
            continue
        if not is_final:
            raise Unavailable("the ledger has lost part of the revision")
        return
