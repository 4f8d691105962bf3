"""What follows the id in the keys of a season with details: the event that set the score.

    player_id MARK achieved_at event_id MARK metadata

No id has the mark, and it sorts below all that an id may have. So details never change the order.
"""

from dataclasses import dataclass

import numpy as np

from rankshard.kernels.texts import split_at
from rankshard.keys.columns import Ints, Keys, side_by_side, tail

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


def without_details(tails: Keys) -> Keys:
    return split_at(tails, ord(_MARK), (0,), has_more=True)[0]


def split_details(tails: Keys) -> tuple[Keys, Details]:
    """The ids, and what follows them."""
    player_ids, events, metadata = split_at(tails, ord(_MARK), (0, _TIME.itemsize, 0))
    events = events.astype(f"S{max(events.itemsize, _TIME.itemsize + 1)}", copy=False)
    times = events.getfield(_TIME).astype(np.int64)
    return player_ids, Details(times, tail(events, _TIME.itemsize), metadata)
