"""One board under the leader: its published manifest, and the epochs that replace it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

from msgspec.structs import replace

from rankshard.errors import RankshardError, Unavailable
from rankshard.ledger.outbox import Diverged
from rankshard.manifest import Manifest, board_name, total_checksum
from rankshard.season import SECOND, Mark, Season
from rankshard.tasks import Signal, clock
from rankshard.v1.seasons_pb2 import STATE_FINAL
from rankshard_coordinator import epoch, metrics
from rankshard_coordinator.routing import Mismatch, check_whole
from rankshard_coordinator.term import Term

# How much of a partition's outbox waits, in keys, for a board that no epoch can advance. If the
# board comes back after more than this, it is loaded again.
STRANDED_KEYS = 2_000_000

_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Pin:
    """Keeps the outbox from these marks on, or all of it."""

    marks: tuple[Mark, ...] | None


class Board:
    def __init__(
        self, term: Term, season: Season, earlier_revision: int, manifest: Manifest | None
    ) -> None:
        self.term = term
        self.name = board_name(season.uid, earlier_revision)
        self.season_uid = season.uid
        self.earlier_revision = earlier_revision
        self.manifest = manifest
        # Held from reading `manifest` to publishing the next.
        self.lock = asyncio.Lock()
        self.changed = Signal()
        self.as_of = manifest.as_of if manifest else 0
        # Stays set until an epoch has reached the heads.
        self.is_behind = True
        # Why the manifest cannot be advanced, and must be replaced from the ledger.
        self.damage = ""
        # Why the last epoch failed.
        self.problem = ""
        self._season = season
        self._pins: set[Pin] = set()
        self._advancing: asyncio.Task[None] | None = None
        self._whole_at_generation = -1
        self._is_retired = False

    @property
    def season(self) -> Season:
        self._season = self.term.catalog.by_uid.get(self._season.uid, self._season)
        return self._season

    @property
    def label(self) -> str:
        revision = f" revision {self.earlier_revision}" if self.earlier_revision else ""
        return f"season {self.season.season_id}{revision}"

    def why_rebuild(self) -> str:
        """Empty while every piece has a replica that can be advanced."""
        shards = self.term.shards
        if not self.manifest or self.damage:
            return self.damage or "it is not loaded"
        if self._whole_at_generation != shards.generation:
            if not all(any(map(shards.is_live, piece.holders)) for piece in self.manifest.pieces):
                return "a piece has no replica left"
            self._whole_at_generation = shards.generation
        return ""

    def observe(self, season: Season, heads: dict[int, Mark] | None, read_at: int) -> None:
        """Takes the heads that may have moved, as read after `read_at`, and starts an epoch."""
        live, backlog = self.manifest, 0
        if not live or self.damage:
            return
        if season.revision or live.revision:
            self.is_behind |= self._revision_is_outdated(season, live)
        else:
            self.is_behind |= live.state != season.state
            for partition, head in heads.items() if heads else ():
                self.is_behind |= head != live.marks[partition]
                backlog += head.position - live.marks[partition].position
        if not self.is_behind:
            self.as_of = read_at
        elif not self._advancing or self._advancing.done():
            self._advancing = self.term.background.start(self._advance(max(backlog, 0)))

    async def step(self, backlog: int = 0) -> bool:
        """Runs one epoch, under the lock. True if the board is then up to date."""
        season, live = self.season, self.manifest
        if not live or self.damage:
            raise Unavailable(f"{self.label} is being built: {self.why_rebuild()}")
        try:
            if season.revision:
                if self._revision_is_outdated(season, live):
                    await self.publish(await self.amended(live))
                is_current = True
            elif live.revision:
                raise Diverged("the ledger has gone back to before the close")
            else:
                next_, is_current = await epoch.follow(self.term, season, live, expected=backlog)
                if next_.marks != live.marks or live.state != season.state:
                    await self.publish(next_)
                    waited = self.term.catalog.now() - self.as_of
                    metrics.EVENT_TO_PUBLISH.observe(waited / SECOND)
                self.as_of = max(self.as_of, next_.as_of)
        except (Diverged, Mismatch) as error:
            self.damage = str(error)
            metrics.WRONG_IN_EPOCH.inc()
            _log.warning("%s must be built again: %s", self.label, error)
            raise
        self.is_behind = not is_current
        return is_current

    async def publish(self, manifest: Manifest, *, forget_earlier: bool = False) -> Manifest:
        """Under the lock."""
        season, live = self.season, self.manifest
        if self._is_retired:
            raise Unavailable(f"{self.label} has been unloaded")
        if season.revision and not manifest.revision:
            raise Unavailable(f"{self.label} has become FINAL meanwhile")
        check_whole(manifest)
        version = self.term.next_version()
        manifest = replace(
            manifest,
            version=version,
            state=STATE_FINAL if manifest.revision else season.state,
            oldest_version=version if forget_earlier else live.oldest_version if live else 0,
        )

        async def commit() -> None:
            await self.term.publish(self.name, manifest, live.version if live else 0)
            self.manifest = manifest
            self._whole_at_generation = -1
            self.changed.notify()

        # A caller that is cancelled must not give up the lock while the write may still land.
        committing = self.term.background.start(commit())
        try:
            await asyncio.shield(committing)
        except asyncio.CancelledError:
            # It may be cancelled again while it waits.
            while not committing.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([committing])
            raise
        return manifest

    async def settled(self, seconds: float, *, wait_for_load: bool = True) -> Manifest:
        """A manifest that has all that was in the ledger when this was called."""
        deadline = clock() + seconds
        while True:
            try:
                async with self.lock:
                    if await self.step() and self.manifest and not self.why_rebuild():
                        return self.manifest
                cause = self.why_rebuild() or "its backlog is long"
            except RankshardError as error:
                cause = str(error)
            is_hopeless = self._is_retired or (not wait_for_load and self.why_rebuild())
            if clock() > deadline or is_hopeless:
                raise Unavailable(f"{self.label} is not up to date: {cause}")
            await self.changed.wait(0.2)

    async def retire(self) -> None:
        """Returns once nothing more can be published."""
        async with self.lock:
            self._is_retired = True

    @property
    def is_pinned(self) -> bool:
        return bool(self._pins)

    @contextmanager
    def pinned(self, marks: tuple[Mark, ...] | None) -> Iterator[Pin]:
        self._pins.add(pin := Pin(marks))
        try:
            yield pin
        finally:
            self._pins.discard(pin)

    @asynccontextmanager
    async def pinned_from_now(self) -> AsyncIterator[Pin]:
        with self.pinned(None) as pin:
            pin.marks = await self.term.ledger.outbox.heads(self.season)
            yield pin

    def trim_position(self, partition: int, head: Mark) -> int:
        """No epoch and no build needs the outbox before this."""
        live = self.manifest
        is_advanced = live and not self.damage and not live.revision
        position = live.marks[partition].position if live and is_advanced else 0
        if self.why_rebuild():
            position = max(position, head.position - STRANDED_KEYS)
        pinned = [pin.marks[partition].position if pin.marks else 0 for pin in self._pins]
        return min([position, *pinned])

    async def _advance(self, backlog: int) -> None:
        try:
            is_current = False
            while not is_current:
                async with self.lock:
                    is_current = await self.step(min(backlog, 2 * self.term.settings.epoch_changes))
            self.problem = ""
        except RankshardError as error:
            metrics.EPOCH_FAILURES.inc()
            if self.problem != str(error):
                _log.warning("an epoch of %s failed: %s", self.label, error)
            self.problem = str(error)

    def _revision_is_outdated(self, season: Season, live: Manifest) -> bool:
        wanted = self.earlier_revision or season.revision, season.final_version, season.rewrites
        # After a restore, another revision may have taken the number.
        is_replaced = not self.earlier_revision and season.finalized_at not in (0, live.as_of)
        return is_replaced or (live.revision, live.final_version, live.rewrites) != wanted

    async def amended(self, live: Manifest) -> Manifest:
        """Prepares the revision that this board should show, from an earlier one or the close."""
        season, stored = self.season, self.term.ledger.revisions
        revisions = await stored.of_season(season.uid)
        start, target = live.revision or 1, self.earlier_revision or season.revision
        content = Mark(count=live.totals[0], checksum=total_checksum(live.buckets))
        if not start <= target <= len(revisions) or revisions[start - 1].mark != content:
            raise Diverged("its stored revision has been rewritten")
        prepared = await epoch.prepare(
            self.term, live, await stored.changes(season.uid, start, target)
        )
        revision = revisions[target - 1]
        return as_revision(prepared, season, target, revision.mark, revision.finalized_at)


def as_revision(
    manifest: Manifest, season: Season, number: int, mark: Mark, as_of: int
) -> Manifest:
    return replace(
        manifest,
        marks=(mark,),
        as_of=as_of,
        revision=number,
        final_version=season.final_version,
        rewrites=season.rewrites,
    )
