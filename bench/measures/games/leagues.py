"""The same players on a plain board and in leagues of 30: joining, screens, and the close."""

import asyncio
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import uvloop

from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Meter, in_parallel
from bench.drivers.players import play
from bench.drivers.prepared import SEASON
from bench.measures.reads import SCREENS_A_CALL
from bench.measures.rounds import ComparedBoard, record_shares
from bench.measures.writes import CALLERS, EVENTS_PER_CALL
from bench.options import Options, Record
from bench.population import UUIDS, Population
from rankshard import State

SIZES = {"plain": 0, "leagues": 30}
CHECKED_PLAYERS = 200


class _Board(ComparedBoard):
    def __init__(self, league_size: int, folder: Path, options: Options) -> None:
        self._league_size = league_size
        self._group = "league" if league_size else ""
        population = Population(options.league_players, UUIDS)
        super().__init__(folder, population, population.pick(options.readers), options)

    async def fill(self) -> None:
        population = self._population
        population.scores[:] = 0
        order = population.random.permutation(population.size)
        calls = np.array_split(order, -(-population.size // EVENTS_PER_CALL))
        async with connect(self.cluster) as client:
            await client.create_season(SEASON, league_size=self._league_size)
            meter = Meter(pids_of(self.cluster))
            await in_parallel(partial(play, client, population), calls, CALLERS)
            await client.top(SEASON, 1, after=(await client.apply_scores(SEASON, [])).write_token)
            self.rounds["joining"].append(meter.figures(population.size))
            while (await client.status()).builds:
                await asyncio.sleep(0.5)

    async def read(self) -> None:
        async with connect(self.cluster) as client:
            batch = partial(client.batch_neighbors, SEASON, group=self._group)
            await self._read("batch_screens", batch, 4, SCREENS_A_CALL)
            await self._read(
                "merged_screens", partial(client.neighbors, SEASON, group=self._group), 2_000
            )

    async def check(self) -> None:
        """A player's window is a part of their league, ranked by the generator's scores."""
        ids, scores = self._population.ids, self._population.scores
        async with connect(self.cluster) as client:
            for name in self._names[:CHECKED_PLAYERS] if self._group else ():
                screen = await client.neighbors(SEASON, name, group=self._group)
                league = (await client.top(SEASON, 1_000, group=screen.group)).entries
                members = [entry.player_id for entry in league]
                own = scores[ids.searchsorted([each.encode() for each in members])]
                ranks = dict(zip(members, (own[:, None] < own).sum(axis=1) + 1, strict=True))
                window = members[max((at := members.index(name)) - 10, 0) : at + 11]
                expected = [(each, ranks[each]) for each in window]
                found = [(entry.player_id, entry.rank) for entry in screen.entries]
                if found != expected or len(members) > self._league_size:
                    raise RuntimeError(f"wrong answer: the league of {name}")

    async def close(self) -> None:
        async with connect(self.cluster) as client:
            meter = Meter(pids_of(self.cluster))
            at_rest = meter.memory("shard") / self._population.size
            await client.close_season(SEASON)
            while (season := await client.get_season(SEASON)).state != State.STATE_FINAL:
                if season.problem:
                    raise RuntimeError(season.problem)
                await asyncio.sleep(0.05)
            figures = meter.figures(self._population.size)
            self.rounds["close"].append(figures | {"bytes_per_player": at_rest})


def run(folder: Path, options: Options, record: Record) -> None:
    boards = {name: _Board(size, folder / name, options) for name, size in SIZES.items()}
    with ExitStack() as running:
        for board in boards.values():
            running.enter_context(board.cluster)
        for step in (_Board.fill, *[_Board.read] * options.rounds, _Board.check, _Board.close):
            for board in boards.values():
                uvloop.run(step(board))
    record_shares(boards, record)
