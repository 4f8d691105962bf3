"""Player ids as games have them. Each function draws so many distinct ones, in rising order."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rankshard.keys.columns import Ints, Keys

Ids = Callable[[Generator, int], Keys]

_DIGITS = b"0123456789"
_HEX = _DIGITS + b"abcdef"
_BASE62 = _DIGITS + b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_FIRST_STEAM_ID = 76_561_197_960_265_728
_STEAM_ACCOUNTS = 2_000_000_000
_CHUNK = 2**16


def uuids(random: Generator, count: int) -> Keys:
    """Of version 4."""
    pattern = b"########-####-4###-v???-????????????"
    return _spell(random, pattern, _spread(random, count, 16**15), _HEX)


def short_ids(random: Generator, count: int) -> Keys:
    """12 random letters and digits."""
    return _spell(random, b"##########??", _spread(random, count, 62**10), _BASE62)


def steam_ids(random: Generator, count: int) -> Keys:
    """17 digits, of which the first 7 are the same."""
    numbers = _FIRST_STEAM_ID + _spread(random, count, _STEAM_ACCOUNTS)
    return _spell(random, b"#" * 17, numbers, _DIGITS)


def serial_ids(random: Generator, count: int) -> Keys:
    """The only ones that Valkey's own load tool can name."""
    return _spell(random, b"#" * 12, np.arange(count), _DIGITS)


def _spread(random: Generator, count: int, end: int) -> Ints:
    """One random number from each of so many equal ranges."""
    step = end // max(count, 1)
    return np.arange(count) * step + random.integers(step, size=count)


def _spell(random: Generator, pattern: bytes, numbers: Ints, alphabet: bytes) -> Keys:
    """In the pattern, # is a digit of the number, ? any symbol, and v a UUID's variant."""
    symbols = np.frombuffer(alphabet, np.uint8)
    ids: NDArray[np.uint8] = np.empty((len(numbers), len(pattern)), np.uint8)
    ids[:] = np.frombuffer(pattern, np.uint8)
    for start in range(0, len(numbers), _CHUNK):
        rows, rest = ids[start : start + _CHUNK], numbers[start : start + _CHUNK]
        for column, kind in reversed(list(enumerate(pattern.decode()))):
            if kind == "#":
                rest, digits = np.divmod(rest, len(symbols))
                rows[:, column] = symbols[digits]
            elif kind in "?v":
                own = symbols if kind == "?" else symbols[8:12]
                rows[:, column] = own[random.integers(len(own), size=len(rows), dtype=np.uint8)]
    return ids.reshape(-1).view(f"S{len(pattern)}")
