"""A board on which every player joins with the same score, so that one tie must be split."""

from pathlib import Path

import uvloop

from bench.drivers.callers import connect
from bench.drivers.prepared import SEASON, Feeder, fill_ledger
from bench.measures.changes import feed
from bench.options import Options, Record
from bench.population import SCORES, SHORT, Population
from rankshard.cli.local.cluster import LocalCluster
from rankshard.ledger import open_ledger

FIRST_PLAYERS = 1_000


def run(folder: Path, options: Options, record: Record) -> None:
    population = Population(FIRST_PLAYERS + options.tied + options.change_rate, SHORT)
    population.scores[FIRST_PLAYERS:] = SCORES // 2
    population.size = FIRST_PLAYERS
    season = fill_ledger(folder, population)

    async def measure(cluster: LocalCluster) -> None:
        async with connect(cluster) as client:
            await client.top(SEASON, 1)
            ledger = await open_ledger(str(folder), [])
            join, rate = Feeder(ledger, season, population).join, options.change_rate
            seconds = options.tied / rate
            figures = await feed(cluster, population, join, rate, options.screen_rate, seconds)
            await ledger.close()
            buckets = (await client.layout(SEASON)).buckets
            largest = max(bucket.members for bucket in buckets)
            record("tie", figures | {"buckets": len(buckets), "largest_bucket": largest})

    with LocalCluster(folder) as cluster:
        uvloop.run(measure(cluster))
