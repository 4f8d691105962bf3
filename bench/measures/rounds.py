"""Boards that are measured in turn, each as a share of a plain one."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from bench.drivers.callers import pids_of
from bench.drivers.load import Figures, Meter, flat_out, median_round
from bench.measures.reads import Readers
from bench.options import Options, Record
from bench.population import Population
from rankshard.cli.local.cluster import LocalCluster
from rankshard.keys.columns import Ints


class ComparedBoard:
    def __init__(
        self, folder: Path, population: Population, readers: Ints, options: Options
    ) -> None:
        self.cluster = LocalCluster(folder)
        self.rounds = defaultdict[str, list[Figures]](list)
        self._population = population
        self._players = readers
        self._names = population.names(readers)
        self._options = options

    async def _read(
        self, way: str, ask: Callable[[Any], Awaitable[Any]], callers: int, players_a_call: int = 1
    ) -> Readers:
        readers = Readers(self._players, self._names, players_a_call)
        meter = Meter(pids_of(self.cluster))
        calls = await flat_out(partial(readers.take_turn, ask), callers, self._options.seconds / 2)
        self.rounds[way].append(meter.figures(players_a_call * calls))
        return readers


def record_shares(boards: Mapping[str, ComparedBoard], record: Record) -> None:
    for name, board in boards.items():
        for way in board.rounds:
            own, plain = (median_round(each.rounds[way]) for each in (board, boards["plain"]))
            record(f"{name}_{way}", own | {"of_plain": own["per_second"] / plain["per_second"]})
