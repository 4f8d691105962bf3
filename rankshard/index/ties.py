"""The set of a dense bucket's ties.

A count of distinct scores does not add up over signed runs, but a set of them does. Its runs lie
among those of the keys, so they share their versions, merges and history.
"""

from collections.abc import Sequence

import numpy as np

from rankshard.index.snapshot import Snapshot
from rankshard.keys.columns import Ints, Keys
from rankshard.keys.delta import Delta
from rankshard.keys.formats import KeyFormat
from rankshard.model.ranking import tie_ends, tie_starts


def ties_among(key_format: KeyFormat, ordered: Keys) -> Keys:
    ties = tie_starts(key_format, ordered)
    return ties[_firsts(ties)]


def union(parts: Sequence[Keys]) -> Keys:
    return Delta.join(list(map(Delta.adding, parts))).folded().keys


def change_of_ties(base: Snapshot, change: Delta) -> Delta:
    """The ties that a folded change begins, and those that it ends."""
    ties = tie_starts(base.shape.format, change.keys)
    firsts = _firsts(ties)
    growth = np.add.reduceat(change.signs, firsts, dtype=np.int64)
    ties, growth = ties[firsts[growth != 0]], growth[growth != 0]
    sizes = base.count_before(tie_ends(base.shape.format, ties)) - base.count_before(ties)
    signs = (sizes + growth > 0).astype(np.int8) - (sizes > 0)
    return Delta(ties, signs)[signs != 0]


def _firsts(ordered: Keys) -> Ints:
    return np.flatnonzero(np.concatenate([[len(ordered) > 0], ordered[1:] != ordered[:-1]]))
