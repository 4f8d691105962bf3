"""Bounds the bytes of the requests that a server is working on."""

from rankshard.errors import Overloaded
from rankshard.runtime import tuning


class Budget:
    def __init__(self, total_bytes: int) -> None:
        self.total_bytes = total_bytes
        self.used_bytes = 0


class Share:
    """One request's part of the budget."""

    __slots__ = "_budget", "_size"

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._size = 0

    def resize(self, size: int) -> None:
        """0 gives it all back."""
        budget, size = self._budget, size if size > tuning.UNBUDGETED_BYTES else 0
        if budget.used_bytes - self._size + size > budget.total_bytes:
            raise Overloaded("the gateway holds too many requests; try again after a pause")
        budget.used_bytes += size - self._size
        self._size = size
