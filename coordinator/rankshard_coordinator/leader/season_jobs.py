"""Starts the long jobs that the ledger calls for: closes, updates, purges and erasures."""

from functools import partial

from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.boards import Boards
from rankshard_coordinator.leader.jobs import Jobs, Step
from rankshard_coordinator.lifecycle.close import Closer, is_due_to_close
from rankshard_coordinator.lifecycle.erase import Eraser
from rankshard_coordinator.term import Term


class SeasonJobs:
    def __init__(
        self, term: Term, ledger: Ledger, catalog: Catalog, boards: Boards, closer: Closer
    ) -> None:
        self._ledger = ledger
        self._catalog = catalog
        self._boards = boards
        self._closer = closer
        self._eraser = Eraser(term, ledger, catalog, closer.season_lock, boards.of_season)
        self._closes = Jobs(term, tuning.CLOSES)
        self._updates = Jobs(term, tuning.UPDATES)
        self._erasures = Jobs(term, tuning.ERASURES)

    @property
    def problems(self) -> dict[str, str]:
        return self._closes.problems | self._erasures.problems | self._updates.problems

    def close_and_update(self) -> None:
        closes, updates = dict[str, Step](), dict[str, Step]()
        for uid, season in self._catalog.by_uid.items():
            if is_due_to_close(season, self._catalog.read_at) and (
                board := self._boards.newest(uid)
            ):
                closes[f"closing {board.label}"] = partial(self._closer.close, board)
            if season.is_window_pending:
                spread = partial(self._ledger.seasons.copy_window_to_heads, uid)
                updates[f"updating season {season.season_id}"] = spread
        self._closes.start_due(closes)
        self._updates.start_due(updates)

    async def purge_and_erase(self) -> None:
        if erasures := await self._ledger.erasures.to_do():
            await self._catalog.refresh()
        # First, since a deleted season may hold a player who is to be erased.
        for season in list(self._catalog.unpurged.values()):
            await self._ledger.seasons.purge(season)
        erase = self._eraser.erase
        self._erasures.start_due(
            {f"erasure {each.request[:12]}": partial(erase, each) for each in erasures}
        )
