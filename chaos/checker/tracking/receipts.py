"""Matches each answered write with the ledger's one record of it, and notes the answer's time."""

from bisect import bisect_left
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from chaos.checker.findings import Broken, require
from chaos.checker.history import LEAVER, Attempt, Commit, Cut, Sent
from chaos.checker.model import Result, Write
from chaos.checker.rules import Rules
from chaos.checker.tracking.bans import Bans

# Longer than any retry is put off. A run's memory is bounded by this, and not by its length.
KEEP_SECONDS = 120.0


@dataclass(slots=True)
class _Stored:
    at: float
    partition: int | None
    position: int
    result: Result
    is_answered_as_new: bool = False


class Receipts:
    def __init__(self, rules: Rules, bans: Bans) -> None:
        self._rules = rules
        self._bans = bans
        # How many the partitions hold.
        self.events = 0
        self._sent: OrderedDict[Write, float] = OrderedDict()
        self._stored: dict[Write, _Stored] = {}
        # For each partition: times, and the highest position acknowledged by then.
        self._promised: defaultdict[int | None, deque[tuple[float, int]]] = defaultdict(deque)

    def send(self, sent: Sent) -> None:
        for write in sent.writes:
            self._sent[write] = sent.at
            self._sent.move_to_end(write)

    def store(self, commit: Commit, latest_revision: int) -> None:
        position = latest_revision if commit.partition is None else commit.position
        self.events += len(commit.events) * (commit.partition is not None)
        for write, result, *_ in commit.events:
            is_sent = write in self._sent or write.action == "erase" or self._bans.explains(write)
            require(is_sent, "outcome", f"the ledger has {write}, which nobody sent")
            self._stored[write] = _Stored(commit.at, commit.partition, position, result)

    def acknowledge(self, attempt: Attempt) -> None:
        for write, result in zip(attempt.writes, attempt.results, strict=True):
            if write.is_malformed(self._rules):
                is_refused = result == Result("INVALID", None)
                require(is_refused, "outcome", f"{write} is malformed, and was told {result}")
                continue
            if write.player_id == LEAVER and result == Result("SUPERSEDED", None):
                # Nothing is kept of an id that has been erased.
                continue
            if not (stored := self._stored.get(write)):
                raise Broken("lost", f"{write} was answered, and is not in the ledger")
            is_same = result._replace(is_duplicate=False) == stored.result
            require(is_same, "outcome", f"{write} was told {result}, and the ledger has {stored}")
            if not result.is_duplicate:
                is_new = not stored.is_answered_as_new and stored.at >= attempt.sent_at
                require(is_new, "doubled", f"{write} was new twice")
                stored.is_answered_as_new = True
            promised = self._promised[stored.partition]
            if not promised or stored.position > promised[-1][1]:
                promised.append((attempt.at, stored.position))

    def check_as_of(self, as_of: float, cut: Cut) -> None:
        for partition, promised in self._promised.items():
            if earlier := bisect_left(promised, (as_of, 0)):
                at, position = promised[earlier - 1]
                detail = f"it lacks a write that was acknowledged {as_of - at:.3f} s before as_of"
                require(cut.includes(partition, position), "as-of", detail)

    def are_in(self, writes: Iterable[Write], cut: Cut) -> bool:
        stored = filter(None, map(self._stored.get, writes))
        return all(cut.includes(each.partition, each.position) for each in stored)

    def forget(self, now: float) -> Iterator[Write]:
        """Yields those that will not be sent again."""
        horizon = now - KEEP_SECONDS
        for promised in self._promised.values():
            while len(promised) > 1 and promised[1][0] < horizon:
                promised.popleft()
        while self._sent and next(iter(self._sent.values())) < horizon:
            write, _ = self._sent.popitem(last=False)
            self._stored.pop(write, None)
            yield write
