"""What follows the id in the keys of a season with details: the event that set the score.

    player_id MARK achieved_at event_id MARK metadata

No id has the mark, and it sorts below all that an id may have. So details never change the order.
"""

from dataclasses import dataclass

import numpy as np

from rankshard.kernels.texts import split_at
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

    player_ids: Blobs
    achieved_at: Ints
    event_ids: Blobs
    metadata: Blobs


def ids_before_details(keys: Keys, head_bytes: int) -> Keys:
    return _parts(keys, head_bytes, (0,))[0].padded()


def split_details(keys: Keys, head_bytes: int) -> ShownDetails:
    player_ids, events, metadata = _parts(keys, head_bytes, (0, _TIME.itemsize))
    timed = np.minimum(events.lengths, _TIME.itemsize)
    times = Blobs(events.data, events.starts, timed).numbers(1).view(_TIME)[:, 0]
    event_ids = Blobs(events.data, events.starts + timed, events.lengths - timed)
    return ShownDetails(player_ids, times.astype(np.int64), event_ids, metadata)


def _parts(keys: Keys, head_bytes: int, fixed: tuple[int, ...]) -> list[Blobs]:
    keys = np.ascontiguousarray(keys, f"S{max(keys.itemsize, head_bytes)}")
    starts, lengths = split_at(keys, head_bytes, ord(_MARK), fixed)
    return [Blobs(keys.view(np.uint8).data, *part) for part in zip(starts, lengths, strict=True)]
