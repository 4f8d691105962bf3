"""Takes a season's history as it happens, and collects the violations."""

from collections import defaultdict, deque

from chaos.checker import history
from chaos.checker.answers import check_answer, view_of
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
)
from chaos.checker.judge import Judge, check_error
from chaos.checker.rules import Rules
from chaos.checker.tracking.receipts import Receipts
from chaos.checker.tracking.replay import Replay
from chaos.checker.tracking.tiers import TierHistory
from chaos.checker.tracking.versions import Versions

STALE_AFTER_SECONDS = 5.0


class Checker(Judge):
    """`slack_seconds` is how far apart two programs' readings of the clock may be."""

    def __init__(
        self,
        rules: Rules,
        season_uid: int,
        slack_seconds: float = 0.05,
        series: Judge | None = None,
    ) -> None:
        super().__init__(series)
        self.rules = rules
        self.season_uid = season_uid
        self.replay = Replay(rules, is_of_series=bool(series))
        self.versions = Versions(self.preparations)
        self.tiers = TierHistory(rules.tiers)
        self._slack_seconds = slack_seconds
        self._receipts = Receipts(rules, self.bans)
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
                    for event in record.events:
                        self.bans.check_event(event, record.at)
                case history.Sent():
                    self._receipts.send(record)
                case history.TiersSent():
                    self.tiers.send(record)
                case history.Proposed():
                    self.versions.propose(record)
                case history.Published():
                    self.versions.publish(record)
                case _:
                    self._take_of_no_season(record)

    def forget(self, now: float) -> None:
        for write in self._receipts.forget(now):
            self.replay.season.forget(write)
        self.replay.forget_before(self.versions.forget())

    def finish(self, now: float, seconds: float, rows: list[Row], events: int) -> None:
        """Takes what the ledger's tables hold in the end."""
        with self.noting(now):
            self.replay.check_table(rows)
            seen = self._receipts.events
            require(events == seen, "lost", f"the ledger stored {seen} events and has {events}")
        # The calls of that time are passed over, so none can be required of it.
        unjudged_seconds = sum(one.at - one.began_at for one in self._undone if one.loses_writes)
        self.check_traffic(now, seconds - unjudged_seconds)

    def shows_present_tiers(self, read: Read) -> bool:
        """As every gateway must in the end. The read is of the top, or an export."""
        if not (answer := read.answer):
            return False
        return [extras.tier for extras in answer.extras] == [
            self.rules.tier_of(self.tiers.present, entry.score, entry.rank, answer.total)
            for entry in answer.entries
        ]

    def is_closing(self, at: float) -> bool:
        return self.replay.is_closing or self.rules.is_over(int(at * 1e6))

    def may_lack_player(self, read: Read) -> bool:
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
            ):
                truth = self.replay.board(cut, question.region)
                if player_id not in view_of(question, truth, player_id).by_player:
                    return True
        return False

    def _may_be_undone(self, call: Read | Attempt | TiersSet) -> bool:
        return any(_may_rest_on(call, one) for one in self._undone)

    def _attempt(self, attempt: Attempt) -> None:
        is_action = attempt.writes[0].action != "score"
        if is_action and any(write.is_malformed(self.rules) for write in attempt.writes):
            require(attempt.error, "outcome", f"a malformed action was taken: {attempt.writes}")
            check_error(attempt.error, "INVALID_ARGUMENT")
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
        is_too_late = is_action and self.is_closing(attempt.at)
        check_error(attempt.error, *["SEASON_NOT_OPEN"] * is_too_late)

    def _tiers_set(self, call: TiersSet) -> None:
        if call.error:
            is_too_late = self.is_closing(call.at)
            check_error(call.error, *["SEASON_NOT_OPEN"] * is_too_late)
        else:
            self.counts["changes of tiers"] += 1
            self.tiers.acknowledge(call)

    def _read(self, read: Read) -> None:
        question, answer = read.question, read.answer
        if read.error.startswith("PLAYER_NOT_FOUND"):
            self.counts["reads of absent players"] += 1
            is_absent = self.may_lack_player(read)
            require(is_absent, "once", f"{question.players[0]} was not found, and is on the board")
            return
        if not answer:
            self.counts["reads failed"] += 1
            check_error(read.error, "VERSION_EXPIRED")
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
        if not self.is_closing(read.at):
            self.bans.check_board(truth, answer.as_of, read.at)
        self._receipts.check_as_of(answer.as_of, cut)
        require(self._receipts.are_in(question.after, cut), "as-of", "it lacks the token's write")

    def _served_before(self, read: Read) -> int:
        served = self._served[read.gateway]
        return max((version for at, version in served if at < read.sent_at), default=0)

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


def _may_rest_on(call: Read | Attempt | TiersSet, undone: Undone) -> bool:
    is_during = call.sent_at < undone.at
    if not isinstance(call, Read):
        return is_during and call.at > undone.began_at and undone.loses_writes
    return is_during or 0 < call.question.version < undone.first_version
