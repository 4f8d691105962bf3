"""Many series that reset in the same second, under single reads and writes to random ones."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable
from datetime import UTC, datetime
from pathlib import Path

import uvloop

from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Meter, at_rate, in_parallel, percentiles
from bench.options import Options, Record
from rankshard import AsyncClient, ScoreEvent
from rankshard.cli.local.cluster import LocalCluster

PLAYERS = 50
# Each series is written to so often a second, and read so often. It takes half the gateway's core.
WRITE_RATE = 0.05
READ_RATE = 0.15


def run(folder: Path, options: Options, record: Record) -> None:
    with LocalCluster(folder) as cluster:
        uvloop.run(_measure(cluster, options, record))


async def _measure(cluster: LocalCluster, options: Options, record: Record) -> None:
    names = [f"track-{number}" for number in range(options.series)]
    # The next seasons are made in the third quarter of it.
    seconds, grace = max(round(20 * options.seconds), 8), options.seconds / 3
    period, started = f"{seconds}s", time.time()
    async with connect(cluster) as client:
        load = _Load(client, names, period)

        async def make(name: str) -> None:
            start = datetime.fromtimestamp(started, UTC)
            await client.create_series(
                name, periods=[period, "all-time"], starts_at=start, grace=grace, operator="sum"
            )
            await client.apply_scores(
                name, [ScoreEvent(player_id=f"player-{n}", score=1) for n in range(PLAYERS)]
            )
            load.totals[name] = PLAYERS

        await in_parallel(make, names)
        await _until_loaded(client, 2 * len(names))
        making_at, reset_at = started + seconds / 2, started + seconds
        await load.measure("calm", cluster, record, asyncio.sleep(making_at - time.time() - 0.5))
        await load.measure("making", cluster, record, _until_loaded(client, 3 * len(names)))
        await asyncio.sleep(reset_at - time.time() - 0.5)
        await load.measure("reset", cluster, record, _until_final(client, len(names)))
        record("closing", {"seconds_after_grace": time.time() - reset_at - grace})
        await in_parallel(load.check, names[:: max(len(names) // 50, 1)])


class _Load:
    def __init__(self, client: AsyncClient, names: list[str], period: str) -> None:
        self._client = client
        self._names = names
        self._period = period
        self._chance = random.Random(0)
        self.totals = Counter[str]()

    async def measure(
        self, phase: str, cluster: LocalCluster, record: Record, work: Awaitable[None]
    ) -> None:
        """For as long as the work lasts."""
        meter, waiting = Meter(pids_of(cluster)), asyncio.ensure_future(work)
        offers = (self._write, WRITE_RATE), (self._read, READ_RATE)
        writes, reads = await asyncio.gather(
            *(at_rate(call, rate * len(self._names), 3_600, until=waiting) for call, rate in offers)
        )
        await waiting
        latencies = percentiles(writes, "write_") | percentiles(reads, "read_")
        record(phase, meter.figures(len(writes) + len(reads)) | latencies)

    async def check(self, name: str) -> None:
        """Each point counts once in all-time, and in one of the others."""
        client, totals = self._client, Counter[str]()
        token = (await client.apply_scores(name, [])).write_token
        async for season in client.list_seasons(series=name):
            top = await client.top(season.season_id, PLAYERS, after=token)
            totals[season.period] += sum(entry.score for entry in top.entries)
        if set(totals.values()) != {self.totals[name]}:
            raise RuntimeError(f"wrong answer: the totals of {name}")

    async def _write(self) -> None:
        name, player = self._chance.choice(self._names), self._chance.randrange(PLAYERS)
        await self._client.submit(name, f"player-{player}", 1)
        self.totals[name] += 1

    async def _read(self) -> None:
        await self._client.top(f"{self._chance.choice(self._names)}.{self._period}", 10)


async def _until_loaded(client: AsyncClient, boards: int) -> None:
    while (status := await client.status()).loaded_boards < boards or status.builds:
        await asyncio.sleep(1)


async def _until_final(client: AsyncClient, seasons: int) -> None:
    while (await client.status()).final_seasons < seasons:
        await asyncio.sleep(1)
