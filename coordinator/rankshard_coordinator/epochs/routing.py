"""Cuts a change to a board into a change for each piece, and works out what each must then hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from rankshard.errors import FailedPrecondition
from rankshard.failpoints import Failpoint
from rankshard.keys.columns import CHECKSUM_MODULUS, by_range
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.formats import KeyFormat, entry_checksum
from rankshard.model.manifest import Manifest, Piece, total_checksum
from rankshard.model.season import Watermark


class Mismatch(FailedPrecondition):
    """Two things that must hold the same entries do not."""


@dataclass(frozen=True)
class Routed:
    # With the new counts and checksums, and the replicas as they were.
    manifest: Manifest
    # One for each of its pieces.
    shares: list[Delta]
    bucket_keys: Delta


def route(manifest: Manifest, entries: Delta) -> Routed:
    """Keys that fall between the pieces of a partial build are left out."""
    key_format = manifest.rules.key_format
    bucket_keys = key_format.for_buckets(entries)
    shares: list[Delta] = []
    if manifest.buckets:
        shares += share_out(manifest.buckets, bucket_keys)
    if manifest.directory:
        shares += share_out(
            manifest.directory, key_format.for_directory(entries, manifest.season_uid)
        )
    pieces = [grown(key_format, *pair) for pair in zip(manifest.pieces, shares, strict=True)]
    totals = [manifest.totals[0] + entries.count]
    if len(manifest.totals) > 1:
        views = key_format.in_buckets.views(bucket_keys.keys)
        by_view = np.bincount(views, bucket_keys.signs, len(manifest.totals))
        totals += (by_view.astype(np.int64) + manifest.totals)[1:].tolist()
    surplus = manifest.bucket_surplus
    if key_format.group_views:
        in_buckets = key_format.checksum(bucket_keys.keys, bucket_keys.signs, is_directory=False)
        surplus = (surplus + in_buckets - entry_checksum(entries)) % CHECKSUM_MODULUS
    after = replace(with_pieces(manifest, pieces), totals=tuple(totals), bucket_surplus=surplus)
    return Routed(after, shares, bucket_keys)


def share_out(pieces: Sequence[Piece], keys: Delta) -> list[Delta]:
    edges = sorted({edge for piece in pieces for edge in (piece.low, piece.high) if edge})
    if not edges or not len(keys):
        return [keys] * len(pieces)
    order, starts = by_range(np.array(edges), keys.keys)
    grouped = Delta(keys.keys.take(order), keys.signs.take(order))
    slot_of = {edge: slot for slot, edge in enumerate([b"", *edges])}
    own = [slot_of[piece.low] for piece in pieces]
    return [grouped[starts[slot] : starts[slot + 1]] or NO_DELTA for slot in own]


def grown(key_format: KeyFormat, piece: Piece, share: Delta) -> Piece:
    if not len(share):
        return piece
    checksum = piece.checksum + key_format.checksum(share.keys, share.signs, piece.is_directory)
    return replace(piece, count=piece.count + share.count, checksum=checksum % CHECKSUM_MODULUS)


def with_pieces(manifest: Manifest, pieces: Sequence[Piece]) -> Manifest:
    ordered = sorted(pieces, key=lambda piece: piece.low)
    return replace(
        manifest,
        buckets=tuple(piece for piece in ordered if not piece.is_directory),
        directory=tuple(piece for piece in ordered if piece.is_directory),
    )


def content_of(parts: Sequence[Piece] | Sequence[Watermark]) -> tuple[int, int]:
    return sum(part.count for part in parts), total_checksum(parts)


def check_whole(manifest: Manifest) -> None:
    """The buckets, the directory and the ledger's heads must all agree."""
    count, checksum = content_of(manifest.watermarks)
    in_buckets = (checksum + manifest.bucket_surplus) % CHECKSUM_MODULUS
    agree = (
        manifest.totals[0] == count
        and content_of(manifest.directory) == (count, checksum)
        and content_of(manifest.buckets) == (sum(manifest.totals), in_buckets)
    )
    if not Failpoint.SUMS_AGREE.alter(agree):
        raise Mismatch(
            f"the board has {manifest.totals[0]:,} players with checksum "
            f"{total_checksum(manifest.directory):x}, and the ledger's heads say {count:,} "
            f"with {checksum:x}"
        )


def splice(published: Manifest, new: Sequence[Piece], old: Sequence[Piece]) -> Manifest:
    """Puts adjacent new pieces in place of the published ones over the same range."""
    if content_of(new) != content_of(old):
        raise Mismatch("the new pieces differ from those that they replace")
    return with_pieces(
        published, [*(piece for piece in published.pieces if piece not in old), *new]
    )
