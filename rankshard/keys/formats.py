"""The one key: bytes whose order is the board's order.

    entry key         [view] score [time] player_id      the view is the player's region, or 0
    bucket keys       the entry key in view 0, and again in the player's region if they have one
    directory record  the id's hash, then the entry key

What comes before the id is the key's head: a list of fields, in each of which lower comes first.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankshard.kernels.hashing import hashes
from rankshard.keys.columns import Ints, Keys, Signs, Words, side_by_side, signed_sum, tail
from rankshard.keys.delta import Delta

GLOBAL_VIEW = 0
HASH_BYTES = 4


@dataclass(frozen=True)
class Field:
    """A number, stored big-endian with the bits of `flip` inverted."""

    name: str
    size: int
    flip: int = 0

    def encode(self, values: ArrayLike) -> NDArray[Any]:
        flipped = np.array(values, np.int64, ndmin=1, copy=None).view(np.uint64) ^ np.uint64(
            self.flip
        )
        return flipped.astype(f">u{self.size}")


VIEW = Field("view", 2)
LOW_SCORE_FIRST = Field("score", 8, flip=2**63)
HIGH_SCORE_FIRST = Field("score", 8, flip=2**63 - 1)
TIME = Field("time", 8)


def player_hashes(player_ids: Keys, season_uid: int) -> NDArray[Any]:
    """Salted, so that nobody can choose ids that crowd one piece of the directory."""
    return (hashes(player_ids, season_uid) >> 32).astype(">u4")


@dataclass(frozen=True)
class KeyFormat:
    fields: tuple[Field, ...]
    # Whether keys with equal heads share a rank. If not, a rank is a position.
    shares_ranks: bool

    @cached_property
    def _places(self) -> dict[str, tuple[Field, int]]:
        offsets = accumulate((field.size for field in self.fields), initial=0)
        return {field.name: (field, at) for field, at in zip(self.fields, offsets, strict=False)}

    @cached_property
    def head_bytes(self) -> int:
        return sum(field.size for field in self.fields)

    @cached_property
    def view_bytes(self) -> int:
        """The length of the prefix that all keys of a view have. 0 if there is one view."""
        return self._places["score"][1]

    @cached_property
    def tie_bytes(self) -> int:
        """The length of the prefix that decides a tie. 0 if nobody ties."""
        return self.head_bytes if self.shares_ranks else 0

    @property
    def descending(self) -> bool:
        return HIGH_SCORE_FIRST in self.fields

    def entries(self, player_ids: Keys, **values: ArrayLike) -> Keys:
        """Takes a column, or one value for all, by each field's name. Others are not looked at."""
        return side_by_side(*(each.encode(values[each.name]) for each in self.fields), player_ids)

    def values(self, name: str, keys: Keys) -> Ints:
        """One field of each key, or zeros if this format lacks it."""
        if name not in self._places:
            return np.zeros(len(keys), np.int64)
        field, offset = self._places[name]
        stored: Words = keys.getfield(f">u{field.size}", offset)
        return (stored ^ np.uint64(field.flip)).view(np.int64)

    def views(self, keys: Keys) -> Ints:
        return self.values("view", keys)

    def scores(self, keys: Keys) -> Ints:
        return self.values("score", keys)

    def times(self, keys: Keys) -> Ints:
        return self.values("time", keys)

    def score_sum(self, keys: Keys, signs: Signs | None) -> int:
        return signed_sum(self.scores(keys).view(np.uint64), signs)

    def score_starts(self, view: int, scores: ArrayLike) -> Keys:
        """For each score, a bound that comes just before all of the view's keys with that score."""
        encoded = self._places["score"][0].encode(scores)
        return side_by_side(*([VIEW.encode(view)] if self.view_bytes else []), encoded)

    def player_ids(self, keys: Keys) -> Keys:
        return tail(keys, self.head_bytes)

    def in_view(self, keys: Keys, view: int) -> Keys:
        if not self.view_bytes:
            return keys
        moved = keys.copy()
        moved.setfield(view, f">u{self.view_bytes}")
        return moved

    def for_buckets(self, entries: Delta) -> Delta:
        if not self.view_bytes:
            return entries
        everyone = Delta(self.in_view(entries.keys, GLOBAL_VIEW), entries.signs)
        return Delta.join([everyone, entries[self.views(entries.keys) != GLOBAL_VIEW]])

    def for_directory(self, entries: Delta, season_uid: int) -> Delta:
        hashed = player_hashes(self.player_ids(entries.keys), season_uid)
        return Delta(side_by_side(hashed, entries.keys), entries.signs)

    def checksum(self, keys: Keys, signs: Signs | None, is_directory: bool) -> int:
        """A piece's share of the board's checksum, which is the sum of the entry keys' hashes.

        The buckets add up to it, as does the directory: a regional key counts for its own hash
        less that of its twin in the global view.
        """
        if is_directory:
            return signed_sum(hashes(tail(keys, HASH_BYTES)), signs)
        hashed = hashes(keys)
        if self.view_bytes:
            regional = self.views(keys) != GLOBAL_VIEW
            hashed[regional] -= hashes(self.in_view(keys[regional], GLOBAL_VIEW))
        return signed_sum(hashed, signs)


@cache
def key_format_for(has_regions: bool, first_wins: bool, descending: bool) -> KeyFormat:
    score = HIGH_SCORE_FIRST if descending else LOW_SCORE_FIRST
    return KeyFormat((VIEW,) * has_regions + (score,) + (TIME,) * first_wins, not first_wins)


def entry_checksum(entries: Delta) -> int:
    return signed_sum(hashes(entries.keys), entries.signs)
