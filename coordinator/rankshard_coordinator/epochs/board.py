"""One board under the leader. It alone changes its manifest, and its place in `states.py`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from rankshard.errors import RankshardError, Unavailable
from rankshard.ledger.outbox import Diverged
from rankshard.model.manifest import Manifest, board_name
from rankshard.model.season import SECOND, Season, Watermark
from rankshard.runtime.tasks import Background, Signal, clock
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.epochs.epoch import Epochs
from rankshard_coordinator.epochs.routing import Mismatch
from rankshard_coordinator.epochs.sources import Source, Sources
from rankshard_coordinator.epochs.states import BoardState, Trigger, next_state
from rankshard_coordinator.placement.shards import Shards

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Pin:
    """Keeps the outbox from these watermarks on, or all of it."""

    watermarks: tuple[Watermark, ...] | None

    def follow(self, draft: Manifest) -> None:
        if not draft.is_final:
            self.watermarks = draft.watermarks


@dataclass(eq=False)
class Board:
    _season: Season
    # 0 if the board is the season as it stands, live or FINAL.
    earlier_revision: int
    _sources: Sources
    _epochs: Epochs
    _shards: Shards
    _tasks: Background

    def __post_init__(self) -> None:
        self.name = board_name(self._season.uid, self.earlier_revision)
        self.season_uid = self._season.uid
        # Held from reading `manifest` to publishing the next.
        self.lock = asyncio.Lock()
        self._state = BoardState.EMPTY
        self._manifest: Manifest | None = None
        self._as_of = 0
        # Why it is DAMAGED, or else why its last epoch failed.
        self._problem = ""
        self._published = Signal()
        self._pins: set[Pin] = set()
        self._advancing: asyncio.Task[None] | None = None
        # The shards' generation at which every piece of this manifest was seen to have a replica.
        self._whole_at: int | None = None

    @property
    def manifest(self) -> Manifest | None:
        return self._manifest

    @property
    def as_of(self) -> int:
        """The manifest has all that was acknowledged before this."""
        return self._as_of

    @property
    def problem(self) -> str:
        return self._problem

    @property
    def season(self) -> Season:
        """As it was last seen, if it has been deleted."""
        self._season = self._sources.catalog.by_uid.get(self.season_uid, self._season)
        return self._season

    @property
    def source(self) -> Source:
        season = self.season
        return self._sources.of(season, self.earlier_revision or season.revision)

    def source_of(self, manifest: Manifest) -> Source:
        """The one that the manifest was made from, though the season may have moved on."""
        return self._sources.of(self.season, manifest.revision)

    @property
    def label(self) -> str:
        revision = f" revision {self.earlier_revision}" if self.earlier_revision else ""
        return f"season {self.season.season_id}{revision}"

    def why_load(self) -> str:
        """Empty while epochs can advance it, and every piece has a replica."""
        if not self._manifest:
            return "it is not loaded"
        if self._state is BoardState.DAMAGED:
            return self._problem
        if self._whole_at != self._shards.generation:
            if not all(map(self._shards.has_replica, self._manifest.pieces)):
                return "a piece has no replica left"
            self._whole_at = self._shards.generation
        return ""

    def sound_manifest(self) -> Manifest:
        """One that an epoch or a copy may build on."""
        if not self._manifest or not self._state.runs_epochs:
            self._check_not_retired()
            raise Unavailable(f"{self.label} is being built: {self.why_load()}")
        return self._manifest

    def take_over(self, manifest: Manifest, as_of: int = 0) -> None:
        self._commit(manifest)
        self._as_of, self._problem = max(as_of, manifest.as_of), ""
        self._step(Trigger.LOADED)

    def observe(self, heads: Mapping[int, Watermark] | None, read_at: int) -> None:
        """Takes the heads that may have moved, as read after `read_at`, and starts an epoch."""
        if not self._manifest or not self._state.runs_epochs:
            return
        if self.source.has_more_than(self._manifest, heads):
            self._step(Trigger.SOURCE_MOVED)
        if self._state is BoardState.CURRENT:
            self._as_of = read_at
        elif not self._advancing or self._advancing.done():
            shown = dict(enumerate(self._manifest.watermarks))
            moved = [(head, shown.get(number, head)) for number, head in (heads or {}).items()]
            backlog = sum(max(new.position - old.position, 0) for new, old in moved)
            self._advancing = self._tasks.start(self._advance(backlog))

    async def run_epoch(self, expected_keys: int = 0) -> bool:
        """Under the lock. True if the board is then up to date."""
        source, published = self.source, self.sound_manifest()
        try:
            draft, is_last = await self._epochs.run(
                self.name, source, published, self._commit, expected_keys
            )
        except (Diverged, Mismatch) as error:
            metrics.WRONG_IN_EPOCH.inc()
            self.found_wrong(str(error))
            raise
        if source.is_live and self._manifest is not published:
            metrics.EVENT_TO_PUBLISH.observe((source.catalog.now() - self._as_of) / SECOND)
        self._as_of = max(self._as_of, draft.as_of)
        self._step(Trigger.CAUGHT_UP if is_last else Trigger.SOURCE_MOVED)
        return is_last

    async def caught_up(self, seconds: float, *, wait_for_load: bool = True) -> Manifest:
        """A manifest that has all that was in the ledger when this was called."""
        deadline = clock() + seconds
        while True:
            try:
                async with self.lock:
                    if await self.run_epoch() and not self.why_load():
                        return self.sound_manifest()
                cause = self.why_load() or "its backlog is long"
            except RankshardError as error:
                cause = str(error)
            is_hopeless = not wait_for_load and self.why_load()
            if clock() > deadline or is_hopeless or self._state is BoardState.RETIRED:
                raise Unavailable(f"{self.label} is not up to date: {cause}")
            await self._published.wait(tuning.RETRY_SECONDS)

    async def publish(
        self, draft: Manifest, *, is_reloaded: bool = False, forget_earlier: bool = False
    ) -> Manifest:
        """Under the lock: the same entries in other pieces, or a new copy from the ledger."""
        self._check_not_retired()
        draft = self.source.stamped(draft)
        on_commit = self.take_over if is_reloaded else self._commit
        return await self._epochs.publish(
            self.name, draft, self._manifest, on_commit, forget_earlier=forget_earlier
        )

    def found_wrong(self, why: str) -> None:
        _log.warning("%s must be built again: %s", self.label, why)
        self._problem = why
        self._step(Trigger.FOUND_WRONG)

    async def retire(self) -> None:
        """Returns once nothing more can be published."""
        async with self.lock:
            self._step(Trigger.UNLOADED)

    @property
    def is_pinned(self) -> bool:
        return bool(self._pins)

    @contextmanager
    def pinned(self, watermarks: tuple[Watermark, ...] | None) -> Iterator[Pin]:
        self._pins.add(pin := Pin(watermarks))
        try:
            yield pin
        finally:
            self._pins.discard(pin)

    @asynccontextmanager
    async def pinned_from_now(self) -> AsyncIterator[Pin]:
        with self.pinned(None) as pin:
            pin.watermarks = await self._sources.ledger.outbox.heads(self.season)
            yield pin

    def trim_position(self, partition: int, head: Watermark) -> int:
        """No epoch and no build of a live board needs the outbox before this."""
        manifest, position = self._manifest, 0
        if manifest and self._state.runs_epochs and not manifest.is_final:
            position = manifest.watermarks[partition].position
        if self.why_load():
            position = max(position, head.position - tuning.STRANDED_KEYS)
        pinned = [pin.watermarks[partition].position if pin.watermarks else 0 for pin in self._pins]
        return min([position, *pinned])

    async def _advance(self, expected_keys: int) -> None:
        problem, is_current = "", False
        try:
            while not is_current:
                async with self.lock:
                    is_current = await self.run_epoch(expected_keys)
        except RankshardError as error:
            metrics.EPOCH_FAILURES.inc()
            if (problem := str(error)) != self._problem:
                _log.warning("an epoch of %s failed: %s", self.label, error)
        if self._state.runs_epochs:
            self._problem = problem

    def _commit(self, manifest: Manifest) -> None:
        self._manifest, self._whole_at = manifest, None
        self._published.notify()

    def _step(self, trigger: Trigger) -> None:
        self._state = next_state(self._state, trigger)

    def _check_not_retired(self) -> None:
        if self._state is BoardState.RETIRED:
            raise Unavailable(f"{self.label} has been unloaded")
