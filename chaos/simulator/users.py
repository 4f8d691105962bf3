"""Connects the simulated users and stores to the checker, and ends the run at a violation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from chaos import witness
from chaos.checker.checker import Checker
from chaos.checker.findings import Broken
from chaos.checker.history import Attempt, Prepared, Read, Record
from chaos.checker.rules import Rules
from chaos.simulator.trace import Trace
from chaos.simulator.world.ledger import Written, ledger_time
from chaos.simulator.world.network import SimulatedNetwork, Wires
from chaos.traffic.gateway import Gateway
from chaos.traffic.reader import Reader
from chaos.traffic.writer import Writer
from rankshard.control.store import Stored

CALL_SECONDS = 2.0


@dataclass(frozen=True, eq=False)
class Game:
    """One season, and those who use it."""

    season_id: str
    checker: Checker
    writer: Writer
    reader: Reader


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
        self._random = random
        self._loop = wires.loop

    def now_microseconds(self) -> int:
        return ledger_time(self._loop)

    def now(self) -> float:
        return ledger_time(self._loop) / 1e6

    def add_game(self, season_id: str, rules: Rules) -> Game:
        checker = Checker(rules, 0, slack_seconds=0)
        record = partial(self._take, [checker])
        writer = Writer(season_id, rules, self._random, record, self.now, self.any_gateway)
        self.games[season_id] = Game(
            season_id, checker, writer, Reader(season_id, record, self.now)
        )
        self.trace.note(season_id, rules)
        return self.games[season_id]

    def record(self, record: Record) -> None:
        self._take([game.checker for game in self.games.values()], record)

    def committed(self, written: Written) -> None:
        for table, row in written:
            if table == "seasons":
                self.games[row["season_id"]].checker.season_uid = row["season_uid"]
        for commit in witness.commits(self.now(), written):
            if commit.partition is None and commit.position:
                self.trace.count("revision" if commit.position > 1 else "close")
            self.record(commit)

    def published(self, stored: Stored) -> None:
        self.record(witness.proposal(self.now(), stored))
        self.record(witness.publication(self.now(), self.now(), stored))

    def _take(self, checkers: Sequence[Checker], record: Record) -> None:
        if isinstance(record, Read | Attempt):
            kind = "read" if isinstance(record, Read) else "write"
            self.trace.count("call failed" if record.error else kind, record)
        elif not isinstance(record, Prepared):
            self.trace.note(record)
        for checker in checkers:
            checker.take(record)
            for violation in checker.violations[:1]:
                self._loop.fail(Broken(violation.check, violation.detail))
