"""The whole job at once: a large board on PostgreSQL takes durable events and serves screens."""

import time
from pathlib import Path

import uvloop

from bench.drivers.callers import connect
from bench.drivers.players import play, write_shuffled
from bench.drivers.prepared import SEASON
from bench.measures.changes import feed
from bench.measures.writes import Rig, load, on_postgres
from bench.options import Options, Record
from bench.population import SHORT, Population


def run(folder: Path, options: Options, record: Record) -> None:
    population = Population(options.players, SHORT)
    file = write_shuffled(population, folder / "players.csv")
    with on_postgres(folder, shared_buffers="8GB") as rig:
        uvloop.run(_load(rig, file, population, record))
        file.unlink()
        rig.cluster.stop()
        started = time.perf_counter()
        rig.cluster.start()
        uvloop.run(_work(rig, population, started, options, record))


async def _load(rig: Rig, file: Path, population: Population, record: Record) -> None:
    async with connect(rig.cluster) as client:
        record("import", await load(rig, client, file, population.size))


async def _work(
    rig: Rig, population: Population, started: float, options: Options, record: Record
) -> None:
    async with connect(rig.cluster) as client:

        async def write(count: int) -> str:
            return await play(client, population, population.pick(count))

        await client.top(SEASON, 1)
        record("cold_start", {"seconds": time.perf_counter() - started})
        rates, meter = (options.event_rate, options.screen_rate), rig.meter()
        figures = await feed(rig.cluster, population, write, *rates, options.job_seconds)
        spent = meter.figures(0)["cpu_seconds_postgres"]
        record("job", figures | {"cpu_seconds_postgres": spent})
