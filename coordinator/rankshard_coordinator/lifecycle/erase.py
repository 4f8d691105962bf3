"""Carries out an erasure: in the ledger, then on the boards, and last in the outbox."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rankshard.errors import SeasonNotFound, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.erasure.erasures import Erasure
from rankshard.model.season import Season
from rankshard.runtime.tasks import all_of
from rankshard_coordinator import tuning
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.term import Term


@dataclass(frozen=True)
class Eraser:
    term: Term
    ledger: Ledger
    catalog: Catalog
    season_lock: Callable[[int], asyncio.Lock]
    boards_of: Callable[[int], list[Board]]

    async def erase(self, erasure: Erasure) -> None:
        erasures, term = self.ledger.erasures, self.term.number
        # It may have been finished since it was listed, and must not strike a second time.
        if (erasure := await erasures.progress(erasure)).is_done:
            return
        if erasure.season_uids is None:
            erasure = await erasures.locate(erasure, list(self.catalog.by_uid.values()), term)
        erased: list[tuple[Season, int]] = []
        for uid in erasure.season_uids or ():
            async with self.season_lock(uid):
                with suppress(SeasonNotFound):
                    season = await self.ledger.seasons.get(uid)
                    # A close that failed or was cut short leaves entries behind.
                    await self.ledger.revisions.discard_chunks(uid, term)
                    erased.append((season, await erasures.erase(erasure, season, term)))
                    await Failpoint.SEASON_ERASED.reach()
        await self.catalog.refresh()
        await all_of(*(self._take_off_boards(erasure.player_id, *each) for each in erased))
        await self.catalog.refresh()
        if self.catalog.unpurged:
            raise Unavailable("a deleted season, which may hold the id, is not yet purged")
        await erasures.finish(erasure, term)

    async def _take_off_boards(self, player_id: str, season: Season, position: int) -> None:
        for board in self.boards_of(season.uid):
            await board.caught_up(tuning.ERASE_WAIT_SECONDS)
            async with board.lock:
                await board.publish(board.sound_manifest(), forget_earlier=True)
        partition = season.partition_of(player_id)
        while not await self.ledger.outbox.is_trimmed(season, partition, position):
            await asyncio.sleep(tuning.RETRY_SECONDS)
