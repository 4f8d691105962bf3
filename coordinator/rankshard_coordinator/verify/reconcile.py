"""Compares one version of a board with the ledger, while epochs and reads go on."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import AuditResponse
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys
from rankshard.keys.delta import Delta
from rankshard.model.manifest import Manifest, Piece, ReplicaRef, total_checksum
from rankshard.model.ranking import Rows
from rankshard.read.reader import BoardReader
from rankshard.runtime.tasks import all_of, offload
from rankshard.v1.operations_pb2 import Check
from rankshard_coordinator import metrics, tuning
from rankshard_coordinator.builds.filling import BuildSlots, Report
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.verify.tally import Tally


@dataclass(frozen=True)
class Audited:
    number: int
    piece: Piece
    replica: ReplicaRef
    found: AuditResponse

    @property
    def label(self) -> str:
        kind = "directory piece" if self.piece.is_directory else "bucket"
        return f"{kind} {self.number + 1} on {self.replica.shard}"

    def agrees_with(self, piece: Piece) -> bool:
        return (self.found.count, self.found.checksum) == (piece.count, piece.checksum)

    @property
    def is_sound(self) -> bool:
        return not self.found.defects and self.agrees_with(self.piece)


@dataclass(frozen=True)
class Reconciler:
    shards: Shards
    scan_slots: BuildSlots

    async def reconcile(
        self, board: Board, manifest: Manifest, report: Report, replay: bool
    ) -> list[Check]:
        """With a scan of its source. The caller has pinned the outbox at the manifest."""
        source = board.source_of(manifest)

        async def scanned() -> AsyncGenerator[Delta]:
            async with source.scan(replay) as scan:
                async for chunk in scan.chunks:
                    yield Delta.adding(chunk)
            async for delta in source.back_to(manifest, scan):
                yield delta

        async with aclosing(scanned()) as entries:
            checks = await self.reconcile_with(manifest, entries, report)
        metrics.WRONG_IN_RECONCILE.inc(bool(failures(checks)))
        return checks

    async def reconcile_with(
        self, manifest: Manifest, entries: AsyncIterator[Delta], report: Report
    ) -> list[Check]:
        reader = self.shards.reader(manifest)
        key_format, total = reader.format, manifest.totals[0]
        size = total * manifest.rules.key_format.entry_weight

        async def is_found_again(rows: Rows) -> bool:
            view = int(key_format.views(rows.keys)[0]) if len(rows.keys) else 0
            return await look_up(reader, view, key_format.player_ids(rows.keys)) == as_tuples(rows)

        with self.shards.holding(manifest.pieces):
            async with self.scan_slots.for_size(size):
                audits = await self.audit(manifest, report)
                probes = await probe(reader)
                unfindable = (await all_of(*map(is_found_again, probes))).count(False)
        tally = Tally(manifest, probes)
        async with self.scan_slots.for_size(size):
            async for delta in entries:
                await offload(len(delta), partial(tally.add, delta))
                report("reading the ledger", tally.manifest.totals[0], total)
        return _compare(manifest, audits, probes, unfindable, tally)

    async def audit(self, manifest: Manifest, report: Report) -> list[Audited]:
        audits: list[Audited] = []
        total = sum(len(piece.replicas) for piece in manifest.pieces)
        for number, piece in (*enumerate(manifest.buckets), *enumerate(manifest.directory)):
            report("auditing shards", len(audits), total)
            replies = await all_of(*(self.shards.audit(piece, one) for one in piece.replicas))
            if not all(reply.held for reply in replies):
                raise Unavailable("a replica was lost during the comparison; run it again")
            pairs = zip(piece.replicas, replies, strict=True)
            audits += [Audited(number, piece, *pair) for pair in pairs]
        return audits


async def probe(reader: BoardReader) -> list[Rows]:
    """The top of the board first, then a few entries from each stratum of each view.

    In the view of a grouping, those are ranked in their groups.
    """
    totals = reader.manifest.totals
    reads = [reader.page(0, 0, tuning.PROBED_TOP)]
    for view, total in enumerate(totals):
        strata = min(
            1 + tuning.STRATA * total // max(totals[0], 1),
            total // tuning.PROBED_TOP + bool(view and total),
        )
        starts = [total * (2 * stratum + 1) // (2 * strata) for stratum in range(strata)]
        reads += [reader.page(view, start, start + tuning.PROBE_ENTRIES) for start in starts]
    return await all_of(*reads)


async def look_up(reader: BoardReader, view: int, player_ids: Keys) -> list[tuple[bytes, int, int]]:
    """The key, rank and position of each player who is found, by way of the directory."""
    _, rows = await reader.players(view, player_ids, with_positions=True)
    return as_tuples(rows)


def as_tuples(rows: Rows) -> list[tuple[bytes, int, int]]:
    columns = rows.keys, rows.ranks, rows.positions
    return sorted(zip(*(column.tolist() for column in columns), strict=True))


def _compare(
    manifest: Manifest,
    audits: Sequence[Audited],
    probes: Sequence[Rows],
    unfindable: int,
    tally: Tally,
) -> list[Check]:
    ledger = tally.manifest

    def expected(audited: Audited) -> Piece:
        return (ledger.directory if audited.piece.is_directory else ledger.buckets)[audited.number]

    def each_replica(name: str, is_right: Callable[[Audited], bool], summary: str) -> Check:
        wrong = [audited.label for audited in audits if not is_right(audited)]
        detail = f"wrong in {', '.join(wrong[:5])}" if wrong else summary
        return Check(name=name, passed=not wrong, detail=detail)

    def probed(name: str, pages: Sequence[Rows], also_wrong: int = 0) -> Check:
        wrong = also_wrong + sum(map(tally.count_wrong, pages))
        count = sum(len(rows.keys) for rows in pages)
        return Check(name=name, passed=not wrong, detail=f"{wrong} of {count} differ")

    first_replicas = [each for each in audits if each.replica == each.piece.replicas[0]]
    score_sums = {
        sum(each.found.score_sum for each in first_replicas if each.piece.is_directory == kind)
        % CHECKSUM_MODULUS
        for kind in (False, True)
    }
    return [
        Check(
            name="player count",
            passed=manifest.totals == ledger.totals,
            detail=f"{manifest.totals[0]:,} on the board, {ledger.totals[0]:,} in the ledger",
        ),
        each_replica(
            "bucket counts",
            lambda each: each.found.count == each.piece.count == expected(each).count,
            f"{len(manifest.buckets)} buckets and {len(manifest.directory)} directory pieces",
        ),
        Check(name="score sum", passed=score_sums == {tally.score_sum}),
        each_replica("duplicates", lambda each: not each.found.defects, "none"),
        each_replica(
            "checksums",
            lambda each: each.agrees_with(each.piece) and each.agrees_with(expected(each)),
            f"{total_checksum(ledger.directory):016x}",
        ),
        probed(f"top {tuning.PROBED_TOP}", probes[:1]),
        probed("sampled ranks", probes[1:], unfindable),
    ]


def failures(checks: Sequence[Check]) -> str:
    failed = [check for check in checks if not check.passed]
    return "; ".join(f"{check.name}: {check.detail or 'differs'}" for check in failed)
