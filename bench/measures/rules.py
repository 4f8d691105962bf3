"""What each rule costs: the same players under each, on boards that are read in turn."""

import asyncio
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import uvloop
from google.protobuf import json_format

from bench.drivers.callers import connect, pids_of, single_callers
from bench.drivers.load import Meter, at_rate
from bench.drivers.prepared import SEASON, Feeder, fill_ledger
from bench.measures.changes import COMMITS_PER_SECOND
from bench.measures.reads import SCREENS_A_CALL
from bench.measures.rounds import ComparedBoard, record_shares
from bench.options import TOP, Options, Record
from bench.population import PLAIN, UUIDS, Population
from bench.ruled_truth import RuledTruth
from rankshard.ledger import open_ledger
from rankshard.model.season import Rules, Tiebreak
from rankshard.v1.leaderboard_pb2 import GetNeighborsResponse

_TIEBREAKS = Tiebreak("collisions", descending=False), Tiebreak("time", descending=False)
BOARDS = {
    "plain": PLAIN,
    "tiebreaks": Rules(tiebreaks=_TIEBREAKS),
    "dense": Rules(dense=True),
    # Hardly anybody ties here, which is the most that dense ranks can cost.
    "dense_tiebreaks": Rules(dense=True, tiebreaks=_TIEBREAKS),
    "details": Rules(details=True),
    "uneven_details": Rules(details=True),
}
LONG_ONE_IN = {"uneven_details": 1_000}


class _Board(ComparedBoard):
    def __init__(self, name: str, folder: Path, options: Options) -> None:
        population = Population(
            options.fewer_players, UUIDS, BOARDS[name], LONG_ONE_IN.get(name, 0)
        )
        self._season = fill_ledger(folder, population)
        self._truth = RuledTruth(population)
        super().__init__(folder, population, population.pick_readers(options.readers), options)

    def bytes_per_player(self) -> float:
        return Meter(pids_of(self.cluster)).memory("shard") / self._population.size

    async def read_at_rest(self) -> None:
        truth = self._truth

        def check_json(players: Any, answer: bytes) -> None:
            truth.check_screen(players, json_format.Parse(answer, GetNeighborsResponse()))

        async with connect(self.cluster) as client, single_callers(self.cluster) as single:
            batch = partial(client.batch_neighbors, SEASON, top=TOP)
            merged = partial(client.neighbors, SEASON, top=TOP)
            (await self._read("batch_screens", batch, 4, SCREENS_A_CALL)).check(truth.check_batch)
            (await self._read("merged_screens", merged, 2_000)).check(truth.check_screen)
            (await self._read("http_screen", single.http_screen, 256)).check(check_json)

    async def read_under_changes(self) -> None:
        options, peak = self._options, 0.0
        ledger = await open_ledger(str(self.cluster.data), [])
        feeder = Feeder(ledger, self._season, self._population)
        async with connect(self.cluster) as client:
            batch = partial(client.batch_neighbors, SEASON, top=TOP)

            async def commit() -> None:
                nonlocal peak
                token = await feeder.change(options.event_rate // COMMITS_PER_SECOND)
                await client.wait_until_readable(SEASON, token)
                peak = max(peak, self.bytes_per_player())

            changes = asyncio.create_task(
                at_rate(commit, COMMITS_PER_SECOND, options.write_seconds)
            )
            while not changes.done():
                await self._read("changing_screens", batch, 4, SCREENS_A_CALL)
            await changes
            some = slice(SCREENS_A_CALL)
            answer = await batch(self._names[some])
        RuledTruth(self._population).check_batch(self._players[some], answer)
        # The last round outlasted the changes.
        rounds = self.rounds["changing_screens"]
        rounds[:] = [each | {"peak_bytes_per_player": peak} for each in rounds[:-1] or rounds]
        await ledger.close()


def run(folder: Path, options: Options, record: Record) -> None:
    boards = {name: _Board(name, folder / name, options) for name in BOARDS}
    with ExitStack() as running:
        for board in boards.values():
            with running.enter_context(board.cluster).client() as client:
                client.top(SEASON, 1, timeout=900)
        for board in options.rounds * list(boards.values()):
            uvloop.run(board.read_at_rest())
        for name, board in boards.items():
            record(f"{name}_memory", {"bytes_per_player": board.bytes_per_player()})
            uvloop.run(board.read_under_changes())
    record_shares(boards, record)
