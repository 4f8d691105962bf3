"""Counts what became of an import's rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rankshard.cli.terminal.results import ACCEPTED, describe_refusal
from rankshard.cli.terminal.wording import counted, short_name
from rankshard.cli.transfer.checking.bad_rows import BadRows
from rankshard.cli.transfer.outgoing.repeats import Repeats
from rankshard.cli.transfer.tuning import MOST_ROWS_NAMED
from rankshard.cli.values import quoted
from rankshard.kernels.records.messages import split_repeated
from rankshard.keys.blobs import Blobs, Fields
from rankshard.keys.columns import Ints
from rankshard.v1 import scores_pb2 as pb


@dataclass
class ImportCounts:
    """`complain` is given the line and the cause of the first rows that are bad or refused."""

    complain: Callable[[int, str], None]
    bad_rows: BadRows = field(default_factory=BadRows)
    refused: int = 0
    duplicates: int = 0
    # Of the rows that were not duplicates.
    outcomes: Counter[int] = field(default_factory=Counter)
    repeats: Repeats = field(default_factory=Repeats)
    # By grouping: the rows that name a group.
    grouped: Counter[str] = field(default_factory=Counter)
    # The rows that counted though a group of theirs was passed over, and the first by line.
    passed_over: int = 0
    first_passed_over: tuple[int, str] | None = None
    # For each period of a series: the outcomes of the rows that were not duplicates.
    by_period: dict[str, Counter[int]] = field(default_factory=dict)
    # How many rows the complaints have covered.
    named: int = 0
    _complaints: int = 0
    # The first by line so far, with their causes. Rows are not sent in that order.
    _refusals: list[tuple[int, str]] = field(default_factory=list)

    @property
    def bad(self) -> int:
        return self.bad_rows.count

    def name_bad_rows(self, *, is_any_good: bool) -> None:
        for line, cause, rows in self.bad_rows.describe(is_any_good=is_any_good):
            self._name(line, cause, rows)

    def _name(self, line: int, cause: str, rows: int) -> None:
        self.complain(line, cause)
        self._complaints += 1
        self.named += rows

    def add_results(self, lines: Ints, reply: pb.ApplyScoresResponse) -> None:
        reply.DiscardUnknownFields()
        encoded = reply.SerializeToString()
        listed = Blobs(encoded, *split_repeated(encoded, reply.RESULTS_FIELD_NUMBER))
        results = Fields(pb.Result.DESCRIPTOR, listed)
        outcomes, is_duplicate = results.integers("outcome"), results.has("duplicate")
        self.duplicates += int(is_duplicate.sum())
        self.outcomes.update(dict(enumerate(np.bincount(outcomes[~is_duplicate]).tolist())))
        is_refused = ~np.isin(outcomes, ACCEPTED, kind="sort")
        self.refused += int(is_refused.sum())
        for at in np.flatnonzero(is_refused)[lines[is_refused].argsort()[:MOST_ROWS_NAMED]]:
            self._refusals.append((int(lines[at]), describe_refusal(reply.results[at])))
        self._refusals = sorted(self._refusals)[: max(0, MOST_ROWS_NAMED - self._complaints)]
        noted = np.flatnonzero(results.has("message") & ~is_refused & ~is_duplicate)
        if len(noted):
            self.passed_over += len(noted)
            at = noted[lines[noted].argmin()]
            first = int(lines[at]), reply.results[at].message
            self.first_passed_over = min(first, self.first_passed_over or first)
        if results.has("seasons").any():
            self._add_periods(reply)

    def _add_periods(self, reply: pb.ApplyScoresResponse) -> None:
        found = Counter(
            (each.season_id, each.outcome)
            for result in reply.results
            for each in result.seasons
            if not each.duplicate
        )
        for (season_id, outcome), rows in found.items():
            period = season_id.removeprefix(f"{reply.season_id}.").partition(".")[0]
            self.by_period.setdefault(period, Counter())[outcome] += rows

    def name_refused_rows(self) -> None:
        is_all = self.refused == self.outcomes.total() + self.duplicates > 1
        if is_all and len({cause for _, cause in self._refusals}) == 1:
            line, cause = self._refusals[0]
            self._name(line, f"{cause} (and every other row is refused too)", self.refused)
            return
        for line, cause in self._refusals:
            self._name(line, cause, 1)

    def counts(self) -> dict[str, int]:
        """They add up to `rows`."""
        outcomes = by_name(self.outcomes)
        rows = self.outcomes.total() + self.duplicates + self.bad
        return {"rows": rows, **outcomes, "duplicate": self.duplicates, "bad": self.bad}

    def describe(self) -> str:
        counts = self.counts()
        rows = counted(counts.pop("rows"), "row")
        return f"{rows}: {in_words(counts)}" if any(counts.values()) else rows

    def describe_repeats(self) -> str:
        ids, some = self.repeats.ids, self.repeats.some
        named = ", ".join(map(quoted, some)) + ", ..." * (ids > len(some))
        return f"{counted(ids, 'id is', 'ids are')} on more than one row: {named}"


def by_name(outcomes: Counter[int]) -> dict[str, int]:
    return {
        short_name(pb.Outcome, outcome).lower(): outcomes[outcome]
        for outcome in pb.Outcome.values()
        if outcome
    }


def in_words(counts: dict[str, int]) -> str:
    return ", ".join(f"{rows:,} {name.replace('_', ' ')}" for name, rows in counts.items() if rows)
