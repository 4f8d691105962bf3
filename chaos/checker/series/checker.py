"""Holds a series to its schedule, and gives each of its seasons' checkers their share."""

from collections import OrderedDict, defaultdict, deque
from dataclasses import replace

from chaos.checker import history
from chaos.checker.checker import Checker
from chaos.checker.findings import Broken, require
from chaos.checker.history import (
    LEAVER,
    Attempt,
    Commit,
    Made,
    Read,
    Record,
    Row,
    SeasonResult,
    Sent,
    SeriesCommit,
    TiersSent,
    TiersSet,
)
from chaos.checker.judge import Judge, check_error
from chaos.checker.model import Result, Results, Write
from chaos.checker.rules import Rules
from chaos.checker.series.schedule import SECOND, Schedule, Slot
from chaos.checker.tracking.receipts import KEEP_SECONDS

KEPT_MANIFESTS = 1_000


class SeriesChecker(Judge):
    """A gateway's idea of the ledger's time runs ahead by as long as its last look took to arrive.

    `early_seconds` is the most that is allowed for that.
    """

    def __init__(
        self, schedule: Schedule, rules: Rules, early_seconds: float, slack_seconds: float = 0.05
    ) -> None:
        super().__init__()
        self.schedule = schedule
        self.rules = rules
        # By id. One that an event has named may never be made, and then its uid stays 0.
        self.seasons: dict[str, Checker] = {}
        self._early_seconds = early_seconds
        self._slack_seconds = slack_seconds
        self.by_uid: dict[int, Checker] = {}
        self._made_at: dict[str, float] = {}
        self._positions: defaultdict[tuple[int, int | None], int] = defaultdict(int)
        # An event's id is used once in a period, so its seasons share one memory of the answers.
        self._results: defaultdict[str, Results] = defaultdict(dict)
        self._sent: OrderedDict[Write, Sent] = OrderedDict()
        # For each action sent to the series, by period: the count of events after its commit.
        self._acted: defaultdict[Write, dict[str, int]] = defaultdict(dict)
        self._events = 0
        # A manifest may be seen before the commit that made its season.
        self._unclaimed: deque[history.Proposed | history.Published] = deque(maxlen=KEPT_MANIFESTS)
        self._tiers_sent: list[TiersSent] = []

    def season(self, season_id: str) -> Checker:
        if season_id not in self.seasons:
            slot = self.schedule.named(season_id)
            starts_at = max(slot.starts_at or 0, self.schedule.starts_at)
            rules = replace(self.rules, starts_at=starts_at, ends_at=slot.ends_at)
            self.seasons[season_id] = checker = Checker(rules, 0, self._slack_seconds, self)
            checker.replay.season.results = self._results[slot.period]
            for sent in self._tiers_sent:
                checker.take(sent)
        return self.seasons[season_id]

    def is_made(self, season_id: str) -> bool:
        return season_id in self._made_at

    def take(self, record: Record) -> None:
        with self.noting(record.at):
            match record:
                case Made() if record.season_id.startswith(f"{self.schedule.series_id}."):
                    self._made(record)
                case SeriesCommit() if record.series_id == self.schedule.series_id:
                    self._series_commit(record)
                case Commit() if checker := self.by_uid.get(record.season_uid):
                    self._commit(checker, record)
                case history.Proposed() | history.Published():
                    if checker := self.by_uid.get(record.season_uid):
                        checker.take(record)
                    else:
                        self._unclaimed.append(record)
                case Sent():
                    for write in record.writes:
                        self._sent[write] = record
                        self._sent.move_to_end(write)
                case Attempt():
                    self._attempt(record)
                case Read():
                    self._read(record)
                case TiersSent():
                    self._tiers_sent.append(record)
                    for checker in self.seasons.values():
                        checker.take(record)
                case TiersSet():
                    self._tiers_set(record)
                case _:
                    self._take_of_no_season(record)

    def forget(self, now: float) -> None:
        while self._sent and next(iter(self._sent.values())).at < now - KEEP_SECONDS:
            write, _ = self._sent.popitem(last=False)
            self._acted.pop(write, None)
        for season_id, checker in list(self.seasons.items()):
            checker.forget(now)
            if checker.rules.is_over(int((now - 2 * KEEP_SECONDS) * SECOND)):
                del self.seasons[season_id]
                self.by_uid.pop(checker.season_uid, None)
                self._made_at.pop(season_id, None)

    def finish(self, now: float, seconds: float, rows: dict[int, list[Row]], events: int) -> None:
        """Takes what the ledger's tables hold in the end. The rows are by season."""
        with self.noting(now):
            for uid, own in rows.items():
                self.by_uid[uid].replay.check_table(own)
            seen = self._events
            require(events == seen, "lost", f"the ledger stored {seen} events and has {events}")
        self.check_traffic(now, seconds)

    def _made(self, made: Made) -> None:
        require(not self.is_made(made.season_id), "season", f"{made.season_id} is made twice")
        checker = self.season(made.season_id)
        checker.season_uid, self.by_uid[made.season_uid] = made.season_uid, checker
        self._made_at[made.season_id] = made.at
        for manifest in self._unclaimed:
            checker.take(manifest)
        right = checker.rules.starts_at, checker.rules.ends_at
        require((made.starts_at, made.ends_at) == right, "season", f"{made} should last {right}")

    def _series_commit(self, commit: SeriesCommit) -> None:
        shares = {season_id: list[history.Stored]() for season_id in commit.rows}
        self._events += len(commit.events)
        for event in commit.events:
            for season_id, stored in event.items():
                shares.setdefault(season_id, []).append(stored)
            write, _, received_at, *_ = next(iter(event.values()))
            if write.action == "score":
                right = self._seasons_for(write, received_at)
                # An erasure reaches one season after another.
                right = [each for each in right if each in event or write.player_id != LEAVER]
                with self.noting(commit.at):
                    require(list(event) == right, "season", f"{event} belongs in {right}")
            elif (sent := self._sent.get(write)) and sent.season_id == self.schedule.series_id:
                for period in [self.schedule.named(each).period for each in event]:
                    is_first = self._acted[write].setdefault(period, self._events) == self._events
                    with self.noting(commit.at):
                        require(is_first, "doubled", f"a retry has reached a later season: {event}")
        for season_id, events in shares.items():
            checker, rows = self.season(season_id), commit.rows.get(season_id, [])
            where = checker.season_uid, commit.partition
            position = commit.positions.get(season_id, self._positions[where])
            self._commit(checker, Commit(commit.at, *where, position, events, rows))

    def _seasons_for(self, write: Write, received_at: int) -> list[str]:
        if (sent := self._sent.get(write)) and sent.season_id != self.schedule.series_id:
            return [sent.season_id]
        slots = self.schedule.slots_at(write.completed_at or received_at)
        return [slot.season_id for slot in slots]

    def _commit(self, checker: Checker, commit: Commit) -> None:
        self._positions[checker.season_uid, commit.partition] = commit.position
        writes = [event.write for event in commit.events if event.write in self._sent]
        checker.take(Sent(commit.at, writes))
        checker.take(commit)

    def _attempt(self, attempt: Attempt) -> None:
        if attempt.season_id != self.schedule.series_id:
            self.season(attempt.season_id).take(attempt)
            return
        is_action = attempt.writes[0].action != "score"
        if is_action and any(write.is_malformed(self.rules) for write in attempt.writes):
            check_error(attempt.error or "a malformed action was taken", "INVALID_ARGUMENT")
        elif attempt.error:
            self.counts["writes unknown"] += len(attempt.writes)
            check_error(attempt.error, *["SEASON_NOT_OPEN"] * is_action)
        else:
            shares = defaultdict[str, list[tuple[Write, SeasonResult]]](list)
            told = zip(attempt.writes, attempt.results, attempt.seasons, strict=True)
            for write, whole, seasons in told:
                self._check_listing(attempt, write, whole, seasons)
                for each in seasons:
                    shares[each.season_id].append((write, each))
            for season_id, share in shares.items():
                self.season(season_id).take(_share_of(attempt, share))

    def _check_listing(
        self, attempt: Attempt, write: Write, whole: Result, seasons: list[SeasonResult]
    ) -> None:
        told = f"{write} was told {whole} and {seasons}"
        outcomes = {each.result.outcome for each in seasons}
        if write.is_malformed(self.rules):
            require(outcomes | {whole.outcome} == {"INVALID"}, "outcome", told)
            return
        best = [each for each in ("APPLIED", "UNCHANGED") if each in outcomes][:1]
        require(whole.outcome in (best or outcomes) and whole.score is None, "outcome", told)
        is_duplicate = all(each.result.is_duplicate for each in seasons)
        require(whole.is_duplicate == is_duplicate, "doubled", told)
        named = [each.season_id for each in seasons]
        if write.action == "score":
            periods = tuple(self.schedule.named(each).period for each in named)
            require(periods == self.schedule.periods, "season", told)
        elif not any(each.result.is_duplicate for each in seasons):
            missing = set(self._open_throughout(attempt.sent_at, attempt.at)) - set(named)
            require(not missing, "season", f"{told}, and nothing of {missing}")
            starts = (self.season(each).rules.starts_at or 0 for each in named)
            require(max(starts) <= (attempt.at + self._early_seconds) * SECOND, "season", told)

    def _open_throughout(self, first: float, last: float) -> list[str]:
        return [
            season_id
            for season_id, made_at in self._made_at.items()
            if made_at < first
            and (self.seasons[season_id].rules.starts_at or 0)
            < (first - self._slack_seconds) * SECOND
            and not self.seasons[season_id].is_closing(last)
        ]

    def _tiers_set(self, call: TiersSet) -> None:
        if call.error:
            check_error(call.error)
            return
        for season_id in self._open_throughout(call.sent_at, call.at):
            self.seasons[season_id].take(call)

    def _read(self, read: Read) -> None:
        name, meant = read.question.season_id, [each.season_id for each in self._meant_by(read)]
        if read.answer:
            given = read.answer.season_id
            require(given in meant, "season", f"{name} was answered from {given}, not {meant}")
            self.season(given).take(read)
        elif len(meant) == 1 and self.is_made(name):
            self.season(name).take(read)
        elif read.error.startswith("PLAYER_NOT_FOUND"):
            if not any(self.season(each).may_lack_player(read) for each in meant):
                raise Broken("once", f"{read.question.players} is not found, and is in {meant}")
        else:
            self.counts["reads failed"] += 1
            is_first = (self.season(meant[0]).rules.ends_at or 0) <= self.schedule.starts_at
            # An export holds the version of its first run, whose shards may be lost meanwhile.
            is_held = read.question.kind == "export"
            check_error(
                read.error, *["SEASON_NOT_FOUND"] * is_first, *["VERSION_EXPIRED"] * is_held
            )

    def _meant_by(self, read: Read) -> list[Slot]:
        """An alias may stand for any season that it did while the read was under way."""
        name, schedule = read.question.season_id, self.schedule
        period = name.removeprefix(f"{schedule.series_id}.").removesuffix(".previous")
        if period not in schedule.periods:
            return [schedule.named(name)]
        times = read.sent_at - self._slack_seconds, read.at + self._early_seconds
        first, last = (max(round(each * SECOND), schedule.starts_at) for each in times)
        slots = list(schedule.slots_between(period, first, last))
        return list(map(schedule.previous, slots)) if name.endswith(".previous") else slots


def _share_of(attempt: Attempt, share: list[tuple[Write, SeasonResult]]) -> Attempt:
    texts = [each.score_text for _, each in share]
    writes, results = [write for write, _ in share], [each.result for _, each in share]
    call = attempt.at, attempt.sent_at, attempt.gateway
    return Attempt(*call, writes, results, score_texts=texts * any(texts))
