from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.packing import Packing
from rankshard.keys.columns import Ints, Keys, Signs

class Searchable:
    def __init__(self, packing: Packing, keys: Keys, signs: Signs | None) -> None: ...

class Runs:
    def __init__(self, runs: Iterable[Searchable]) -> None: ...
    def count_before(self, needles: Keys) -> Ints: ...
    def find(
        self, probes: Keys, head_bytes: int, gap_bytes: int, mark: int = 0
    ) -> NDArray[np.uint8]: ...
