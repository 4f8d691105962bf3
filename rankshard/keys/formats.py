"""The one key: bytes whose order is the board's order.

    entry key         [view] score [tie-breaks] [time] player_id [groups] [details]
    bucket keys       [view] [label] score [tie-breaks] [time] player_id [details]
    directory record  the id's hash, the key's head, [what its details add to its hash], the id,
                      [groups]

An entry's view is the player's region, or 0. The buckets have it in view 0, in that region, and in
the view of each grouping in which the player has a group. There the label says which.

What comes before the id is the key's head: a list of fields, in each of which lower comes first.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankshard.kernels.hashing import hashes
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import NO_KEYS, Ints, Keys, Signs, Words, side_by_side, signed_sum, tail
from rankshard.keys.delta import Delta
from rankshard.keys.details import without_details
from rankshard.keys.groups import LABEL_BYTES, cut_groups, labels_of, split_groups

GLOBAL_VIEW = 0
HASH_BYTES = 4
_RESIDUE = np.dtype(np.uint64)
# Where work is shared out by the key, one with details counts for so many.
_DETAILED_WEIGHT = 4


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
TIME = Field("time", 8)
# It is no number, and is only ever part of a prefix.
LABEL = Field("label", LABEL_BYTES)


def _ordered(name: str, descending: bool) -> Field:
    return Field(name, 8, flip=2**63 - descending)


def player_hashes(player_ids: Keys, season_uid: int) -> NDArray[Any]:
    """Salted, so that nobody can choose ids that crowd one piece of the directory."""
    return (hashes(player_ids, season_uid) >> 32).astype(">u4")


@dataclass(frozen=True)
class KeyFormat:
    fields: tuple[Field, ...]
    # Whether keys with equal heads share a rank. If not, a rank is a position.
    shares_ranks: bool
    # Whether a rank counts the ties before it, and not the keys.
    is_dense: bool = False
    has_details: bool = False
    # The view of each grouping.
    group_views: tuple[int, ...] = ()

    @cached_property
    def in_buckets(self) -> "KeyFormat":
        """The format of its bucket keys."""
        if not self.group_views:
            return self
        rest = [field for field in self.fields if field != VIEW]
        return replace(self, fields=(VIEW, LABEL, *rest), group_views=())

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

    @cached_property
    def gap_bytes(self) -> int:
        """What a directory record has between the hash and the id."""
        return self.head_bytes + _RESIDUE.itemsize * self.has_details

    @cached_property
    def _tiebreak_names(self) -> list[str]:
        return [field.name for field in self.fields if field.name.startswith("tiebreak")]

    @property
    def weight(self) -> int:
        return _DETAILED_WEIGHT if self.has_details else 1

    @property
    def entry_weight(self) -> int:
        """With the keys that an entry may have in its groups."""
        return self.weight * (1 + len(self.group_views))

    def entries(
        self, tails: Keys, tiebreaks: Iterable[ArrayLike] = (), **values: ArrayLike
    ) -> Keys:
        """A tail is an id, with any groups and details. A field takes a column, or one value.

        Values for fields that this format lacks are not looked at.
        """
        values |= zip(self._tiebreak_names, tiebreaks, strict=False)
        return side_by_side(*(each.encode(values[each.name]) for each in self.fields), tails)

    def values(self, name: str, keys: Keys) -> Ints:
        """One field of each key, or zeros if this format lacks it."""
        if name not in self._places or not len(keys):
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

    def tiebreaks(self, keys: Keys) -> list[Ints]:
        return [self.values(name, keys) for name in self._tiebreak_names]

    def score_sum(self, keys: Keys, signs: Signs | None) -> int:
        return signed_sum(self.scores(keys).view(np.uint64), signs)

    def prefixes(self, views: ArrayLike, values: Keys | None = None) -> Keys:
        """What all the bucket keys of a view begin with, or of each of these groups in it."""
        columns = [VIEW.encode(views), *([] if values is None else [labels_of(values)])]
        return side_by_side(*columns).astype(f"S{self.view_bytes or 1}", copy=False)

    def prefixes_of(self, keys: Keys) -> Keys:
        return keys.astype(f"S{self.view_bytes}") if self.view_bytes else np.zeros(len(keys), "S1")

    def score_starts(self, prefix: Keys, scores: ArrayLike, tiebreaks: Sequence[int] = ()) -> Keys:
        """For each score, a bound that comes just before all of a view's keys with these values."""
        pairs = zip(["score", *self._tiebreak_names], [scores, *tiebreaks], strict=False)
        encoded = [self._places[name][0].encode(values) for name, values in pairs]
        return side_by_side(*[prefix] * bool(self.view_bytes), *encoded)

    def tails(self, keys: Keys) -> Keys:
        # A column with no keys may be narrower than a head.
        return tail(keys, self.head_bytes) if len(keys) else NO_KEYS

    def player_ids(self, keys: Keys) -> Keys:
        return self.ids_in(self.tails(self.bare(keys)))

    def ids_in(self, bare_tails: Keys) -> Keys:
        return cut_groups(bare_tails, 0)[0].padded() if self.group_views else bare_tails

    def groups(self, keys: Keys) -> Keys:
        """Of entry keys."""
        return cut_groups(self.bare(keys), self.head_bytes)[1].padded()

    def bare(self, keys: Keys) -> Keys:
        """Without their details."""
        return without_details(Blobs.of_keys(keys), self.head_bytes) if self.has_details else keys

    def in_view(self, keys: Keys, view: int) -> Keys:
        if not self.view_bytes:
            return keys
        moved = keys.copy()
        moved.setfield(view, f">u{self.view_bytes}")
        return moved

    def behind(self, prefixes: Keys, keys: Keys) -> Keys:
        """Bucket keys, from entry keys without groups. There is a prefix for each, or just one."""
        if not self.in_buckets.view_bytes:
            return keys
        return side_by_side(prefixes, tail(keys, self.view_bytes))

    def for_buckets(self, entries: Delta) -> Delta:
        if self.group_views and len(entries):
            return self._for_grouped_buckets(entries)
        if not self.view_bytes:
            return entries
        everyone = Delta(self.in_view(entries.keys, GLOBAL_VIEW), entries.signs)
        return Delta.join([everyone, entries[self.views(entries.keys) != GLOBAL_VIEW]])

    def _for_grouped_buckets(self, entries: Delta) -> Delta:
        bare, prefixes = self.bare(entries.keys), self.in_buckets.prefixes
        stems, groups = cut_groups(bare, self.head_bytes)
        if self.has_details:
            whole, ends = Blobs.of_keys(entries.keys), np.strings.str_len(bare)
            stems += Blobs(whole.data, whole.starts + ends, np.strings.str_len(entries.keys) - ends)
        own = Delta(stems.padded(), entries.signs)
        parts = [(prefixes(GLOBAL_VIEW), own)]
        if self.view_bytes:
            regional = own[self.views(own.keys) != GLOBAL_VIEW]
            parts.append((prefixes(self.views(regional.keys)), regional))
        columns = split_groups(groups.padded(), len(self.group_views))
        for view, values in zip(self.group_views, columns, strict=True):
            is_in = values != b""
            rows = slice(None) if is_in.all() else is_in
            parts.append((prefixes(view, values[rows]), own[rows]))
        return Delta.join([Delta(self.behind(at, one.keys), one.signs) for at, one in parts])

    def for_directory(self, entries: Delta, season_uid: int) -> Delta:
        keys = self.bare(entries.keys)
        tails = self.tails(keys)
        columns = [keys]
        if self.has_details:
            residues = hashes(entries.keys) - hashes(keys)
            columns = [keys.astype(f"S{self.head_bytes}"), residues, tails]
        hashed = player_hashes(self.ids_in(tails), season_uid)
        return Delta(side_by_side(hashed, *columns), entries.signs)

    def checksum(self, keys: Keys, signs: Signs | None, is_directory: bool) -> int:
        """A piece's share of the board's checksum, which is the sum of the entry keys' hashes.

        The buckets add up to it, as does the directory: a regional key counts for its own hash
        less that of its twin in the global view. In a season with groupings each bucket key counts
        for its own hash, and the manifest says by how much the buckets then differ.
        """
        if is_directory and self.has_details and len(keys):
            heads = keys.getfield(f"S{self.head_bytes}", HASH_BYTES)
            bare = side_by_side(heads, tail(keys, HASH_BYTES + self.gap_bytes))
            residues = keys.getfield(_RESIDUE, HASH_BYTES + self.head_bytes)
            return signed_sum(hashes(bare) + residues, signs)
        if is_directory:
            return signed_sum(hashes(tail(keys, HASH_BYTES)), signs)
        hashed = hashes(keys)
        if self.in_buckets.view_bytes == VIEW.size:
            regional = self.views(keys) != GLOBAL_VIEW
            hashed[regional] -= hashes(self.in_view(keys[regional], GLOBAL_VIEW))
        return signed_sum(hashed, signs)


@cache
def key_format_for(
    regions: int,
    first_wins: bool,
    descending: bool,
    descending_tiebreaks: tuple[bool, ...] = (),
    is_dense: bool = False,
    has_details: bool = False,
    groupings: int = 0,
) -> KeyFormat:
    tiebreaks = [_ordered(f"tiebreak{n}", each) for n, each in enumerate(descending_tiebreaks)]
    fields = *[VIEW] * bool(regions), _ordered("score", descending), *tiebreaks
    group_views = tuple(range(regions + 1, regions + 1 + groupings))
    return KeyFormat(
        (*fields, *[TIME] * first_wins), not first_wins, is_dense, has_details, group_views
    )


def entry_checksum(entries: Delta) -> int:
    return signed_sum(hashes(entries.keys), entries.signs)
