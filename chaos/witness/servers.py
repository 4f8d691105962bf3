"""What the shards prepare, and what the leaders publish."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from chaos.checker import history
from chaos.checker.history import Cut, JournalRecord, PieceClaim
from rankshard.control.store import Stored
from rankshard.failpoints import Failpoint
from rankshard.model.manifest import Manifest, decode_manifest


def watching_shards(
    record: Callable[[JournalRecord], None], now: Callable[[], float]
) -> list[AbstractContextManager[None]]:
    def note(asked: Sequence[Any], receipts: Sequence[Any]) -> None:
        for each, receipt in zip(asked, receipts, strict=True):
            if each.version and not receipt.refusal:
                content = receipt.count, receipt.checksum
                record(history.Prepared(now(), each.replica, each.version, content))

    return [Failpoint.EPOCH_PREPARED.armed(note), Failpoint.REPLICAS_FILLED.armed(note)]


def proposal(at: float, stored: Stored) -> history.Proposed:
    manifest = decode_manifest(stored.body)
    pieces = [
        PieceClaim(
            (piece.count, piece.checksum), [(one.replica_id, one.version) for one in piece.replicas]
        )
        for piece in manifest.pieces
    ]
    version = manifest.leaderboard_version
    return history.Proposed(at, manifest.season_uid, version, _cut_of(manifest), pieces)


def publication(at: float, sent_at: float, stored: Stored) -> history.Published:
    manifest = decode_manifest(stored.body)
    where = manifest.season_uid, stored.board, stored.version
    return history.Published(at, sent_at, *where, _cut_of(manifest))


def _cut_of(manifest: Manifest) -> Cut:
    if manifest.is_final:
        return Cut(revision=manifest.revision)
    return Cut(tuple(each.position for each in manifest.watermarks))
