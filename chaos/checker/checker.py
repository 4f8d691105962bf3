"""Takes a season's history as it happens, and collects the violations."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from chaos.checker import history
from chaos.checker.answers import check_answer, has_tiers
from chaos.checker.findings import Broken, require
from chaos.checker.history import (
    Answer,
    Attempt,
    Commit,
    Read,
    Record,
    Row,
    TiersSet,
    Undone,
    Violation,
)
from chaos.checker.model import ids_of
from chaos.checker.receipts import Receipts
from chaos.checker.replay import Replay
from chaos.checker.rules import Rules
from chaos.checker.tiers import TierHistory
from chaos.checker.versions import Versions

# What a caller may be told while something is broken.
OUTAGES = {
    *("UNAVAILABLE", "LEDGER_UNAVAILABLE", "CONTROL_STORE_UNAVAILABLE"),
    *("DEADLINE_EXCEEDED", "OVERLOADED"),
}
STALE_AFTER_SECONDS = 5.0
KEPT_VIOLATIONS = 50
# Below these totals and rates, a pass would mean little.
LEAST = {"reads checked": (30, 2.0), "write calls answered": (10, 1.0), "versions read": (4, 0.1)}


class Checker:
    """A call must come after the commits and the manifests that preceded its end.

    `slack_seconds` is how far apart two programs' readings of the clock may be.
    """

    def __init__(self, rules: Rules, season_uid: int, slack_seconds: float = 0.05) -> None:
        self.rules = rules
        self.season_uid = season_uid
        self.violations: list[Violation] = []
        self.counts: Counter[str] = Counter()
        self.replay = Replay(rules)
        self.versions = Versions()
        self.tiers = TierHistory(rules.tiers)
        self._slack_seconds = slack_seconds
        self._receipts = Receipts(rules)
        # For each gateway: when it first answered from each of its latest versions.
        self._served: defaultdict[str, deque[tuple[float, int]]] = defaultdict(
            lambda: deque([(0.0, 0)], maxlen=20)
        )
        self._newest_read = 0
        self._undone: list[Undone] = []

    def take(self, record: Record) -> None:
        if getattr(record, "season_uid", self.season_uid) != self.season_uid:
            return
        with self.noting(record.at, _describe(record) if isinstance(record, Read) else ""):
            match record:
                case Undone():
                    self._undone.append(record)
                    self.versions.start_again(record.first_version)
                case Read() | Attempt() | TiersSet() if self._may_be_undone(record):
                    self.counts["calls passed over"] += 1
                case Read():
                    self._read(record)
                case Attempt():
                    self._attempt(record)
                case TiersSet():
                    self._tiers_set(record)
                case Commit():
                    with self.noting(record.at):
                        self.tiers.store(record, bool(self.replay.revisions))
                    with self.noting(record.at):
                        self.replay.apply(record)
                    self._receipts.store(record, len(self.replay.revisions))
                case history.Sent():
                    self._receipts.send(record)
                case history.TiersSent():
                    self.tiers.send(record)
                case history.Prepared():
                    self.versions.prepare(record)
                case history.Proposed():
                    self.versions.propose(record)
                case history.Published():
                    self.versions.publish(record)
                case history.Fault():
                    self.counts["faults"] += 1

    def forget(self, now: float) -> None:
        for write in self._receipts.forget(now):
            self.replay.season.results.pop(ids_of(write), None)
        self.replay.forget_before(self.versions.forget())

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

    def shows_present_tiers(self, read: Read) -> bool:
        """As every gateway must in the end. The read is not one of friends."""
        if not (answer := read.answer):
            return False
        entries = {entry.player_id: entry for entry in answer.entries}
        return has_tiers(answer, self.rules, entries, self.tiers.present)

    @contextmanager
    def noting(self, at: float, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except Broken as broken:
            if len(self.violations) < KEPT_VIOLATIONS:
                self.violations.append(Violation(at, broken.check, f"{prefix}{broken}"))

    def _may_be_undone(self, call: Read | Attempt | TiersSet) -> bool:
        return any(_may_rest_on(call, one) for one in self._undone)

    def _is_closing(self, at: float) -> bool:
        return self.replay.is_closing or self.rules.is_over(int(at * 1e6))

    def _attempt(self, attempt: Attempt) -> None:
        is_action = attempt.writes[0].action != "score"
        if is_action and any(write.is_malformed(self.rules) for write in attempt.writes):
            require(attempt.error, "outcome", f"a malformed action was taken: {attempt.writes}")
            _check_error(attempt.error, OUTAGES | {"INVALID_ARGUMENT"})
            return
        if not attempt.error:
            self.counts["write calls answered"] += 1
            for result in attempt.results:
                self.counts["writes acknowledged" if result.is_counted else "writes refused"] += 1
            self._receipts.acknowledge(attempt)
            texts = [self.rules.score_text(result.score) for result in attempt.results]
            is_right = attempt.score_texts == texts * any(texts)
            require(is_right, "text", f"results have {attempt.score_texts}, and not {texts}")
            return
        self.counts["writes unknown"] += len(attempt.writes)
        is_too_late = is_action and self._is_closing(attempt.at)
        _check_error(attempt.error, OUTAGES | ({"SEASON_NOT_OPEN"} if is_too_late else set()))

    def _tiers_set(self, call: TiersSet) -> None:
        if call.error:
            is_too_late = self._is_closing(call.at)
            _check_error(call.error, OUTAGES | ({"SEASON_NOT_OPEN"} if is_too_late else set()))
        else:
            self.counts["changes of tiers"] += 1
            self.tiers.acknowledge(call)

    def _read(self, read: Read) -> None:
        question, answer = read.question, read.answer
        if read.error.startswith("PLAYER_NOT_FOUND"):
            self.counts["reads of absent players"] += 1
            self._check_absence(read)
            return
        if not answer:
            self.counts["reads failed"] += 1
            _check_error(read.error, OUTAGES | {"VERSION_EXPIRED"})
            return
        self.counts["reads checked"] += 1
        self.counts["reads stale"] += answer.is_stale
        self.counts["versions read"] += answer.version > self._newest_read
        self._newest_read = max(self._newest_read, answer.version)
        require(
            question.version in (0, answer.version) and question.revision in (0, answer.revision),
            "pages" if question.kind == "page" else "order",
            "another version was asked for",
        )
        if not question.version and not question.revision:
            self._check_freshness(read, answer)
        cut = self.versions.cut_of(answer.version)
        said = answer.revision, answer.is_final, answer.is_final and answer.is_stale
        is_right = said == (cut.revision, cut.revision > 0, False)
        require(is_right, "final", f"{cut} is said to be revision, FINAL and stale: {said}")
        try:
            truth = self.replay.board(cut, question.region)
            check_answer(question, answer, truth, self.tiers.for_read(read, answer, truth))
        except Broken as broken:
            raise Broken("final" if cut.revision else broken.check, str(broken)) from None
        require(answer.as_of <= read.at + self._slack_seconds, "as-of", "it is as of the future")
        self._receipts.check_as_of(answer.as_of, cut)
        require(self._receipts.are_in(question.after, cut), "as-of", "it lacks the token's write")

    def _served_before(self, read: Read) -> int:
        served = self._served[read.gateway]
        return max((version for at, version in served if at < read.sent_at), default=0)

    def _check_absence(self, read: Read) -> None:
        """The error names no version, so any that the gateway may have read will do."""
        question, [player_id] = read.question, read.question.players
        oldest = 0 if question.version or question.revision else self._served_before(read)
        for version, proposed in reversed(self.versions.proposed.items()):
            cut = proposed.cut
            if (
                proposed.at <= read.at
                and version >= oldest
                and question.version in (0, version)
                and question.revision in (0, cut.revision)
                and self._receipts.are_in(question.after, cut)
                and player_id not in self.replay.board(cut, question.region).by_player
            ):
                return
        raise Broken("once", f"{player_id} was not found, and is on the board")

    def _check_freshness(self, read: Read, answer: Answer) -> None:
        served, earlier = self._served[read.gateway], self._served_before(read)
        require(answer.version >= earlier, "order", f"it had served {earlier} already")
        if answer.version > served[-1][1]:
            served.append((read.at, answer.version))
        lag = read.sent_at - answer.as_of
        is_fine = lag <= STALE_AFTER_SECONDS + self._slack_seconds or answer.is_final
        require(is_fine or answer.is_stale, "as-of", f"it is {lag:.1f} s behind, and not stale")


def _describe(read: Read) -> str:
    version = f" at version {read.answer.version}" if read.answer else ""
    return f"{read.question.kind} from {read.gateway}{version}: "


def _check_error(error: str, allowed: set[str]) -> None:
    require(error.partition(":")[0] in allowed, "error", error)


def _may_rest_on(call: Read | Attempt | TiersSet, undone: Undone) -> bool:
    is_during = call.sent_at < undone.at
    if not isinstance(call, Read):
        return is_during and call.at > undone.began_at and undone.loses_writes
    return is_during or 0 < call.question.version < undone.first_version
