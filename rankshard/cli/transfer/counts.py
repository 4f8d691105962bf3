"""Counts what became of an import's rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rankshard.cli.terminal.results import ACCEPTED, describe_refusal
from rankshard.cli.terminal.wording import counted, short_name
from rankshard.cli.transfer.repeats import Repeats
from rankshard.cli.values import quoted
from rankshard.v1 import scores_pb2 as pb


@dataclass
class ImportCounts:
    """`complain` is given the line and the cause of each row that is bad or refused."""

    complain: Callable[[int, str], None]
    bad: int = 0
    refused: int = 0
    duplicates: int = 0
    # Of the rows that were not duplicates.
    outcomes: Counter[int] = field(default_factory=Counter)
    repeats: Repeats = field(default_factory=Repeats)

    def add_bad_row(self, line: int, cause: str) -> None:
        self.bad += 1
        self.complain(line, cause)

    def add_results(self, lines: Sequence[int], results: Sequence[pb.Result]) -> None:
        for line, result in zip(lines, results, strict=True):
            outcome = result.outcome
            if result.duplicate:
                self.duplicates += 1
            else:
                self.outcomes[outcome] += 1
            if outcome not in ACCEPTED:
                self.refused += 1
                self.complain(line, describe_refusal(result))

    def counts(self) -> dict[str, int]:
        """They add up to `rows`."""
        outcomes = {
            short_name(pb.Outcome, outcome).lower(): self.outcomes[outcome]
            for outcome in pb.Outcome.values()
            if outcome
        }
        rows = self.outcomes.total() + self.duplicates + self.bad
        return {"rows": rows, **outcomes, "duplicate": self.duplicates, "bad": self.bad}

    def describe(self) -> str:
        counts = self.counts()
        rows = counted(counts.pop("rows"), "row")
        parts = [
            f"{amount:,} {name.replace('_', ' ')}" for name, amount in counts.items() if amount
        ]
        return f"{rows}: {', '.join(parts)}" if parts else rows

    def describe_repeats(self) -> str:
        ids, some = self.repeats
        named = ", ".join(map(quoted, some)) + ", ..." * (ids > len(some))
        return f"{counted(ids, 'id is', 'ids are')} on more than one row: {named}"
