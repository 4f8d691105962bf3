from typing import Literal, overload

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.search import Runs
from rankshard.keys.columns import Ints, Keys

def between(runs: Runs, start: int, stop: int) -> Keys: ...
@overload
def windows(runs: Runs, centres: Keys, radius: int, view_bytes: int) -> tuple[Keys, Ints]: ...
@overload
def windows(
    runs: Runs, centres: Keys, radius: int, view_bytes: int, is_ragged: Literal[True]
) -> tuple[tuple[NDArray[np.uint8], Ints], Ints]: ...
