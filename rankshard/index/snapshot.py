"""One version of a piece, and every question that can be asked of it. Safe on any thread."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import Ints, Keys, Words, tail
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

    def holds_all(self, records: Keys) -> bool:
        """In a directory."""
        id_offset = HASH_BYTES + self.shape.format.head_bytes
        rows = self.find(tail(records, id_offset), record_hashes(records).astype(np.uint32))
        heads = records.view(np.uint8).reshape(-1, records.itemsize)[:, HASH_BYTES:id_offset]
        return bool(rows[:, 0].all() and (rows[:, 1:] == heads).all())

    def find(self, player_ids: Keys, hashes: Hashes) -> NDArray[np.uint8]:
        """In a directory: a row for each player, of 1 and the head of their key, or of zeros."""
        head_bytes = self.shape.format.head_bytes
        owners, found = [np.empty(0, np.int64)], [np.empty(0, f"S{HASH_BYTES + head_bytes + 1}")]
        for run in self.runs:
            asked, records = run.with_hashes(hashes)
            owners.append(asked)
            found.append(records)
        asked, records = np.concatenate(owners), np.concatenate(found)
        same_id = tail(records, HASH_BYTES + head_bytes) == player_ids[asked]
        # The last byte of the hash makes way for the 1.
        records.setfield(1, np.uint8, HASH_BYTES - 1)
        words = -(-(1 + head_bytes) // 8)
        values = tail(records, HASH_BYTES - 1)[same_id].astype(f"S{8 * words}").view(np.uint64)
        rows = np.zeros(len(hashes) * words, np.uint64)
        # A record that was added and later removed cancels itself.
        places = asked[same_id, None] * words + np.arange(words)
        np.bitwise_xor.at(rows, places.reshape(-1), values)
        return rows.view(np.uint8).reshape(-1, 8 * words)[:, : 1 + head_bytes]

    def slice(self, start: int, stop: int) -> Keys:
        """The keys from place `start` up to `stop`. O(log n) for each run, plus their number."""
        if len(self.runs) == 1:
            return self.runs[0].keys[start:stop]
        lows, highs, before = self._windows(start, stop)
        parts = [run.part(*ends) for run, *ends in zip(self.runs, lows, highs, strict=True)]
        return Delta.join(parts).merged().keys[start - before : stop - before]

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
