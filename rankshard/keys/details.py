"""What follows the id in the keys of a season with details: the event that set the score.

    player_id MARK achieved_at event_id MARK metadata

No id has the mark, and it sorts below all that an id may have. So details never change the order.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.kernels.records.blobs import part_lengths
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Ints, Keys, side_by_side

_MARK = b"\1"
_TIME = np.dtype(">i8")
# After an id, this comes after any details and before any longer id.
PAST_DETAILS = b"\2"


@dataclass(frozen=True, slots=True)
class Details:
    # 0 if the time is unknown.
    achieved_at: Ints
    event_ids: Keys
    metadata: Keys

    def after(self, player_ids: Keys) -> Keys:
        """Where there are none, the id stands alone."""
        texts = np.strings.add(np.strings.add(self.event_ids, _MARK), self.metadata)
        own = side_by_side(np.array([_MARK]), self.achieved_at.astype(_TIME), texts)
        own[(self.achieved_at == 0) & (texts == _MARK)] = b""
        return np.strings.add(player_ids, own)


@dataclass(frozen=True, slots=True)
class ShownDetails:
    """The texts are left where they lie in the keys, since copies are most of what they cost."""

    achieved_at: Ints
    event_ids: Blobs
    metadata: Blobs

    @staticmethod
    def chain(parts: Sequence["ShownDetails"]) -> "ShownDetails":
        return ShownDetails(
            np.concatenate([part.achieved_at for part in parts]),
            Blobs.chain([part.event_ids for part in parts]),
            Blobs.chain([part.metadata for part in parts]),
        )

    def __getitem__(self, rows: Ints | slice) -> "ShownDetails":
        return ShownDetails(self.achieved_at[rows], self.event_ids[rows], self.metadata[rows])


def without_details(keys: Blobs, head_bytes: int) -> Keys:
    lengths, _ = part_lengths(keys, ord(_MARK), (head_bytes,))
    return _bare(keys, lengths, head_bytes)


def split_details(keys: Blobs, head_bytes: int) -> tuple[Keys, ShownDetails]:
    """The bare keys, and what follows them."""
    bare, event, metadata = part_lengths(keys, ord(_MARK), (head_bytes, _TIME.itemsize))
    # Where a key has no details, what follows it is padding or nothing.
    timed = np.minimum(event, _TIME.itemsize)
    time_at = keys.starts + bare + (event > 0)
    times = Blobs(keys.data, time_at, timed).numbers(1).view(_TIME)[:, 0].astype(np.int64)
    return _bare(keys, bare, head_bytes), ShownDetails(
        times,
        Blobs(keys.data, time_at + timed, event - timed),
        Blobs(keys.data, time_at + event + (metadata > 0), metadata),
    )


def _bare(keys: Blobs, lengths: Ints, head_bytes: int) -> Keys:
    bare = Blobs(keys.data, keys.starts, lengths).padded()
    return bare if len(bare) else np.empty(0, f"S{head_bytes + 1}")
