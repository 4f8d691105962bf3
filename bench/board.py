"""One large board, on rankshard and on Valkey: cold start, reads, changes and memory."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvloop

from bench.callers import Callers, connect, pids_of
from bench.load import Call, Figures, Meter, at_rate, flat_out, percentiles
from bench.options import Options, Record
from bench.peer import Peer
from bench.population import Population
from bench.prepared import SEASON, Feeder, fill_ledger, scores_in_ledger
from rankshard.cli.local.cluster import LocalCluster
from rankshard.columns import Ints, to_texts
from rankshard.ledger import open_ledger
from rankshard.season import Season
from rankshard.v1.leaderboard_pb2 import BatchGetRanksResponse
from tests.support.servers import Valkey

COMMITS_PER_SECOND = 10
# Latency is measured at this share of the highest rate.
LATENCY_LOAD = 0.7
MIXED_BATCH = 5_000


def run(folder: Path, options: Options, record: Record, stem: str = "") -> None:
    population = Population(options.players, stem)
    with Valkey(folder / "valkey") as valkey, ThreadPoolExecutor(1) as thread:
        peer = Peer(valkey, population, options.seconds)
        loading = thread.submit(peer.load)
        season = fill_ledger(folder / "data", population)
        loading.result()
        peer.check()
        at_rest = Meter({"valkey": valkey.pid}).memory()
        record("valkey_memory", {"bytes_per_player": at_rest / population.size})
        record("valkey_batch_ranks", peer.shared_ranks())
        record("valkey_single_ranks", peer.shared_ranks(("-c", "50")))
        record("valkey_top", peer.top())
        record("valkey_changes", peer.updates())
    started = time.perf_counter()
    with LocalCluster(folder / "data") as cluster:
        uvloop.run(_measure(cluster, season, population, options, record, started))


async def _measure(
    cluster: LocalCluster,
    season: Season,
    population: Population,
    options: Options,
    record: Record,
    started: float,
) -> None:
    async with connect(cluster, population) as callers:
        await callers.client.top(SEASON, 1)
        record("cold_start", {"seconds": time.perf_counter() - started})
        sample = population.pick(1_000)
        in_ledger = scores_in_ledger(cluster.data, season, to_texts(population.ids(sample)))
        if list((await callers.ranks(sample)).scores) != in_ledger:
            raise RuntimeError("rankshard disagrees with its ledger")
        await _reads(cluster, callers, options, record)
        record(
            "memory",
            {"bytes_per_player": Meter(pids_of(cluster)).memory("shard") / population.size},
        )

        ledger = await open_ledger(str(cluster.data), [])
        change = Feeder(ledger, season, population).change
        record(
            "changes",
            await feed(cluster, callers, change, options.change_rate, 0, options.feed_seconds),
        )
        both = await feed(
            cluster, callers, change, options.change_rate, options.change_rate, 6 * options.seconds
        )
        record("both", both)
        await ledger.close()


async def _reads(cluster: LocalCluster, callers: Callers, options: Options, record: Record) -> None:
    population, client = callers.population, callers.client
    checked: list[tuple[Ints, BatchGetRanksResponse]] = []

    async def batch() -> None:
        players = population.pick(options.batch)
        answer = await callers.ranks(players)
        if players[0] % 100 == 0 or not checked:
            checked.append((players, answer))

    measures: list[tuple[str, Call, int, int]] = [
        ("batch_ranks", batch, 5, options.batch),
        ("merged_ranks", lambda: client.rank(SEASON, next(callers.random_ids)), 2_000, 1),
        ("grpc_rank", callers.rank, 64, 1),
        ("http_rank", lambda: callers.http(f"players/{next(callers.random_ids)}/rank"), 128, 1),
        ("http_top", lambda: callers.http("leaderboard/top?limit=100"), 32, 1),
        ("neighbors_alone", callers.neighbors, 1, 1),
        ("neighbors_together", callers.neighbors, 64, 1),
    ]
    for name, call, at_once, weight in measures:
        meter = Meter(pids_of(cluster))
        figures = meter.figures(weight * await flat_out(call, at_once, options.seconds))
        offered = LATENCY_LOAD * figures["per_second"]
        latencies = await at_rate(
            call, offered / weight, options.seconds / (1 if weight > 1 else 2)
        )
        record(name, figures | percentiles(latencies) | {"offered_per_second": offered})
    for players, answer in checked[:5]:
        callers.check(players, answer)


async def feed(
    cluster: LocalCluster,
    callers: Callers,
    write: Callable[[int], Awaitable[str]],
    write_rate: int,
    read_rate: int,
    seconds: float,
) -> Figures:
    """The rate counts only what became readable, and freshness is from when a commit was due."""
    population, meter, peak = callers.population, Meter(pids_of(cluster)), 0
    size = write_rate // COMMITS_PER_SECOND

    async def commit() -> None:
        nonlocal peak
        await callers.client.top(SEASON, 1, after=await write(size))
        peak = max(peak, meter.memory("shard"))

    async def read() -> None:
        await callers.ranks(population.pick(MIXED_BATCH))

    loads = [at_rate(commit, COMMITS_PER_SECOND, seconds)]
    loads += [at_rate(read, read_rate / MIXED_BATCH, seconds)] if read_rate else []
    freshness, *reads = await asyncio.gather(*loads)
    figures = meter.figures(size * len(freshness)) | percentiles(freshness, "fresh_")
    figures |= {
        "fresh_worst_ms": 1000 * max(freshness),
        "peak_bytes_per_player": peak / population.size,
    }
    if reads:
        figures |= percentiles(reads[0], "read_")
        figures["ranks_per_second"] = MIXED_BATCH * len(reads[0]) / figures["seconds"]
    sample = population.pick(10_000)
    callers.check(sample, await callers.ranks(sample))
    return figures
