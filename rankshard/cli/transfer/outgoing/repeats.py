"""Finds the players who are on more than one row of an import."""

import numpy as np

from rankshard.cli.transfer.tuning import MOST_REPEATS_NAMED
from rankshard.keys.columns import Keys


class Repeats:
    """Is given every row's player id, in sorted order."""

    def __init__(self) -> None:
        self.ids = 0
        # Of the players who have the most, in that order.
        self._rows: dict[bytes, int] = {}
        # This player may have more to come.
        self._last, self._last_rows = b"", 0

    @property
    def some(self) -> tuple[str, ...]:
        """Those on the most rows."""
        return tuple(player_id.decode() for player_id in self._rows)

    def add(self, player_ids: Keys) -> None:
        starts = np.flatnonzero(np.append(True, player_ids[1:] != player_ids[:-1]))
        rows = np.diff(starts, append=len(player_ids))
        if player_ids[0] == self._last:
            rows[0] += self._last_rows
            self.ids -= self._last_rows > 1
        self._last, self._last_rows = player_ids[-1], int(rows[-1])
        repeated = np.flatnonzero(rows > 1)
        self.ids += len(repeated)
        most = repeated[np.argsort(-rows[repeated], kind="stable")[:MOST_REPEATS_NAMED]]
        self._rows.update(zip(player_ids[starts[most]].tolist(), rows[most].tolist(), strict=True))
        ranked = sorted(self._rows.items(), key=lambda pair: (-pair[1], pair[0]))
        self._rows = dict(ranked[:MOST_REPEATS_NAMED])
