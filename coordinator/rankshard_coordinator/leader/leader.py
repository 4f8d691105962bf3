"""Puts the leader's parts together for one term, and runs their loops."""

from functools import partial

from rankshard.control.store import Changes, ControlStore
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.model.manifest import decode_heartbeat
from rankshard.model.season import Season
from rankshard.runtime.rpc.network import Network
from rankshard.runtime.tasks import repeat, until_stopped
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator import tuning
from rankshard_coordinator.builds.builder import Builder
from rankshard_coordinator.builds.filling import BuildSlots, Filler
from rankshard_coordinator.builds.load import Loader
from rankshard_coordinator.builds.reshape import Reshaper
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.epochs.epoch import Epochs
from rankshard_coordinator.epochs.sources import Sources
from rankshard_coordinator.leader.boards import Boards
from rankshard_coordinator.leader.compactor import Compactor
from rankshard_coordinator.leader.heartbeat import Heart
from rankshard_coordinator.leader.jobs import attempt
from rankshard_coordinator.leader.ledger_watch import LedgerWatch
from rankshard_coordinator.leader.season_jobs import SeasonJobs
from rankshard_coordinator.leader.series_upkeep import SeriesUpkeep
from rankshard_coordinator.leader.shard_watch import ShardWatch
from rankshard_coordinator.lifecycle.close import Closer
from rankshard_coordinator.placement.plan import Placement
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.term import Term
from rankshard_coordinator.verify.examine import Examiner
from rankshard_coordinator.verify.reconcile import Reconciler


class Leader:
    """`inherited` is what earlier leaders left in the control store. The catalog is up to date."""

    def __init__(
        self,
        term: Term,
        settings: CoordinatorSettings,
        control: ControlStore,
        ledger: Ledger,
        catalog: Catalog,
        network: Network,
        inherited: Changes,
    ) -> None:
        self.term, self.settings, self.catalog = term, settings, catalog
        self.shards = shards = Shards(network, settings, term.number)
        placement, scan_slots = Placement(settings), BuildSlots()
        sources = Sources(ledger, catalog, settings.epoch_changes)
        epochs = Epochs(term, control, shards)
        filler = Filler(term, shards, epochs)
        loader = Loader(ledger, filler, placement, scan_slots)
        reshaper, reconciler = Reshaper(shards, filler, placement), Reconciler(shards, scan_slots)

        def new_builder(season: Season, earlier_revision: int) -> Builder:
            board = Board(season, earlier_revision, sources, epochs, shards, term.tasks)
            return Builder(board, loader, reshaper, term.tasks)

        last_heartbeat = decode_heartbeat(inherited.heartbeat)
        self.boards = boards = Boards(term, control, catalog, settings.idle_seconds, new_builder)
        self.examiner = Examiner(term, loader, reconciler)
        self.heart = Heart(control, term.claim, last_heartbeat, catalog.read_at)
        closer = Closer(term, ledger, catalog, reconciler)
        self.jobs = SeasonJobs(term, ledger, catalog, boards, closer, shards)
        self._series = SeriesUpkeep(term, ledger, catalog)
        self._ledger_watch = LedgerWatch(ledger, catalog, boards, self._after_tick)
        self._shard_watch = ShardWatch(term, control, shards, placement, boards)
        self._compactor = Compactor(control, term.claim, inherited.cursor, settings.history_seconds)
        self._loop_problems: dict[str, str] = {}
        boards.take_over(inherited.manifests, last_heartbeat)
        self._shard_watch.update(inherited.members)

    @property
    def problems(self) -> list[str]:
        """The loops and the jobs that are failing."""
        failing = self._loop_problems | self.jobs.problems
        return [*self.heart.problems(self.catalog.now()), *failing.values()]

    async def run(self) -> None:
        each_epoch = self.settings.epoch_seconds
        loops = {
            "reading the ledger": (self._ledger_watch.tick, each_epoch),
            "trimming the outbox": (self._ledger_watch.trim, 2 * each_epoch),
            "the heartbeat": (self.heart.beat, 0.0),
            "listing the shards": (self._shard_watch.list_members, tuning.MEMBERS_SECONDS),
            "placing pieces": (self._shard_watch.place, min(tuning.PLACE_SECONDS, 2 * each_epoch)),
            "unloading boards": (self.boards.unload, each_epoch),
            "looking for erasures": (self.jobs.start_for_players, each_epoch),
            "making seasons": (
                self._series.make_seasons,
                min(tuning.SERIES_SECONDS, 2 * each_epoch),
            ),
            "dropping seasons": (self._series.drop_seasons, tuning.SERIES_SECONDS),
            "compacting the control store": (self._compactor.compact, tuning.COMPACT_SECONDS),
        }
        running = [
            repeat(name, partial(attempt, self.term, self._loop_problems, name, step), seconds)
            for name, (step, seconds) in loops.items()
        ]
        try:
            await until_stopped(self.term.ended, *running)
        finally:
            self.term.ended.set()
            await self.term.tasks.stop()

    def _after_tick(self, as_of: int, behind: dict[str, int]) -> None:
        self.heart.announce(as_of, behind)
        self.jobs.start_for_seasons()
