"""Carries out an erasure: in the ledger, then on the boards, and last in the outbox."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from rankshard.errors import SeasonNotFound
from rankshard.failpoints import Failpoint
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.erasure.requests import Kind, PlayerRequest
from rankshard.runtime.tasks import Report, all_of
from rankshard.v1.seasons_pb2 import STATE_CLOSING
from rankshard_coordinator import tuning
from rankshard_coordinator.builds.builder import Builder
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term


@dataclass(frozen=True)
class Eraser:
    term: Term
    ledger: Ledger
    catalog: Catalog
    shards: Shards
    season_lock: Callable[[int], asyncio.Lock]
    builders_of: Callable[[Collection[int]], list[Builder]]

    async def carry_out(self, erasure: PlayerRequest, report: Report) -> None:
        requests, term = self.ledger.requests, self.term.number
        # It may have been finished since it was listed, and must not strike a second time.
        if (erasure := await requests.progress(erasure)).is_done:
            return
        if erasure.kind is Kind.READMISSION:
            seasons = await self.ledger.seasons.listed()
            was_erased = await self.ledger.erasing.readmit(erasure.player_id, seasons, term)
            erasure = replace(erasure, was_erased=was_erased)
        else:
            erasure = await self._erase(erasure, report)
        await requests.finish(erasure, term)

    async def _erase(self, erasure: PlayerRequest, report: Report) -> PlayerRequest:
        ledger, term, size = self.ledger, self.term.number, tuning.ERASED_SEASONS
        report("looking for the player")
        await ledger.erasing.exclude(erasure, term)
        if (uids := erasure.season_uids) is None:
            await self.catalog.refresh()
            journals = {each.uid: each.journal for each in self.catalog.series.values()}
            seasons = [*await ledger.seasons.listed(), *journals.values()]
            found = await ledger.erasing.locate(erasure.player_id, seasons)
            uids, series_uids = tuple(sorted({*found} - {*journals})), tuple({*found} & {*journals})
            erasure = replace(erasure, season_uids=uids, series_uids=series_uids)
            erasure = await ledger.requests.store(erasure, term)

        for number in range(erasure.seasons_done, len(uids)):
            at = f"season {number + 1:,} of {len(uids):,}"
            await self._from_ledger(erasure, uids[number], at, report)
            if (number + 1) % size == 0:
                erasure = await ledger.requests.store(
                    replace(erasure, seasons_done=number + 1), term
                )
        erasure = replace(erasure, seasons_done=len(uids))
        for series in [
            one for one in self.catalog.series.values() if one.uid in erasure.series_uids
        ]:
            report(f"their events in series {series.series_id}")
            with suppress(SeasonNotFound):
                await ledger.erasing.erase_events(erasure, series.journal, term)
        for start in range(erasure.boards_done, len(uids), size):
            erasure = await ledger.requests.store(replace(erasure, boards_done=start), term)
            report(f"off the boards of {start:,} of {len(uids):,} seasons")
            await self._from_boards(erasure.player_id, uids[start : start + size])
        await self.catalog.refresh()
        await self._outlast_removals(report)
        return erasure

    async def _from_ledger(self, erasure: PlayerRequest, uid: int, at: str, report: Report) -> None:
        ledger, term = self.ledger, self.term.number
        report(at)
        async with self.season_lock(uid):
            with suppress(SeasonNotFound):
                season = await ledger.seasons.get(uid)
                # A close that was cut short has left entries behind.
                if season.state == STATE_CLOSING:
                    await ledger.closing.discard_chunks(uid, term)
                await ledger.erasing.erase(
                    erasure, season, term, lambda what: report(f"{at}, {what}")
                )
                await Failpoint.SEASON_ERASED.reach()

    async def _from_boards(self, player_id: str, uids: Sequence[int]) -> None:
        await self.catalog.refresh(uids)
        seasons = [season for uid in uids if (season := self.catalog.by_uid.get(uid))]
        heads = [await self.ledger.outbox.heads(season) for season in seasons]
        await all_of(*(_from_board(builder, player_id) for builder in self.builders_of(set(uids))))
        self.shards.forget_past_of(uids)
        for season, own in zip(seasons, heads, strict=True):
            partition = season.partition_of(player_id)
            while not await self.ledger.outbox.is_trimmed(
                season, partition, own[partition].position
            ):
                await asyncio.sleep(tuning.RETRY_SECONDS)

    async def _outlast_removals(self, report: Report) -> None:
        """A season that is being purged or pruned may have rows that no look for the id finds."""

        def under_way() -> set[int]:
            pruning = (uid for uid, season in self.catalog.unsettled.items() if season.is_pruning)
            return {*self.catalog.unpurged, *pruning}

        def deleting() -> set[int]:
            return {series.uid for series in self.catalog.series.values() if series.is_deleting}

        # A series' deletion leads to those of its seasons.
        for find in (deleting, under_way):
            awaited = find()
            while awaited := awaited & find():
                report("waiting for a deletion or a prune, of a season that may hold the id")
                await asyncio.sleep(tuning.RETRY_SECONDS)


async def _from_board(builder: Builder, player_id: str) -> None:
    board = builder.board
    await board.caught_up(tuning.ERASE_WAIT_SECONDS)
    await builder.dissolve_bounds_at(player_id, tuning.ERASE_WAIT_SECONDS)
    async with board.lock:
        await board.publish(board.sound_manifest(), forget_earlier=True)
