"""Many small seasons, of which some are written every second."""

import asyncio
import random
import time
from pathlib import Path

import uvloop

from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Meter, at_rate, in_parallel, percentiles
from bench.measures.games import player
from bench.options import Options, Record
from rankshard import ScoreEvent
from rankshard.cli.local.cluster import LocalCluster

PLAYERS = 50
# This share of the seasons is written each second, and this share of the writes is read back.
WRITTEN_SHARE = 1 / 20
READ_BACK_SHARE = 1 / 5


def run(folder: Path, options: Options, record: Record) -> None:
    with LocalCluster(folder) as cluster:
        uvloop.run(_measure(cluster, options, record))


async def _measure(cluster: LocalCluster, options: Options, record: Record) -> None:
    chance, names = random.Random(0), [f"league-{number}" for number in range(options.seasons)]
    async with connect(cluster) as client:
        empty = Meter(pids_of(cluster)).memory()

        async def make(name: str) -> None:
            await client.create_season(name, operator="sum")
            events = [ScoreEvent(player_id=f"player-{n}", score=n) for n in range(PLAYERS)]
            await client.apply_scores(name, events)

        await in_parallel(make, names)
        while (status := await client.status()).loaded_boards < len(names) or status.builds:
            await asyncio.sleep(0.2)
        freshness: list[float] = []

        async def write() -> None:
            name, player = chance.choice(names), f"player-{chance.randrange(PLAYERS)}"
            written = await client.submit(name, player, 1)
            if not freshness or chance.random() < READ_BACK_SHARE:
                acknowledged_at = time.perf_counter()
                entry = (await client.rank(name, player, after=written.write_token)).entry
                freshness.append(time.perf_counter() - acknowledged_at)
                if entry.score < written.results[0].score:
                    raise RuntimeError("a read after a write did not show it")

        meter = Meter(pids_of(cluster))
        writes = await at_rate(write, WRITTEN_SHARE * len(names), 6 * options.seconds)
        figures = meter.figures(len(writes)) | percentiles(freshness, "fresh_")
        figures["fresh_worst_ms"] = 1000 * max(freshness)
        figures["bytes_per_season"] = (meter.memory() - empty) / len(names)
        kinds = ("shard", "coordinator", "gateway")
        record("seasons", figures | {f"memory_bytes_{kind}": meter.memory(kind) for kind in kinds})
        await player.measure(client, names, options, record)
