"""The ledger's players as they stood at any recent positions."""

from collections import defaultdict, deque
from collections.abc import Sequence

from cachetools import LRUCache

from chaos.checker.findings import require
from chaos.checker.ranking import Ranking, Rules
from chaos.history import Commit, Row

CACHED_RANKINGS = 40


class Boards:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._base: dict[str, Row] = {}
        # What follows the base: for each partition, positions and the rows written at them.
        self._changes: defaultdict[int, deque[tuple[int, list[Row]]]] = defaultdict(deque)
        self._heads: dict[int, int] = {}
        self._rankings: LRUCache[tuple[tuple[int, ...], str], Ranking] = LRUCache(CACHED_RANKINGS)
        self._final: list[int] | None = None

    def apply(self, commit: Commit) -> None:
        self._heads[commit.partition] = commit.position
        if commit.rows:
            self._changes[commit.partition].append((commit.position, commit.rows))
            require(self._final is None, "final", f"{commit.rows[0]} was written after FINAL")

    def final_marks(self) -> list[int]:
        """A FINAL board is all that the ledger holds, and from now on that must not change."""
        if self._final is None:
            partitions = range(max(self._heads, default=-1) + 1)
            self._final = [self._heads.get(partition, 0) for partition in partitions]
        return self._final

    def at(self, marks: Sequence[int], region: str = "") -> Ranking:
        if (key := (tuple(marks), region)) not in self._rankings:
            rows = dict(self._base)
            for partition, mark in enumerate(marks):
                head = self._heads.get(partition, 0)
                require(
                    mark <= head, "lost", f"position {mark} is published; the ledger has {head}"
                )
                for position, written in self._changes[partition]:
                    if position > mark:
                        break
                    rows.update((row.player_id, row) for row in written)
            self._rankings[key] = Ranking(self._rules, rows.values(), region)
        return self._rankings[key]

    def forget_before(self, marks: Sequence[int]) -> None:
        for partition, mark in enumerate(marks):
            changes = self._changes[partition]
            while changes and changes[0][0] <= mark:
                self._base.update((row.player_id, row) for row in changes.popleft()[1])
