"""One coordinator's time as leader: what its parts share, and its fenced writes."""

import asyncio
import logging
from collections.abc import Sequence
from weakref import WeakValueDictionary

from rankshard.batching import Batcher
from rankshard.control.store import Claim, ControlStore, LeadershipLost, Publication, Stored
from rankshard.errors import ControlUnavailable
from rankshard.ledger import Ledger
from rankshard.ledger.catalog import Catalog
from rankshard.manifest import Manifest, encode
from rankshard.network import Network
from rankshard.queries import Queries
from rankshard.reader import BoardReader
from rankshard.settings import CoordinatorSettings
from rankshard.tasks import Background
from rankshard_coordinator import metrics
from rankshard_coordinator.placement import Placement
from rankshard_coordinator.shards import Shards

VERSIONS_PER_TERM = 10**9
PUBLISH_BATCH = 500
RETRY_SECONDS = 0.2
# Work on a board of this size or more takes its turn, since it holds much memory and CPU.
LARGE_BOARD = 500_000

_log = logging.getLogger(__name__)


class Turns:
    """Lets one large job run at a time, and several small ones beside it."""

    def __init__(self) -> None:
        self._large = asyncio.Semaphore(1)
        self._small = asyncio.Semaphore(8)

    def for_size(self, members: int) -> asyncio.Semaphore:
        return self._large if members >= LARGE_BOARD else self._small


class Term:
    def __init__(
        self,
        number: int,
        claim: Claim,
        settings: CoordinatorSettings,
        control: ControlStore,
        ledger: Ledger,
        network: Network,
    ) -> None:
        self.number = number
        self.claim = claim
        self.settings = settings
        self.control = control
        self.ledger = ledger
        self.catalog = Catalog(ledger.seasons)
        self.shards = Shards(network, settings, number)
        self.queries = Queries(network)
        self.placement = Placement(settings, [], [])
        self.background = Background()
        self.scan_turns = Turns()
        self.copy_turns = Turns()
        self.ended = asyncio.Event()
        self._sequence = 0
        self._publisher = Batcher(self._publish, batch_weight=PUBLISH_BATCH, queue_weight=2**62)
        self._season_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def end(self, why: str) -> LeadershipLost:
        if not self.ended.is_set():
            _log.warning("stepping down: %s", why)
        self.ended.set()
        return LeadershipLost(why)

    def next_version(self) -> int:
        self._sequence += 1
        if self._sequence >= VERSIONS_PER_TERM:
            raise self.end("the term has used all its versions")
        return self.number * VERSIONS_PER_TERM + self._sequence

    def reader(self, manifest: Manifest) -> BoardReader:
        return BoardReader(manifest, self.queries.ask)

    def season_lock(self, season_uid: int) -> asyncio.Lock:
        """Keeps a close and an erasure apart."""
        return self._season_locks.setdefault(season_uid, asyncio.Lock())

    @metrics.epoch_phase("publish")
    async def publish(self, board: str, manifest: Manifest, previous_version: int) -> None:
        """The commit point. It returns only once the manifest is certain to be the board's."""
        stored = Stored(board, manifest.version, encode(manifest))
        if not await self._publisher.submit(Publication(stored, previous_version)):
            raise self.end("the control store has other manifests than this leader published")

    async def _publish(self, publications: list[Publication]) -> Sequence[bool]:
        # A write that timed out may still land, and only repeating it settles that.
        while not self.ended.is_set():
            try:
                return await self.control.publish(self.claim, publications)
            except ControlUnavailable:
                await asyncio.sleep(RETRY_SECONDS)
            except LeadershipLost as error:
                raise self.end(str(error)) from None
        raise LeadershipLost("the term has ended")
