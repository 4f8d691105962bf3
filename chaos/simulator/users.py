"""Connects the simulated users and stores to the checker, and ends the run at a violation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from chaos.checker.checker import Checker
from chaos.checker.findings import Broken
from chaos.checker.history import Attempt, BanSent, BanSet, Commit, Made, Prepared, Read, Record
from chaos.checker.judge import Judge
from chaos.checker.rules import Rules
from chaos.checker.series.checker import SeriesChecker
from chaos.checker.series.schedule import Schedule
from chaos.simulator.trace import Trace
from chaos.simulator.world.ledger import STATEMENT_SECONDS, Written, ledger_time
from chaos.simulator.world.network import QUICK_SECONDS, SimulatedNetwork, Wires
from chaos.traffic.gateway import Gateway
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from chaos.witness import servers as witness
from chaos.witness.ledger import LedgerWitness
from rankshard.control.store import Stored

CALL_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Game:
    """One season, and those who use it."""

    season_id: str
    checker: Checker
    writer: Writer
    reader: Reader
    # If it is of a series: the writer to that.
    series_writer: Writer | None = None

    @property
    def scorer(self) -> Writer:
        return self.series_writer or self.writer


@dataclass(frozen=True, eq=False)
class Series:
    checker: SeriesChecker
    writer: Writer
    _games: dict[str, Game] = field(default_factory=dict)

    def reader(self, name: str) -> Reader:
        return Reader(name, self.writer.record, self.writer.now)

    def game(self, season_id: str) -> Game:
        if season_id not in self._games:
            # It draws its ids from the same counter.
            own = replace(self.writer, season_id=season_id, is_to_series=False, latest=([], ""))
            checker, reader = self.checker.season(season_id), self.reader(season_id)
            self._games[season_id] = Game(season_id, checker, own, reader, self.writer)
        return self._games[season_id]


class Users:
    def __init__(self, random: Random, gateways: Sequence[str], wires: Wires, trace: Trace) -> None:
        network = SimulatedNetwork(wires, wires.loop.world)
        self.gateways = [
            Gateway(name, partial(network.call, name), partial(network.stream, name), CALL_SECONDS)
            for name in gateways
        ]
        self.any_gateway: Callable[[], Gateway] = partial(random.choice, self.gateways)
        self.games: dict[str, Game] = {}
        self.trace = trace
        self._judges: list[Judge] = []
        self._witness = LedgerWitness()
        self._random = random
        self._loop = wires.loop

    def now_microseconds(self) -> int:
        return ledger_time(self._loop)

    def now(self) -> float:
        return ledger_time(self._loop) / 1e6

    def add_game(self, season_id: str, rules: Rules) -> Game:
        checker = Checker(rules, 0, slack_seconds=0)
        writer = self._writer(season_id, rules, checker)
        reader = Reader(season_id, writer.record, self.now)
        self.games[season_id] = Game(season_id, checker, writer, reader)
        return self.games[season_id]

    def add_series(self, schedule: Schedule, rules: Rules, is_calm: bool) -> Series:
        checker = SeriesChecker(
            schedule, rules, QUICK_SECONDS if is_calm else STATEMENT_SECONDS, slack_seconds=0
        )
        writer = self._writer(schedule.series_id, rules, checker)
        self.trace.count("series", schedule)
        return Series(checker, replace(writer, is_to_series=True))

    def record(self, record: Record) -> None:
        self._take(self._judges, record)

    def committed(self, written: Written) -> None:
        for record in self._witness.records(self.now(), written):
            if isinstance(record, Made) and (game := self.games.get(record.season_id)):
                game.checker.season_uid = record.season_uid
            if isinstance(record, Commit) and record.partition is None and record.position:
                self.trace.count("revision" if record.position > 1 else "close")
            self.record(record)

    def published(self, stored: Stored) -> None:
        self.record(witness.proposal(self.now(), stored))
        self.record(witness.publication(self.now(), self.now(), stored))

    def _writer(self, name: str, rules: Rules, judge: Judge) -> Writer:
        def record(own: Record) -> None:
            self._take(self._judges if isinstance(own, BanSent | BanSet) else [judge], own)

        self._judges.append(judge)
        self.trace.note(name, rules)
        return Writer(name, rules, self._random, record, self.now, self.any_gateway)

    def _take(self, checkers: Sequence[Judge], record: Record) -> None:
        if isinstance(record, Read | Attempt):
            kind = "read" if isinstance(record, Read) else "write"
            self.trace.count("call failed" if record.error else kind, record)
        elif not isinstance(record, Prepared):
            self.trace.note(record)
        for checker in checkers:
            checker.take(record)
            for violation in checker.violations[:1]:
                self._loop.fail(Broken(violation.check, violation.detail))
