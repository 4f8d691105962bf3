"""Starts the jobs that the ledger calls for: closes, updates, prunes, purges, erasures, bans."""

from contextlib import suppress
from functools import partial

from rankshard.errors import SeasonNotFound
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.season import Season
from rankshard.runtime.tasks import Report
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.boards import Boards
from rankshard_coordinator.leader.jobs import Job, Jobs
from rankshard_coordinator.lifecycle.ban import Banner
from rankshard_coordinator.lifecycle.close import Closer, is_due_to_close
from rankshard_coordinator.lifecycle.erase import Eraser
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term


class SeasonJobs:
    def __init__(
        self,
        term: Term,
        ledger: Ledger,
        catalog: Catalog,
        boards: Boards,
        closer: Closer,
        shards: Shards,
    ) -> None:
        self._term = term
        self._ledger = ledger
        self._catalog = catalog
        self._boards = boards
        self._closer = closer
        self._eraser = Eraser(term, ledger, catalog, shards, closer.season_lock, boards.builders_of)
        self._closes = Jobs(term, tuning.CLOSES)
        self._updates = Jobs(term, tuning.UPDATES)
        self._removals = Jobs(term, tuning.REMOVALS)
        self._erasures = Jobs(term, tuning.ERASURES)
        # Apart from the erasures, which can take hours.
        self._bans, self._banner = Jobs(term, tuning.BANS), Banner(term, ledger, catalog)
        self._kinds = self._bans, self._erasures, self._removals, self._closes, self._updates

    @property
    def problems(self) -> dict[str, str]:
        return {name: text for jobs in self._kinds for name, text in jobs.problems.items()}

    @property
    def progress(self) -> list[str]:
        return [f"{name}: {text}" for jobs in self._kinds for name, text in jobs.progress.items()]

    def start_for_seasons(self) -> None:
        closes, updates, removals = dict[str, Job](), dict[str, Job](), dict[str, Job]()
        for uid, season in self._catalog.unsettled.items():
            if is_due_to_close(season, self._catalog.read_at) and (
                board := self._boards.newest(uid)
            ):
                closes[f"closing {board.label}"] = partial(self._closer.close, board)
            if season.is_window_pending:
                updates[f"updating season {season.season_id}"] = partial(self._update, uid)
            if season.is_pruning:
                removals[f"pruning season {season.season_id}"] = partial(self._prune, season)
        for uid, season in self._catalog.unpurged.items():
            removals[f"deleting season {season.season_id} ({uid})"] = partial(self._purge, season)
        # A few on each tick, so that a reset of thousands leaves room for readers and writers.
        self._closes.start_due(closes, max(tuning.CLOSES, len(closes) // tuning.CLOSING_TICKS))
        self._updates.start_due(updates)
        self._removals.start_due(removals)

    async def start_for_players(self) -> None:
        bans, erasures = dict[str, Job](), dict[str, Job]()
        for each in await self._ledger.requests.to_do():
            name = f"{each.kind.noun} {each.request[:12]}"
            if each.kind.is_about_a_ban:
                bans[name] = partial(self._banner.carry_out, each)
            else:
                erasures[name] = partial(self._eraser.carry_out, each)
        self._bans.start_due(bans)
        self._erasures.start_due(erasures)

    async def _update(self, season_uid: int, _: Report) -> None:
        await self._ledger.seasons.copy_window_to_heads(season_uid)

    async def _prune(self, season: Season, report: Report) -> None:
        with suppress(SeasonNotFound):
            await self._ledger.removal.prune(season, self._term.number, report)
        await self._catalog.refresh()

    async def _purge(self, season: Season, report: Report) -> None:
        await self._ledger.removal.purge(season, self._term.number, report)
        await self._catalog.refresh()
