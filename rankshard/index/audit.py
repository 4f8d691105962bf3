"""Recounts a version from the keys that it really holds, trusting no running total."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankshard.index.replica import Bounds
from rankshard.index.run import TIES, by_class
from rankshard.index.snapshot import Snapshot
from rankshard.index.ties import ties_among, union
from rankshard.keys.columns import CHECKSUM_MODULUS, Keys, tail
from rankshard.keys.delta import NO_DELTA, Delta
from rankshard.keys.formats import GLOBAL_VIEW, HASH_BYTES, KeyFormat


@dataclass
class Audit:
    count: int = 0
    checksum: int = 0
    # With each player once.
    score_sum: int = 0
    defects: int = 0


def audit(snapshot: Snapshot, bounds: Bounds) -> Audit:
    key_format, is_directory = snapshot.shape.format, snapshot.shape.is_directory
    found = Audit()
    held_ties, ties = NO_DELTA, []
    for width_class, runs in by_class(snapshot.runs).items():
        parts = [run.as_delta() for run in runs]
        found.defects += sum(_count(part.keys[1:] <= part.keys[:-1]) for part in parts)
        whole = Delta.join(parts).folded()
        if width_class == TIES:
            held_ties = whole
            continue
        keys = whole.keys
        ties += [ties_among(key_format, keys)] if snapshot.shape.keeps_ties else []
        found.count += whole.count
        found.checksum += key_format.checksum(keys, whole.signs, is_directory)
        found.defects += _count((whole.signs != 1) | (keys < bounds.low))
        found.defects += _count(keys >= bounds.high) if bounds.high else 0
        if is_directory:
            found.defects += _repeated_players(keys, key_format)
            entries = tail(keys, HASH_BYTES)
        else:
            entries = keys[key_format.views(keys) == GLOBAL_VIEW]
        found.score_sum += key_format.score_sum(entries, None)
    found.defects += len(Delta.join([held_ties, -Delta.adding(union(ties))]).folded())
    found.checksum %= CHECKSUM_MODULUS
    found.score_sum %= CHECKSUM_MODULUS
    return found


def _count(flags: NDArray[np.bool_]) -> int:
    return int(np.count_nonzero(flags))


def _repeated_players(records: Keys, key_format: KeyFormat) -> int:
    hashes = records.getfield(f">u{HASH_BYTES}")
    twins = np.flatnonzero(hashes[1:] == hashes[:-1])
    tails = tail(records[np.union1d(twins, twins + 1)], HASH_BYTES + key_format.gap_bytes)
    player_ids = key_format.ids_in(tails)
    return len(player_ids) - len(np.unique(player_ids))
