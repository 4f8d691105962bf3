"""Where a board's entries come from: a live season's partitions, or a stored revision."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from rankshard.errors import FailedPrecondition, Unavailable
from rankshard.failpoints import Failpoint
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.outbox import Diverged, Tail
from rankshard.ledger.scans import Scan
from rankshard.model.manifest import Manifest
from rankshard.model.season import Season, Watermark
from rankshard.v1.seasons_pb2 import STATE_FINAL
from rankshard_coordinator.epochs.routing import content_of


@dataclass(frozen=True)
class Increment:
    delta: Delta
    # The manifest that was given, but saying where in the ledger the delta leads.
    leads_to: Manifest
    # Whether that is all that the source has.
    is_last: bool = True


@dataclass(slots=True)
class Source(ABC):
    # A live board is always loaded and follows the outbox. A revision is loaded while it is read.
    is_live: ClassVar[bool]
    season: Season
    ledger: Ledger
    catalog: Catalog

    @abstractmethod
    def has_more_than(self, manifest: Manifest, heads: Mapping[int, Watermark] | None) -> bool:
        """`heads` has the partitions that may have moved, or is None if they cannot be read."""

    @abstractmethod
    async def read(self, after: Manifest, up_to: Manifest | None, expected_keys: int) -> Increment:
        """One epoch's worth. Raises Diverged if the ledger does not follow on from `after`."""

    @abstractmethod
    def scan(self, replay: bool) -> AbstractAsyncContextManager[Scan]:
        """All of its entries."""

    async def rest_of(self, scan: Scan, scanned: Manifest) -> Increment:
        """What a board that has the scan's chunks still lacks."""
        return Increment(NO_DELTA, scanned)

    @abstractmethod
    def back_to(self, manifest: Manifest, scan: Scan) -> AsyncIterator[Delta]:
        """What turns the chunks of a later scan into the entries of the manifest."""

    @abstractmethod
    def must_advance(self, draft: Manifest, published: Manifest | None) -> bool:
        """Whether a new copy of the board is too far behind to be published."""

    @abstractmethod
    def stamped(self, draft: Manifest) -> Manifest:
        """Ready to publish. Raises if the season has gone past it."""

    def check_replayable(self) -> None:
        if not self.is_live:
            cause = "its stored revision is used, not its events"
            raise FailedPrecondition(f"season {self.season.season_id} is FINAL: {cause}")

    def _overtaken(self) -> Unavailable:
        return Unavailable(f"season {self.season.season_id} has become FINAL meanwhile")


