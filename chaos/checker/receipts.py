"""Matches each answered write with the ledger's one record of it, and notes the answer's time."""

from bisect import bisect_left
from collections import OrderedDict, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from chaos.checker.findings import Broken, require
from chaos.history import Commit, EventKey, Write

# Longer than any retry is put off. A run's memory is bounded by this, and not by its length.
KEEP_SECONDS = 120.0


@dataclass(slots=True)
class _Stored:
    at: float
    partition: int
    position: int
    outcome: str
    score: int | None
    is_answered_as_new: bool = False


class Receipts:
    def __init__(self) -> None:
        self.events = 0
        self._stored: OrderedDict[EventKey, _Stored] = OrderedDict()
        # For each partition: times, and the highest position acknowledged by then.
        self._promised: defaultdict[int, deque[tuple[float, int]]] = defaultdict(deque)

    def store(self, commit: Commit) -> None:
        self.events += len(commit.events)
        for event in commit.events:
            key = event.player_id, event.event_id
            require(key not in self._stored, "doubled", f"the ledger holds {key} twice")
            self._stored[key] = _Stored(
                commit.at, commit.partition, commit.position, event.outcome, event.score_after
            )

    def acknowledge(self, write: Write) -> None:
        for result in write.results:
            if result.status == "unknown":
                continue
            if not (stored := self._stored.get(result.key)):
                raise Broken("lost", f"{result} is not in the ledger")
            is_same = (result.outcome, result.score) == (stored.outcome, stored.score)
            require(is_same, "outcome", f"the answer was {result}, and the ledger has {stored}")
            if not result.is_duplicate:
                require(not stored.is_answered_as_new, "doubled", f"{result.key} was new twice")
                stored.is_answered_as_new = True
            promised = self._promised[stored.partition]
            if not promised or stored.position > promised[-1][1]:
                promised.append((write.at, stored.position))

    def check_as_of(self, as_of: float, marks: Sequence[int]) -> None:
        for partition, promised in self._promised.items():
            if earlier := bisect_left(promised, (as_of, 0)):
                at, position = promised[earlier - 1]
                require(
                    position <= marks[partition],
                    "as-of",
                    f"it lacks a write that was acknowledged {as_of - at:.3f} s before its as_of",
                )

    def check_includes(self, key: EventKey, marks: Sequence[int]) -> None:
        stored = self._stored.get(key)
        is_included = not stored or stored.position <= marks[stored.partition]
        require(is_included, "as-of", f"it lacks {key}, whose token it was given")

    def forget(self, now: float) -> None:
        horizon = now - KEEP_SECONDS
        while self._stored and next(iter(self._stored.values())).at < horizon:
            self._stored.popitem(last=False)
        for promised in self._promised.values():
            while len(promised) > 1 and promised[1][0] < horizon:
                promised.popleft()
