"""What a run leaves behind: its trace, its counts, and the first promise that it saw broken."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator


class Violation(Exception):
    """`check` names the promise."""

    def __init__(self, check: str, detail: str) -> None:
        super().__init__(f"{check}: {detail}")
        self.check = check


def require(holds: object, check: str, detail: str) -> None:
    if not holds:
        raise Violation(check, detail)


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