@dataclass(slots=True)
class LiveSource(Source):
    is_live = True
    epoch_changes: int

    def has_more_than(self, manifest: Manifest, heads: Mapping[int, Watermark] | None) -> bool:
        if heads is None or manifest.state != self.season.state:
            return True
        return any(head != manifest.watermarks[number] for number, head in heads.items())

    async def read(self, after: Manifest, up_to: Manifest | None, expected_keys: int) -> Increment:
        if after.is_final:
            raise Diverged("the ledger has gone back to before the close")
        if up_to and up_to.is_final:
            raise self._overtaken()
        # Taken first, so that whatever was acknowledged before it is in what is read next.
        as_of = self.catalog.read_at
        tail = await self._tail(after.watermarks, up_to.watermarks if up_to else (), expected_keys)
        if tail.cut_at is not None:
            as_of = min(as_of, tail.cut_at)
        leads_to = replace(after, watermarks=tail.watermarks, as_of=max(as_of, after.as_of))
        return Increment(Failpoint.OUTBOX_CHANGES.alter(tail.delta), leads_to, tail.cut_at is None)

    @asynccontextmanager
    async def scan(self, replay: bool) -> AsyncIterator[Scan]:
        async with self.ledger.scans.standings(self.season, replay=replay) as scan:
            # Erasing and pruning change a FINAL season's standings, and its outbox does not say so.
            await self.catalog.refresh([self.season.uid])
            if self.catalog.by_uid.get(self.season.uid, self.season).is_final:
                raise self._overtaken()
            yield scan

    async def back_to(self, manifest: Manifest, scan: Scan) -> AsyncIterator[Delta]:
        reached = manifest.watermarks
        while reached != scan.watermarks:
            tail = await self._tail(reached, scan.watermarks)
            if tail.watermarks == reached:
                raise Unavailable("the ledger has gone back during the comparison")
            yield -tail.delta
            reached = tail.watermarks

    def must_advance(self, draft: Manifest, published: Manifest | None) -> bool:
        pairs = zip(draft.watermarks, published.watermarks if published else (), strict=False)
        return draft.is_final or any(new.position < old.position for new, old in pairs)

    def stamped(self, draft: Manifest) -> Manifest:
        # A restore may have undone the close. The next epoch then has the board loaded again.
        return draft if draft.is_final else replace(draft, state=self.season.state)

    async def _tail(
        self, after: Sequence[Watermark], up_to: Sequence[Watermark], expected_keys: int = 0
    ) -> Tail:
        # A change is a removal and an addition.
        weight = self.season.rules.key_format.entry_weight
        room = max(1, 2 * self.epoch_changes // len(after) // weight)
        until = [each.position + room for each in after]
        if up_to:
            until = [min(high, each.position) for high, each in zip(until, up_to, strict=True)]
        expected_keys = min(expected_keys, 2 * self.epoch_changes)
        return await self.ledger.outbox.read(self.season, after, until, expected_keys)


@dataclass(slots=True)
class RevisionSource(Source):
    is_live = False
    number: int

    def has_more_than(self, manifest: Manifest, heads: Mapping[int, Watermark] | None) -> bool:
        season = self.season
        # After a restore, another revision may have taken the number.
        if self.number == season.revision and season.finalized_at not in (0, manifest.as_of):
            return True
        shown = manifest.revision, manifest.final_version, manifest.rewrites
        return shown != (self.number, season.final_version, season.rewrites)

    async def read(self, after: Manifest, up_to: Manifest | None, expected_keys: int) -> Increment:
        if not up_to and not self.has_more_than(after, None):
            return Increment(NO_DELTA, after)
        stored, uid = self.ledger.revisions, self.season.uid
        revisions = await stored.of_season(uid)
        # The board of a season that has just closed holds revision 1.
        start, end = after.revision or 1, up_to.revision if up_to else self.number
        content = Watermark(0, 0, *content_of(after.watermarks))
        if not start <= end <= len(revisions) or revisions[start - 1].watermark != content:
            raise Diverged("its stored revision has been rewritten")
        last = revisions[end - 1]
        leads_to = _as_revision(after, self.season, end, last.watermark, last.finalized_at)
        return Increment(await stored.changes(uid, start, end), leads_to)

    def scan(self, replay: bool) -> AbstractAsyncContextManager[Scan]:
        return self.ledger.scans.revision(self.season.uid, self.number)

    async def rest_of(self, scan: Scan, scanned: Manifest) -> Increment:
        # The scan may have seen an erasure that the catalog has not, which would look like damage.
        await self.catalog.refresh()
        [content] = scan.watermarks
        leads_to = _as_revision(scanned, scan.season, self.number, content, scan.finalized_at)
        return Increment(scan.amendments, leads_to)

    async def back_to(self, manifest: Manifest, scan: Scan) -> AsyncIterator[Delta]:
        if scan.season.rewrites != manifest.rewrites:
            raise Unavailable("a player was erased during the comparison; run it again")
        yield scan.amendments

    def must_advance(self, draft: Manifest, published: Manifest | None) -> bool:
        return self.stamped(draft).revision != self.number

    def stamped(self, draft: Manifest) -> Manifest:
        if not draft.is_final:
            raise self._overtaken()
        return draft


@dataclass(frozen=True)
class Sources:
    ledger: Ledger
    catalog: Catalog
    epoch_changes: int

    def of(self, season: Season, revision: int) -> Source:
        """Revision 0 is the live season."""
        if revision:
            return RevisionSource(season, self.ledger, self.catalog, revision)
        return LiveSource(season, self.ledger, self.catalog, self.epoch_changes)


def _as_revision(
    manifest: Manifest, season: Season, number: int, content: Watermark, finalized_at: int
) -> Manifest:
    return replace(
        manifest,
        watermarks=(content,),
        as_of=finalized_at,
        state=STATE_FINAL,
        revision=number,
        final_version=season.final_version,
        rewrites=season.rewrites,
    )
