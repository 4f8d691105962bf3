"""Compares one version of a board with the ledger, while epochs and reads go on."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from rankshard.columns import CHECKSUM_MODULUS, Keys
from rankshard.delta import Delta
from rankshard.errors import Unavailable
from rankshard.internal.v2.cluster_pb2 import AuditResponse
from rankshard.manifest import Holder, Manifest, Piece, total_checksum
from rankshard.ranking import Rows
from rankshard.reader import BoardReader
from rankshard.tasks import all_of, offload
from rankshard.v1.operations_pb2 import Check
from rankshard_coordinator import epoch, metrics
from rankshard_coordinator.board import Board
from rankshard_coordinator.build import Report, holding, scan_of
from rankshard_coordinator.tally import Tally
from rankshard_coordinator.term import Term

TOP = 100
# A view is cut into up to this many strata, and each is probed.
STRATA = 128
PROBE_ENTRIES = 3


@dataclass(frozen=True)
class Audited:
    number: int
    piece: Piece
    holder: Holder
    found: AuditResponse

    @property
    def label(self) -> str:
        kind = "directory piece" if self.piece.is_directory else "bucket"
        return f"{kind} {self.number + 1} on {self.holder.shard}"

    def agrees_with(self, piece: Piece) -> bool:
        return (self.found.count, self.found.checksum) == (piece.count, piece.checksum)


async def audit(term: Term, manifest: Manifest, report: Report) -> list[Audited]:
    audits: list[Audited] = []
    for pieces in (manifest.buckets, manifest.directory):
        for number, piece in enumerate(pieces):
            report(
                "auditing shards", len(audits), sum(len(each.holders) for each in manifest.pieces)
            )
            replies = await all_of(*(term.shards.audit(piece, one) for one in piece.holders))
            if not all(reply.held for reply in replies):
                raise Unavailable("a replica was lost during the comparison; run it again")
            audits += [
                Audited(number, piece, *pair) for pair in zip(piece.holders, replies, strict=True)
            ]
    return audits


async def probe(reader: BoardReader) -> list[Rows]:
    """The top of the board first, then a few entries from each stratum of each view."""
    totals = reader.manifest.totals
    reads = [reader.page(0, 0, TOP)]
    for view, total in enumerate(totals):
        strata = min(1 + STRATA * total // max(totals[0], 1), total // TOP + bool(view and total))
        starts = [total * (2 * stratum + 1) // (2 * strata) for stratum in range(strata)]
        reads += [reader.page(view, start, start + PROBE_ENTRIES) for start in starts]
    return await all_of(*reads)


async def look_up(reader: BoardReader, view: int, player_ids: Keys) -> list[tuple[bytes, int, int]]:
    """The key, rank and position of each player who is found, by way of the directory."""
    _, rows = await reader.players(view, player_ids, with_positions=True)
    return as_tuples(rows)


def as_tuples(rows: Rows) -> list[tuple[bytes, int, int]]:
    return sorted(
        zip(rows.keys.tolist(), rows.ranks.tolist(), rows.positions.tolist(), strict=True)
    )


async def reconcile(
    board: Board,
    manifest: Manifest,
    report: Report,
    replay: bool = False,
    keep: Callable[[Keys], Awaitable[None]] | None = None,
) -> list[Check]:
    """The caller has pinned the outbox at the manifest. `keep` is given the ledger's entries."""
    term, key_format = board.term, manifest.rules.key_format
    reader = term.reader(manifest)

    async def is_found_again(rows: Rows) -> bool:
        view = int(key_format.views(rows.keys)[0]) if len(rows.keys) else 0
        return await look_up(reader, view, key_format.player_ids(rows.keys)) == as_tuples(rows)

    async with holding(term, manifest.pieces), term.scan_turns.for_size(manifest.totals[0]):
        audits = await audit(term, manifest, report)
        probes = await probe(reader)
        unfindable = (await all_of(*map(is_found_again, probes))).count(False)
    tally = Tally(manifest, probes)
    async with term.scan_turns.for_size(manifest.totals[0]):
        await _add_ledger(board, manifest, tally, report, replay, keep)
    checks = _compare(manifest, audits, probes, unfindable, tally)
    metrics.WRONG_IN_RECONCILE.inc(bool(failures(checks)))
    return checks


async def _add_ledger(
    board: Board,
    manifest: Manifest,
    tally: Tally,
    report: Report,
    replay: bool,
    keep: Callable[[Keys], Awaitable[None]] | None,
) -> None:
    async def add(entries: Delta) -> None:
        await offload(len(entries), partial(tally.add, entries))

    async with scan_of(board, manifest.revision, replay) as scan:
        async for chunk in scan.chunks:
            await add(Delta.adding(chunk))
            if keep:
                await keep(chunk)
            report("reading the ledger", tally.manifest.totals[0], manifest.totals[0])
    await add(scan.amendments)
    # The scan is of a later moment than the manifest, so what came between is taken back.
    marks = manifest.marks
    while not manifest.revision and marks != scan.marks:
        tail = await epoch.read_tail(board.term, board.season, marks, scan.marks)
        if tail.marks == marks:
            raise Unavailable("the ledger has gone back during the comparison")
        await add(-tail.delta)
        marks = tail.marks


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
        return Check(
            name=name,
            passed=not wrong,
            detail=f"wrong in {', '.join(wrong[:5])}" if wrong else summary,
        )

    def probed(name: str, pages: Sequence[Rows], also_wrong: int = 0) -> Check:
        wrong = also_wrong + sum(map(tally.count_wrong, pages))
        count = sum(len(rows.keys) for rows in pages)
        return Check(name=name, passed=not wrong, detail=f"{wrong} of {count} differ")

    first_replicas = [each for each in audits if each.holder == each.piece.holders[0]]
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
            f"{total_checksum(ledger.buckets):016x}",
        ),
        probed(f"top {TOP}", probes[:1]),
        probed("sampled ranks", probes[1:], unfindable),
    ]


def failures(checks: Sequence[Check]) -> str:
    failed = [check for check in checks if not check.passed]
    return "; ".join(f"{check.name}: {check.detail or 'differs'}" for check in failed)
