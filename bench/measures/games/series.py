"""What an event costs in a series of three periods, against one season in the same cluster."""

import asyncio
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import uvloop

from bench.drivers.callers import connect
from bench.drivers.load import Figures, flat_out, median_round
from bench.drivers.players import import_file, play, write_shuffled
from bench.measures.writes import CALLERS, EVENTS_PER_CALL, Rig, on_postgres, on_sqlite
from bench.options import Options, Record
from bench.population import SERIAL, Population, Truth
from rankshard import AsyncClient

PERIODS = ("daily", "weekly", "all-time")
BOARDS = {"plain": ["plain"], "series": [f"series.{period}" for period in PERIODS]}


def run(folder: Path, options: Options, record: Record) -> None:
    file = write_shuffled(Population(options.series_players, SERIAL), folder / "players.csv")
    for start in (on_postgres, on_sqlite):
        with start(folder) as rig:
            uvloop.run(_measure(rig, file, options, record))


async def _measure(rig: Rig, file: Path, options: Options, record: Record) -> None:
    populations = {name: Population(options.series_players, SERIAL) for name in BOARDS}
    rounds = defaultdict[tuple[str, str], list[Figures]](list)
    async with connect(rig.cluster) as client:
        await client.create_season("plain")
        # So that no reset falls within the run.
        reset = f"{datetime.now(UTC) - timedelta(minutes=1):%H:%M}"
        await client.create_series("series", periods=PERIODS, reset=reset)
        for name in BOARDS:
            meter = rig.meter()
            await asyncio.to_thread(import_file, rig.cluster, file, name)
            await _published(client, name)
            rounds["joining", name].append(meter.figures(options.series_players))
        for name in options.rounds * list(BOARDS):
            meter, size_before = rig.meter(), rig.stored_bytes()
            write = partial(_write, client, populations[name], name)
            written = EVENTS_PER_CALL * await flat_out(
                write, CALLERS, options.write_seconds / options.rounds
            )
            await _published(client, name)
            figures = meter.figures(written)
            growth = (rig.stored_bytes() - size_before) / written
            rounds["events", name].append(figures | {"ledger_bytes_per_event": growth})
        for name, population in populations.items():
            await _check(client, name, population)
    for way, name in rounds:
        own, plain = (median_round(rounds[way, each]) for each in (name, "plain"))
        cost = plain["per_cpu_second"] / own["per_cpu_second"]
        times = {
            "cpu_times_plain": cost,
            "time_times_plain": plain["per_second"] / own["per_second"],
        }
        record(f"{name}_{way}_{rig.name}", own | times)


async def _write(client: AsyncClient, population: Population, name: str) -> None:
    await play(client, population, population.pick(EVENTS_PER_CALL), name)


async def _published(client: AsyncClient, name: str) -> None:
    token = (await client.apply_scores(name, [])).write_token
    for board in BOARDS[name]:
        await client.top(board, 1, after=token)


async def _check(client: AsyncClient, name: str, population: Population) -> None:
    players = population.pick(10_000)
    expected = Truth(population).ranks(players)
    for board in BOARDS[name]:
        answer = await client.ranks(board, population.names(players))
        if not np.array_equal(answer.ranks, expected):
            raise RuntimeError(f"wrong answer: the ranks of {board}")
