"""Takes a season to FINAL. Each step can be repeated, so any leader can begin again."""

import asyncio
import logging
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from rankshard.errors import LedgerUnavailable, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import Keys
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.manifest import Manifest, total_checksum
from rankshard.model.season import Season, Watermark
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_OPEN
from rankshard_coordinator import tuning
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

    async def close(self, board: Board) -> None:
        ledger, uid, term = self.ledger, board.season_uid, self.term.number
        async with self.season_lock(uid):
            if board.season.state == STATE_OPEN:
                await ledger.seasons.begin_close(uid, only_if_over=True)
            await Failpoint.BEFORE_SEAL.reach(self, board)
            await self.catalog.refresh()
            if board.season.state != STATE_CLOSING or board.season.problem:
                return
            await ledger.seasons.seal(board.season, term)
            await Failpoint.SEASON_SEALED.reach()
            # The heads can no longer move, so this holds all that will ever count.
            manifest = await board.caught_up(tuning.CLOSE_WAIT_SECONDS)
            await ledger.revisions.discard_chunks(uid, term)
            await Failpoint.CHUNKS_DISCARDED.reach()
            chunks = 0

            async def keep(entries: Keys) -> None:
                nonlocal chunks
                await ledger.revisions.store_chunk(uid, chunks, entries, term)
                await Failpoint.CHUNK_STORED.reach()
                chunks += 1

            checks = await self.reconciler.reconcile(board, manifest, lambda *_: None, keep=keep)
            if failed := failures(checks):
                _log.error("%s failed its reconciliation: %s", board.label, failed)
                await ledger.seasons.set_problem(uid, f"reconciliation failed: {failed}", term)
                await self.catalog.refresh()
                return
            if await ledger.outbox.heads(board.season) != manifest.watermarks:
                raise Unavailable("the ledger has moved since it was sealed")
            await self.finalize(board, manifest, chunks)
        _log.info("%s is FINAL, with %d players", board.label, manifest.totals[0])

    async def finalize(self, board: Board, manifest: Manifest, chunks: int) -> None:
        """Makes the stored chunks revision 1. The manifest has the same entries."""
        total = Watermark(count=manifest.totals[0], checksum=total_checksum(manifest.watermarks))
        # No later version may be published as CLOSING, so the lock is held until we know.
        async with board.lock:
            arguments = board.season_uid, chunks, total, self.term.next_version(), self.term.number
            await Failpoint.BEFORE_FINALIZE.reach()
            while True:
                try:
                    is_final = await self.ledger.revisions.finalize(*arguments)
                    await self.catalog.refresh()
                    break
                except LedgerUnavailable:
                    await asyncio.sleep(tuning.RETRY_SECONDS)
            if not is_final:
                raise Unavailable("the ledger has lost part of the revision")
            await Failpoint.AFTER_FINALIZE.reach()
            await board.run_epoch()
