"""One version of a piece, and every question that can be asked of it. Safe on any thread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import Ints, Keys, Words, by_width, tail
from rankshard.delta import Delta
from rankshard.index.run import Run, Shape
from rankshard.keys import HASH_BYTES, Hashes, record_hashes

# How many keys of a run are tried at once, in the search for a position.
PROBES = 48


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The runs' signs add up to 1 for each key in the set, and to 0 for any other."""

    shape: Shape
    runs: Sequence[Run]
    count: int
    checksum: int

    def count_before(self, keys: Keys) -> Ints:
        """O(log n) for each key and run."""
        counts = np.zeros(len(keys), np.int64)
        for run in self.runs:
            counts += run.net_before(run.places(keys))
        return counts

    def count_before_scores(self, view: int, folded: Words) -> Ints:
        counts = np.zeros(len(folded), np.int64)
        for run in self.runs:
            counts += run.count_before_scores(view, folded)
        return counts

    def holds_all(self, keys: Keys) -> bool:
        for width_class, group, _ in by_width(keys):
            present = np.zeros(len(group), np.int8)
            for run in self.runs:
                if run.width_class == width_class:
                    present += run.signs_of(group)
            if not present.all():
                return False
        return True

    def find(self, player_ids: Keys, hashes: Hashes) -> NDArray[np.uint8]:
        """In a directory: a row for each player, of 1 and the head of their key, or of zeros."""
        head_bytes = self.shape.format.head_bytes
        rows = np.zeros((len(hashes), 1 + head_bytes), np.uint8)
        for run in self.runs:
            places = run.hash_places(hashes)
            asked = np.flatnonzero(places < len(run))
            while len(asked):
                records = run.keys[places[asked]]
                same_hash = record_hashes(records) == hashes[asked]
                asked, records = asked[same_hash], records[same_hash]
                if not len(asked):
                    break
                same_id = tail(records, HASH_BYTES + head_bytes) == player_ids[asked]
                found = records[same_id].view(np.uint8).reshape(-1, records.itemsize)
                found[:, HASH_BYTES - 1] = 1
                # A record that was added and later removed cancels itself.
                rows[asked[same_id]] ^= found[:, HASH_BYTES - 1 : HASH_BYTES + head_bytes]
                if run.signs is None:
                    asked = asked[~same_id]
                places[asked] += 1
                asked = asked[places[asked] < len(run)]
        return rows

    def slice(self, start: int, stop: int) -> Keys:
        """The keys from place `start` up to `stop`. O(log n) for each run, plus their number."""
        if len(self.runs) == 1:
            return self.runs[0].keys[start:stop]
        lows, highs, before = self._windows(start, stop)
        parts = [run.part(*ends) for run, *ends in zip(self.runs, lows, highs, strict=True)]
        return Delta.join(parts).folded().keys[start - before : stop - before]

    def _windows(self, start: int, stop: int) -> tuple[list[int], list[int], int]:
        """Cuts all runs at two keys that enclose the slice, and counts what comes before them."""
        lows, highs, before = [0] * len(self.runs), [len(run) for run in self.runs], 0
        enough = stop - start + PROBES
        for number, run in enumerate(self.runs):
            while (size := highs[number] - lows[number]) > 2 * enough:
                probes = run.keys[lows[number] : highs[number] : -(-size // PROBES)]
                places = [other.places(probes) for other in self.runs]
                counts = np.sum(list(map(Run.net_before, self.runs, places)), axis=0)
                if (below := int(counts.searchsorted(start, "right")) - 1) >= 0:
                    lows, before = [int(place[below]) for place in places], int(counts[below])
                if (above := max(int(counts.searchsorted(stop)), below)) < len(probes):
                    highs = [int(place[above]) for place in places]
                if highs[number] - lows[number] > size // 2:
                    break
        return lows, highs, before
