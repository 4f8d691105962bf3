"""One immutable sorted run, with the tables that make it quick to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import Ints, Keys, Signs, Words, by_width, leading_words
from rankshard.delta import Delta
from rankshard.keys import GLOBAL_VIEW, Hashes, KeyFormat, record_hashes

# Below this, a run's tables may be as large as they like.
LARGE_RUN_KEYS = 2**16
# A large run has a score table only if this many keys share a score on average.
KEYS_PER_TABLE_ROW = 4


class Damaged(Exception):
    """The runs do not add up to a set."""


@dataclass(frozen=True)
class Shape:
    """What a piece's keys are."""

    format: KeyFormat
    is_directory: bool


class Run:
    """Distinct keys of one width class, in order. Without `signs`, each key is added."""

    def __init__(self, shape: Shape, width_class: int, keys: Keys, signs: Signs | None) -> None:
        self.shape = shape
        self.width_class = width_class
        self.keys = keys
        self.signs = signs

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + (0 if self.signs is None else self.signs.nbytes)

    def part(self, start: int = 0, stop: int | None = None) -> Delta:
        keys = self.keys[start:stop]
        return Delta.adding(keys) if self.signs is None else Delta(keys, self.signs[start:stop])

    def negated(self) -> "Run":
        return Run(self.shape, self.width_class, self.keys, -self.part().signs)

    def without_tables(self) -> "Run":
        return Run(self.shape, self.width_class, self.keys, self.signs)

    def with_tables(self) -> "Run":
        """Builds the tables now, so that no read has to."""
        _ = self._hash_slots if self.shape.is_directory else self._score_table
        return self

    def places(self, needles: Keys) -> Ints:
        """How many of the run's keys, whatever their signs, come before each needle."""
        # Left to itself, NumPy would widen a copy of the whole run to fit a long needle.
        fitted = needles.astype(self.keys.dtype, copy=False)
        places = self.keys.searchsorted(fitted)
        if needles.itemsize > self.keys.itemsize:
            places += (self.keys[np.minimum(places, len(self) - 1)] == fitted) & (needles != fitted)
        return places

    def net_before(self, places: Ints) -> Ints:
        return places if self.signs is None else self._running_totals[places]

    def count_before_scores(self, view: int, folded: Words) -> Ints:
        if view == GLOBAL_VIEW and self._score_table:
            scores, counts = self._score_table
            return counts[scores.searchsorted(folded)]
        return self.net_before(self.places(self.shape.format.score_starts(view, folded)))

    def with_hashes(self, hashes: Hashes) -> tuple[Ints, Keys]:
        """In a directory run: every record with one of the hashes, and the index of that hash."""
        lowest, shift, slots = self._hash_slots
        slot = (hashes - lowest) >> shift
        ends = slots.take(slot + 1, mode="clip")
        sizes = ends - slots.take(slot, mode="clip")
        asked = np.arange(len(hashes)).repeat(sizes)
        places = np.arange(len(asked)) + (ends - sizes.cumsum()).repeat(sizes)
        matches = (record_hashes(self.keys)[places] == hashes[asked]).nonzero()[0]
        return asked[matches], self.keys[places[matches]]

    @cached_property
    def _running_totals(self) -> Ints:
        totals = np.zeros(len(self) + 1, np.int32)
        np.cumsum(self.part().signs, dtype=np.int32, out=totals[1:])
        return totals  # type: ignore[return-value]

    @cached_property
    def _score_table(self) -> tuple[Words, Ints] | None:
        """The global view's distinct scores, and the count before each and after the last."""
        key_format = self.shape.format
        end = int(self.keys.searchsorted(b"\0\1")) if key_format.has_regions else len(self)
        scores = key_format.folded_scores(self.keys[:end])
        is_first = np.ones(end + 1, np.bool_)
        np.not_equal(scores[1:], scores[:-1], out=is_first[1:end])
        if np.count_nonzero(is_first) > max(LARGE_RUN_KEYS, end // KEYS_PER_TABLE_ROW):
            return None
        firsts = np.flatnonzero(is_first)
        return scores[firsts[:-1]], self.net_before(firsts).astype(np.int32)

    @cached_property
    def _hash_slots(self) -> tuple[np.int64, int, NDArray[np.int32]]:
        """Cuts the hashes into even slots of two to four records, and says where each begins."""
        column = record_hashes(self.keys).astype(np.int64)
        lowest = column[0]
        shift = (2 * int(column[-1] - lowest) // len(column)).bit_length()
        column -= lowest - (1 << shift)
        column >>= shift
        return lowest, shift, np.bincount(column).cumsum(dtype=np.int32)


def make_runs(shape: Shape, folded: Delta) -> list[Run]:
    return [
        Run(shape, width_class, keys, folded.signs[chosen])
        for width_class, keys, chosen in by_width(folded.keys)
    ]


def merge(runs: Sequence[Run], into_base: bool) -> list[Run]:
    """Adds up consecutive runs of one width class: into one run, or none if all cancels.

    `into_base` says that the first is the oldest of its class, so that no removal is left over.
    """
    first = runs[0]
    if into_base and first.signs is not None and (first.signs < 0).any():
        raise Damaged("a key was removed from an empty set")
    merged = Delta.join([run.part() for run in runs[into_base:]]).merged()
    keys, signs = (_rewritten(first, merged), None) if into_base else (merged.keys, merged.signs)
    return [Run(first.shape, first.width_class, keys, signs).with_tables()] if len(keys) else []


def _rewritten(base: Run, change: Delta) -> Keys:
    """Copies a base once, with a change applied. Far quicker than sorting the two together."""
    if not len(change):
        return base.keys
    places = _dense_places(base.keys, change.keys)
    added = change.signs > 0
    if (base.keys[np.minimum(places[~added], len(base) - 1)] != change.keys[~added]).any():
        raise Damaged("a key that was removed had never been there")
    kept = np.ones(len(base), np.bool_)
    kept[places[~added]] = False
    new_places = (places + np.cumsum(change.signs) - 1)[added]
    width = max(base.keys.itemsize, change.keys.itemsize)
    keys = np.empty(len(base) + change.count, f"S{width}")
    is_old = np.ones(len(keys), np.bool_)
    is_old[new_places] = False
    keys[new_places] = change.keys[added]
    keys[is_old] = base.keys[kept]
    return keys


def _dense_places(keys: Keys, needles: Keys) -> Ints:
    """As searchsorted, for many sorted needles: by leading word, then all halving at once."""
    words, needle_words = leading_words(keys), leading_words(needles)
    places = words.searchsorted(needle_words)
    widest = int((words.searchsorted(needle_words, "right") - places).max())
    for bit in reversed(range(widest.bit_length())):
        step = 1 << bit
        places += (keys[np.minimum(places + (step - 1), len(keys) - 1)] < needles) * step
    return np.minimum(places, len(keys))
