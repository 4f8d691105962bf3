"""What a run leaves behind: all that happened, and how often."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator


class Trace:
    def __init__(self, elapsed: Callable[[], float]) -> None:
        self._elapsed = elapsed
        # Formatted only if somebody asks.
        self._entries: list[tuple[float, tuple[object, ...]]] = []
        self.counts: Counter[str] = Counter()

    def note(self, *words: object) -> None:
        self._entries.append((self._elapsed(), words))

    def count(self, kind: str, *words: object) -> None:
        self.counts[kind] += 1
        self.note(kind, *words)

    def lines(self) -> Iterator[str]:
        for seconds, words in self._entries:
            yield f"{seconds:10.6f} {' '.join(map(str, words))}"

    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.lines()).encode()).hexdigest()[:16]
