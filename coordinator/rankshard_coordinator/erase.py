"""Carries out an erasure: in the ledger, then on the boards, and last in the outbox."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from rankshard.errors import SeasonNotFound, Unavailable
from rankshard.ledger.erasures import Erasure
from rankshard.season import Season
from rankshard.tasks import all_of
from rankshard_coordinator.board import Board
from rankshard_coordinator.term import Term

SETTLE_SECONDS = 30.0
POLL_SECONDS = 0.1


async def erase(term: Term, erasure: Erasure, boards_of: Callable[[int], list[Board]]) -> None:
    ledger = term.ledger
    # It may have been finished since it was listed, and must not strike a second time.
    if (erasure := await ledger.erasures.progress(erasure)).is_done:
        return
    if erasure.season_uids is None:
        erasure = await ledger.erasures.locate(
            erasure, list(term.catalog.by_uid.values()), term.number
        )
    erased: list[tuple[Season, int]] = []
    for uid in erasure.season_uids or ():
        async with term.season_lock(uid):
            with suppress(SeasonNotFound):
                season = await ledger.seasons.get(uid)
                # A close that failed or was cut short leaves entries behind.
                await ledger.revisions.discard_draft(uid, term.number)
                erased.append((season, await ledger.erasures.erase(erasure, season, term.number)))
    await term.catalog.refresh()

    async def take_off_boards(season: Season, position: int) -> None:
        for board in boards_of(season.uid):
            await board.settled(SETTLE_SECONDS)
            async with board.lock:
                if board.manifest:
                    await board.publish(board.manifest, forget_earlier=True)
        partition = season.partition_of(erasure.player_id)
        while not await ledger.outbox.is_trimmed(season, partition, position):
            await asyncio.sleep(POLL_SECONDS)

    await all_of(*(take_off_boards(*each) for each in erased))
    await term.catalog.refresh()
    if term.catalog.unpurged:
        raise Unavailable("a deleted season, which may hold the id, is not yet purged")
    await ledger.erasures.finish(erasure, term.number)
