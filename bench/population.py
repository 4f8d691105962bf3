"""The players of a benchmark, and the true rank of each. Player n's id ends in n, as 12 digits."""

import numpy as np
from numpy.typing import NDArray

from rankshard.columns import Ints, Keys, side_by_side
from rankshard.keys import KeyFormat

SCORES = 1_000_000
# Valkey's own load tool can vary only a 12-digit number, so UUIDs differ in their last group.
UUID_STEM = "3f2a9c1e-7b4d-4e8a-9c5f-"
_POWERS = 10 ** np.arange(8, -1, -4)
_FOUR_DIGITS = np.array([b"%04d" % number for number in range(10_000)])


class Population:
    def __init__(self, size: int, stem: str = "", seed: int = 0) -> None:
        self.size = size
        self.stem = stem
        self.random = np.random.default_rng(seed)
        self.scores = self.draw_scores(size)

    def draw_scores(self, count: int) -> NDArray[np.int32]:
        """A bell over 0 to 1,000,000. At 50 million players, 200 share each middling score."""
        bell = self.random.standard_normal(count, np.float32) * (SCORES / 10) + SCORES / 2
        return bell.clip(0, SCORES).astype(np.int32)

    def pick(self, count: int) -> Ints:
        return self.random.integers(self.size, size=count)

    def ids(self, players: Ints) -> Keys:
        digits: Keys = _FOUR_DIGITS[players[:, None] // _POWERS % 10_000].view("S12").reshape(-1)
        return side_by_side(np.array([self.stem], "S"), digits) if self.stem else digits

    def entries(self, players: Ints) -> Keys:
        return KeyFormat().entries(self.ids(players), self.scores[players], 0, 0)

    def ranks(self, players: Ints) -> Ints:
        at_most = np.bincount(self.scores[: self.size], minlength=SCORES + 1).cumsum()
        ranks: Ints = 1 + self.size - at_most[self.scores[players]]
        return ranks
