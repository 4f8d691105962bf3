"""Carries out a ban or an unban in every open season. The boards follow, as after any write."""

from dataclasses import dataclass

from msgspec.structs import replace

from rankshard.failpoints import Failpoint
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.erasure.requests import PlayerRequest
from rankshard.ledger.tuning import PLAYER_SEASONS
from rankshard.runtime.tasks import Report
from rankshard.v1.seasons_pb2 import STATE_OPEN
from rankshard_coordinator.term import Term


@dataclass(frozen=True)
class Banner:
    term: Term
    ledger: Ledger
    catalog: Catalog

    async def carry_out(self, request: PlayerRequest, report: Report) -> None:
        requests, bans, term = self.ledger.requests, self.ledger.bans, self.term.number
        # It may have been finished since it was listed, and must not undo a later request.
        if (request := await requests.progress(request)).is_done:
            return
        report("looking for the player")
        await bans.record(request, term)
        await Failpoint.BAN_RECORDED.reach()
        # A season that is created after this has no write that can miss the record.
        await self.catalog.refresh()
        if (uids := request.season_uids) is None:
            seasons = [each for each in self.catalog.unsettled.values() if each.state == STATE_OPEN]
            uids = await bans.locate(request.player_id, seasons)
            request = await requests.store(replace(request, season_uids=uids), term)
        for start in range(0, len(uids), PLAYER_SEASONS):
            report(f"done in {start:,} of {len(uids):,} seasons")
            known = map(self.catalog.by_uid.get, uids[start : start + PLAYER_SEASONS])
            await bans.apply(request, [each for each in known if each and each.state == STATE_OPEN])
            await Failpoint.SEASONS_BANNED.reach()
        await requests.finish(request, term)
