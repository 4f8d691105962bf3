"""The one key: bytes whose order is the board's order.

    entry key         [view] score [time] player_id      the view is the player's region, or 0
    bucket keys       the entry key in view 0, and again in the player's region if they have one
    directory record  the id's hash, then the entry key

Numbers are big-endian. The season's order is folded into the score, so lower is always better.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankshard.columns import Ints, Keys, Signs, Words, hashes, side_by_side, signed_sum, tail
from rankshard.delta import Delta

GLOBAL_VIEW = 0
HASH_BYTES = 4

Hashes = NDArray[np.uint32]


def player_hashes(player_ids: Keys, season_uid: int) -> Hashes:
    """Salted, so that nobody can choose ids that crowd one spot of the directory."""
    return (hashes(player_ids, season_uid) >> 32).astype(np.uint32)


def record_hashes(records: Keys) -> NDArray[Any]:
    return records.getfield(">u4")


@dataclass(frozen=True)
class KeyFormat:
    has_regions: bool = False
    has_times: bool = False
    descending: bool = True

    @cached_property
    def score_offset(self) -> int:
        return 2 * self.has_regions

    @cached_property
    def head_bytes(self) -> int:
        """The length of all that comes before the id."""
        return self.score_offset + 8 + 8 * self.has_times

    @cached_property
    def _flip(self) -> np.uint64:
        return np.uint64(2**63 - 1 if self.descending else 2**63)

    def fold(self, scores: ArrayLike) -> Words:
        return np.asarray(scores, np.int64).view(np.uint64) ^ self._flip

    def unfold(self, folded: Words) -> Ints:
        return (folded ^ self._flip).view(np.int64)

    def entries(
        self, player_ids: Keys, scores: ArrayLike, times: ArrayLike, views: ArrayLike
    ) -> Keys:
        columns: list[NDArray[Any]] = [self.fold(scores).astype(">u8")]
        if self.has_regions:
            columns.insert(0, np.asarray(views, ">u2"))
        if self.has_times:
            columns.append(np.asarray(times, ">i8"))
        return side_by_side(*columns, player_ids)

    def score_starts(self, view: int, folded: Words) -> Keys:
        """For each score, a bound that comes just before all of the view's keys with that score."""
        scores = folded.astype(">u8")
        return (
            side_by_side(np.array([view], ">u2"), scores) if self.has_regions else scores.view("S8")
        )

    def views(self, keys: Keys) -> NDArray[Any]:
        return keys.getfield(">u2") if self.has_regions else np.zeros(len(keys), np.uint16)

    def folded_scores(self, keys: Keys) -> Words:
        return keys.getfield(">u8", self.score_offset).astype(np.uint64)

    def scores(self, keys: Keys) -> Ints:
        return self.unfold(self.folded_scores(keys))

    def times(self, keys: Keys) -> Ints:
        return keys.getfield(">i8", self.score_offset + 8).astype(np.int64)

    def player_ids(self, keys: Keys) -> Keys:
        return tail(keys, self.head_bytes)

    def in_view(self, keys: Keys, view: int) -> Keys:
        if not self.has_regions:
            return keys
        moved = keys.copy()
        moved.setfield(view, ">u2")
        return moved

    def for_buckets(self, entries: Delta) -> Delta:
        if not self.has_regions:
            return entries
        everyone = Delta(self.in_view(entries.keys, GLOBAL_VIEW), entries.signs)
        return Delta.join([everyone, entries[self.views(entries.keys) != GLOBAL_VIEW]])

    def for_directory(self, entries: Delta, season_uid: int) -> Delta:
        hashed = player_hashes(self.player_ids(entries.keys), season_uid).astype(">u4")
        return Delta(side_by_side(hashed, entries.keys), entries.signs)

    def checksum(self, keys: Keys, signs: Signs | None, is_directory: bool) -> int:
        """A piece's share of the board's checksum, which is the sum of the entry keys' hashes.

        The buckets add up to it, as does the directory: a regional key counts for its own hash
        less that of its twin in the global view.
        """
        if is_directory:
            return signed_sum(hashes(tail(keys, HASH_BYTES)), signs)
        hashed = hashes(keys)
        if self.has_regions:
            regional = self.views(keys) != GLOBAL_VIEW
            hashed[regional] -= hashes(self.in_view(keys[regional], GLOBAL_VIEW))
        return signed_sum(hashed, signs)


def entry_checksum(entries: Delta) -> int:
    return signed_sum(hashes(entries.keys), entries.signs)
