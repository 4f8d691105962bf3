"""One large board, on Valkey and then on rankshard: cold start, reads, changes and memory."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import uvloop

from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Meter
from bench.drivers.peer import Peer
from bench.drivers.prepared import SEASON, Feeder, fill_ledger
from bench.measures import reads
from bench.measures.changes import feed
from bench.options import Options, Record
from bench.population import Game, Population, Truth
from harness.servers import Valkey
from rankshard.cli.local.cluster import LocalCluster
from rankshard.keys.columns import Ints
from rankshard.ledger import open_ledger
from rankshard.model.season import Season


def run(game: Game, folder: Path, options: Options, record: Record) -> None:
    population = Population(options.players, game)
    readers = population.pick_readers(options.readers)
    with Valkey(folder / "valkey") as valkey, ThreadPoolExecutor(1) as thread:
        peer = Peer(valkey, population, options.seconds)
        loading = thread.submit(peer.load)
        season = fill_ledger(folder / "data", population)
        loading.result()
        at_rest = Meter({"valkey": valkey.pid}).memory()
        record("valkey_memory", {"bytes_per_player": at_rest / population.size})
        _measure_peer(peer, Truth(population), readers, record)
    started = time.perf_counter()
    with LocalCluster(folder / "data") as cluster:
        uvloop.run(_wait_for_board(cluster))
        record("cold_start", {"seconds": time.perf_counter() - started})
        uvloop.run(reads.measure(cluster, population, readers, options.seconds, record))
        at_rest = Meter(pids_of(cluster)).memory("shard")
        record("memory", {"bytes_per_player": at_rest / population.size})
        uvloop.run(_measure_changes(cluster, season, population, options, record))


def _measure_peer(peer: Peer, truth: Truth, readers: Ints, record: Record) -> None:
    peer.check(truth)
    record("valkey_batch_screens", peer.windows(truth, readers))
    record("valkey_single_screens", peer.single_screens(readers))
    record("valkey_screen_alone", peer.single_screens(readers, connections=1))
    record("valkey_batch_ranks", peer.shared_ranks(truth, readers))
    record("valkey_changes", peer.changes())


async def _wait_for_board(cluster: LocalCluster) -> None:
    async with connect(cluster) as client:
        await client.top(SEASON, 1)


async def _measure_changes(
    cluster: LocalCluster, season: Season, population: Population, options: Options, record: Record
) -> None:
    ledger = await open_ledger(str(cluster.data), [])
    change = Feeder(ledger, season, population).change
    rates = {
        "both": (options.change_rate, options.screen_rate),
        "changes": (options.top_change_rate, 0),
    }
    for name, own in rates.items():
        record(name, await feed(cluster, population, change, *own, options.feed_seconds))
    await ledger.close()
