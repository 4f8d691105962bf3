"""One immutable sorted run of packed keys, and the adding up of several."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.index import tuning
from rankshard.index.packed import Packed, common_packing
from rankshard.kernels import sorting
from rankshard.kernels.search import Searchable
from rankshard.keys.columns import Keys, Signs
from rankshard.keys.delta import Delta
from rankshard.keys.formats import HASH_BYTES, KeyFormat
from rankshard.limits import MAX_ID_BYTES

# In place of a width class: the runs of a dense bucket's second set, which has each tie once.
TIES = -1


class Damaged(Exception):
    """The runs do not add up to a set."""


@dataclass(frozen=True)
class Shape:
    """What a piece's keys are."""

    format: KeyFormat
    is_directory: bool

    @property
    def packed_columns(self) -> int:
        """How many of a key's first bytes are worth packing."""
        if self.format.has_details and not self.is_directory:
            return self.format.head_bytes + tuning.PACKED_BEFORE_DETAILS
        return HASH_BYTES + self.format.gap_bytes + MAX_ID_BYTES

    @property
    def keeps_ties(self) -> bool:
        return self.format.is_dense and not self.is_directory


class Run:
    """Distinct keys of one width class, in order. Without `signs`, each key is added."""

    __slots__ = ("_searchable", "packed", "signs", "width_class")

    def __init__(self, width_class: int, packed: Packed, signs: Signs | None) -> None:
        self.width_class = width_class
        self.packed = packed
        self.signs = signs
        self._searchable: Searchable | None = None

    def __len__(self) -> int:
        return len(self.packed.keys)

    @property
    def nbytes(self) -> int:
        return self.packed.keys.nbytes + (0 if self.signs is None else self.signs.nbytes)

    def all_signs(self) -> Signs:
        return np.ones(len(self), np.int8) if self.signs is None else self.signs

    def unpacked(self, start: int = 0, stop: int | None = None) -> Keys:
        return self.packed.packing.unpack(self.packed.keys[start:stop])

    def as_delta(self) -> Delta:
        return Delta(self.unpacked(), self.all_signs())

    def negated(self) -> "Run":
        return Run(self.width_class, self.packed, -self.all_signs())

    def searchable(self) -> Searchable:
        if self._searchable is None:
            self._searchable = Searchable(self.packed.packing, self.packed.keys, self.signs)
        return self._searchable

    def without_tables(self) -> "Run":
        return Run(self.width_class, self.packed, self.signs)

    def with_tables(self) -> "Run":
        """Builds the tables now, so that no read has to."""
        self.searchable()
        return self


def by_class(runs: Iterable[Run]) -> dict[int, list[Run]]:
    classes = defaultdict(list)
    for run in runs:
        classes[run.width_class].append(run)
    return classes


def merge(runs: Sequence[Run], into_base: bool) -> list[Run]:
    """Adds up consecutive runs of one width class: into one run, or none if all cancels.

    `into_base` says that the first is the oldest of its class, so that no removal is left over.
    """
    packing = common_packing([run.packed for run in runs])
    keys, signs = runs[-1].packed.under(packing), runs[-1].signs
    # The newest are the shortest, so the longest is copied only once.
    for run in reversed(runs[:-1]):
        newer_signs = np.ones(len(keys), np.int8) if signs is None else signs
        as_set = into_base and run is runs[0]
        merged = sorting.merge(run.packed.under(packing), run.signs, keys, newer_signs, as_set)
        if merged is None:
            raise Damaged("a key that was removed had never been there, or one was added twice")
        keys, signs = merged
    packed = Packed(packing, keys, runs[0].packed.columns)
    return [Run(runs[0].width_class, packed, signs)] if len(keys) else []
