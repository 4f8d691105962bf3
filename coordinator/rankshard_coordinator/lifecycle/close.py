"""Takes a season to FINAL. Any leader can go on from the last chunk that was stored."""

import asyncio
import logging
from contextlib import aclosing
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from rankshard.errors import LedgerUnavailable, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.revisions.closing import chunks_for
from rankshard.model.manifest import Manifest, total_checksum
from rankshard.model.season import Season, Watermark
from rankshard.runtime.tasks import Report
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_OPEN
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.term import Term
from rankshard_coordinator.verify.reconcile import Reconciler, failures

_log = logging.getLogger(__name__)


def is_due_to_close(season: Season, now: int) -> bool:
    is_over = season.state == STATE_OPEN and season.window.is_over(now)
    return is_over or (season.state == STATE_CLOSING and not season.problem)


@dataclass(frozen=True)
class Closer:
    term: Term
    ledger: Ledger
    catalog: Catalog
    reconciler: Reconciler
    _locks: WeakValueDictionary[int, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def season_lock(self, season_uid: int) -> asyncio.Lock:
        """Whoever holds it knows that the season does not become FINAL meanwhile."""
        return self._locks.setdefault(season_uid, asyncio.Lock())

    async def close(self, board: Board, report: Report) -> None:
        ledger, uid, term = self.ledger, board.season_uid, self.term.number
        async with self.season_lock(uid):
            if board.season.state == STATE_OPEN:
                await ledger.closing.begin_if_over(uid, term)
            await Failpoint.BEFORE_SEAL.reach(self, board)
            await self.catalog.refresh()
            if board.season.state != STATE_CLOSING or board.season.problem:
                return
            if not await ledger.closing.seal_if_free(board.season, term):
                await ledger.seasons.seal(board.season, term)
            await Failpoint.SEASON_SEALED.reach()
            # The heads can no longer move, so this holds all that will ever count.
            manifest = await board.caught_up(tuning.CLOSE_WAIT_SECONDS)
            inherited = chunks = await ledger.closing.count_chunks(uid)
            async for entries in ledger.closing.entries_after(board.season, inherited):
                await ledger.closing.store_chunk(uid, chunks, entries, term)
                chunks += 1
                expected = chunks_for(board.season, manifest.totals[0])
                report(f"stored {chunks:,} of about {expected:,} chunks")
                await Failpoint.CHUNK_STORED.reach()
            # The copy may have outlasted the layout.
            manifest = await board.caught_up(tuning.CLOSE_WAIT_SECONDS)
            if await self._passes(board, manifest, chunks, inherited > 0, report):
                await self.finalize(board, manifest, chunks)
                _log.info("%s is FINAL, with %d players", board.label, manifest.totals[0])

    async def _passes(
        self,
        board: Board,
        manifest: Manifest,
        chunks: int,
        was_resumed: bool,
        report: Report,
    ) -> bool:
        """Compares the board with what has been stored. If they differ, that is dropped."""
        ledger, uid, term = self.ledger, board.season_uid, self.term.number
        async with aclosing(ledger.closing.stored_entries(board.season, chunks)) as stored:
            checks = await self.reconciler.reconcile_with(
                manifest,
                stored,
                lambda phase, done, total: report(f"{phase}, {done:,} of {total:,}"),
            )
        has_moved = await ledger.outbox.heads(board.season) != manifest.watermarks
        if not (failed := failures(checks)) and not has_moved:
            return True
        await ledger.closing.discard_chunks(uid, term)
        if has_moved or was_resumed:
            raise Unavailable("the ledger has changed since the close began")
        metrics.WRONG_IN_RECONCILE.inc()
        _log.error("%s failed its reconciliation: %s", board.label, failed)
        await ledger.seasons.set_problem(uid, f"reconciliation failed: {failed}", term)
        await self.catalog.refresh()
        return False

    async def finalize(self, board: Board, manifest: Manifest, chunks: int) -> None:
        """Makes the stored chunks revision 1. The manifest has the same entries."""
        total = Watermark(count=manifest.totals[0], checksum=total_checksum(manifest.watermarks))
        # No later version may be published as CLOSING, so the lock is held until we know.
        async with board.lock:
            arguments = board.season_uid, chunks, total, self.term.next_version(), self.term.number
            await Failpoint.BEFORE_FINALIZE.reach()
            while True:
                try:
                    is_final = await self.ledger.closing.finalize(*arguments)
                    await self.catalog.refresh()
                    break
                except LedgerUnavailable:
                    await asyncio.sleep(tuning.RETRY_SECONDS)
            if not is_final:
                raise Unavailable("the ledger has lost part of the revision")
            await Failpoint.AFTER_FINALIZE.reach()
            await board.run_epoch()
