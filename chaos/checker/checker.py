"""Takes a season's history as it happens, and collects the violations."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from chaos.checker.answers import check_answer
from chaos.checker.boards import Boards
from chaos.checker.findings import Broken, require
from chaos.checker.ranking import Rules
from chaos.checker.receipts import Receipts
from chaos.checker.replay import Replay
from chaos.checker.versions import Versions
from chaos.history import (
    Answer,
    Commit,
    Fault,
    Prepared,
    Proposed,
    Published,
    Read,
    Record,
    Row,
    Undone,
    Violation,
    Write,
)

# What a caller may be told while something is broken.
RETRY_ERRORS = {
    "UNAVAILABLE",
    "LEDGER_UNAVAILABLE",
    "CONTROL_STORE_UNAVAILABLE",
    "DEADLINE_EXCEEDED",
    "OVERLOADED",
}
READ_ERRORS = RETRY_ERRORS | {"VERSION_EXPIRED", "PLAYER_NOT_FOUND"}
STALE_AFTER_SECONDS = 5.0
# Between two readings of one clock by different programs.
SLACK_SECONDS = 0.05
KEPT_VIOLATIONS = 50
# Below these totals and rates, a pass would mean little.
LEAST = {"reads checked": (30, 2.0), "write calls answered": (10, 1.0), "versions read": (4, 0.1)}


class Checker:
    """A call must come after the commits and the manifests that preceded its end."""

    def __init__(self, rules: Rules, season_uid: int) -> None:
        self.rules = rules
        self.violations: list[Violation] = []
        self.counts: Counter[str] = Counter()
        self.replay = Replay(rules)
        self._season_uid = season_uid
        self._boards = Boards(rules)
        self._receipts = Receipts()
        self._versions = Versions()
        # For each gateway: when it first answered from each of its latest versions.
        self._served: defaultdict[str, deque[tuple[float, int]]] = defaultdict(
            lambda: deque([(0.0, 0)], maxlen=20)
        )
        self._newest_read = 0
        self._undone: list[Undone] = []

    def take(self, record: Record) -> None:
        match record:
            case Undone():
                self._undone.append(record)
                self._versions.forget_before(record.first_version)
            case Read() | Write() if any(_may_rest_on(record, each) for each in self._undone):
                self.counts["calls passed over"] += 1
            case Commit():
                for step in (self._boards.apply, self._receipts.store, self.replay.apply):
                    with self.noting(record.at):
                        step(record)
            case Read(question=question, answer=answer):
                version = f" at version {answer.version}" if answer else ""
                with self.noting(record.at, f"{question.kind} from {record.gateway}{version}: "):
                    self._read(record)
            case _:
                with self.noting(record.at):
                    self._take_other(record)

    def forget(self, now: float) -> None:
        self._receipts.forget(now)
        self._boards.forget_before(self._versions.forget())

    def finish(self, now: float, seconds: float, rows: list[Row], events: int) -> None:
        """Takes what the ledger's tables hold in the end."""
        with self.noting(now):
            self.replay.check_table(rows)
            seen = self._receipts.events
            require(events == seen, "lost", f"the ledger stored {seen} events and has {events}")
        with self.noting(now):
            require(self.counts["faults"], "fault", "no fault was injected")
        with self.noting(now):
            for name, (total, rate) in LEAST.items():
                least = max(total, rate * seconds)
                count = self.counts[name]
                require(count >= least, "traffic", f"{count} {name}; {least:.0f} are needed")

    @contextmanager
    def noting(self, at: float, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except Broken as broken:
            if len(self.violations) < KEPT_VIOLATIONS:
                self.violations.append(Violation(at, broken.check, f"{prefix}{broken}"))

    def _take_other(self, record: Record) -> None:
        match record:
            case Write():
                self.counts.update(f"writes {result.status}" for result in record.results)
                self.counts["write calls answered"] += not record.error
                _check_error(record.error, RETRY_ERRORS)
                self._receipts.acknowledge(record)
            case Prepared():
                self._versions.prepare(record)
            case Proposed() if record.season_uid == self._season_uid:
                self._versions.propose(record)
            case Published() if record.season_uid == self._season_uid:
                self._versions.publish(record)
            case Fault():
                self.counts["faults"] += 1

    def _read(self, read: Read) -> None:
        question, answer = read.question, read.answer
        if not answer:
            is_absent = read.error.startswith("PLAYER_NOT_FOUND")
            self.counts["reads of absent players" if is_absent else "reads failed"] += 1
            _check_error(read.error, READ_ERRORS)
            if is_absent:
                self._check_absence(read)
            return
        self.counts["reads checked"] += 1
        self.counts["reads stale"] += answer.is_stale
        self.counts["versions read"] += answer.version > self._newest_read
        self._newest_read = max(self._newest_read, answer.version)
        if question.version:
            require(
                answer.version == question.version,
                "pages" if question.kind == "page" else "order",
                f"version {question.version} was asked for",
            )
        else:
            self._check_freshness(read, answer)
        if answer.revision:
            self._check_final(read, answer)
            return
        marks = self._versions.marks_of(answer.version)
        check_answer(question, answer, self._boards.at(marks, question.region))
        require(answer.as_of <= read.at + SLACK_SECONDS, "as-of", "its as_of is in the future")
        self._receipts.check_as_of(answer.as_of, marks)
        if question.after:
            self._receipts.check_includes(question.after, marks)

    def _served_before(self, read: Read) -> int:
        served = self._served[read.gateway]
        return max((version for at, version in served if at < read.sent_at), default=0)

    def _check_absence(self, read: Read) -> None:
        """The error names no version, so any that the gateway may have read will do."""
        question, [player_id] = read.question, read.question.players
        oldest = question.version or self._served_before(read)
        for version in self._versions.between(oldest, question.version, read.at):
            marks = self._boards.final_marks() if version.revision else version.marks
            if player_id not in self._boards.at(marks, question.region).by_player:
                return
        raise Broken("once", f"{player_id} was not found, and is on the board")

    def _check_freshness(self, read: Read, answer: Answer) -> None:
        served, earlier = self._served[read.gateway], self._served_before(read)
        require(answer.version >= earlier, "order", f"it had served {earlier} already")
        if answer.version > served[-1][1]:
            served.append((read.at, answer.version))
        lag = read.sent_at - answer.as_of
        is_fresh = lag <= STALE_AFTER_SECONDS + SLACK_SECONDS
        require(
            is_fresh or answer.is_stale or answer.revision,
            "as-of",
            f"it is {lag:.1f} s behind, and not marked stale",
        )

    def _check_final(self, read: Read, answer: Answer) -> None:
        self.counts["reads of FINAL"] += 1
        require(not answer.is_stale, "final", "FINAL is marked stale")
        truth = self._boards.at(self._boards.final_marks(), read.question.region)
        try:
            check_answer(read.question, answer, truth)
        except Broken as broken:
            raise Broken("final", str(broken)) from None


def _check_error(error: str, allowed: set[str]) -> None:
    require(not error or error.partition(":")[0] in allowed, "error", error)


def _may_rest_on(call: Read | Write, undone: Undone) -> bool:
    is_during = call.sent_at < undone.at
    if isinstance(call, Write):
        return is_during and call.at > undone.began_at and undone.loses_writes
    return is_during or 0 < call.question.version < undone.first_version
