"""Bounds the bytes of the requests that a server is working on."""

from rankshard.errors import Overloaded

# The limit on calls bounds these, and large requests should not crowd them out.
SMALL_BYTES = 16 * 1024


class Budget:
    def __init__(self, total_bytes: int) -> None:
        self._total_bytes = total_bytes
        self.used_bytes = 0

    def take(self, size: int) -> int:
        """Returns what to give back."""
        if size <= SMALL_BYTES:
            return 0
        if self.used_bytes + size > self._total_bytes:
            raise Overloaded("the gateway holds too many requests; try again after a pause")
        self.used_bytes += size
        return size

    def give_back(self, size: int) -> None:
        self.used_bytes -= size
