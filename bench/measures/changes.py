"""Changes at a fixed rate, perhaps under screens at another."""

import asyncio
from collections.abc import Awaitable, Callable
from itertools import count

from bench import checks
from bench.checks import CHECKED_ONE_IN
from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Figures, Meter, at_rate, percentiles
from bench.drivers.prepared import SEASON
from bench.options import TOP
from bench.population import Population
from rankshard.cli.local.cluster import LocalCluster
from rankshard.v1.leaderboard_pb2 import BatchGetNeighborsResponse

COMMITS_PER_SECOND = 10
SCREENS_A_CALL = 1_000


async def feed(
    cluster: LocalCluster,
    population: Population,
    write: Callable[[int], Awaitable[str]],
    write_rate: int,
    screen_rate: int,
    seconds: float,
) -> Figures:
    """The rate counts only what became readable, and freshness is from when a commit was due."""
    meter, peak, size = Meter(pids_of(cluster)), 0, write_rate // COMMITS_PER_SECOND
    turns, kept = count(), list[tuple[list[str], BatchGetNeighborsResponse]]()

    async def commit() -> None:
        nonlocal peak
        await client.wait_until_readable(SEASON, await write(size))
        peak = max(peak, meter.memory("shard"))

    async def read() -> None:
        names = population.names(population.pick_readers(SCREENS_A_CALL))
        answer = await client.batch_neighbors(SEASON, names, top=TOP)
        if next(turns) % CHECKED_ONE_IN == 0:
            kept.append((names, answer))

    async with connect(cluster) as client:
        loads = [at_rate(commit, COMMITS_PER_SECOND, seconds)]
        loads += [at_rate(read, screen_rate / SCREENS_A_CALL, seconds)] if screen_rate else []
        freshness, *reads = await asyncio.gather(*loads)
        figures = meter.figures(size * len(freshness)) | percentiles(freshness, "fresh_")
        await checks.board(client, population)
    for names, answer in kept:
        checks.moving_screens(names, answer)
    figures |= {
        "offered_per_second": write_rate,
        "fresh_worst_ms": 1000 * max(freshness),
        "peak_bytes_per_player": peak / population.size,
    }
    if reads:
        figures |= percentiles(reads[0], "read_")
        figures["screens_per_second"] = SCREENS_A_CALL * len(reads[0]) / figures["seconds"]
    return figures
