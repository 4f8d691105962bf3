"""Durable writes from end to end: an import, then score events, on each ledger and on Valkey."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import uvloop

from bench import checks
from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Figures, Meter, at_rate, flat_out, in_parallel, percentiles
from bench.drivers.peer import Peer
from bench.drivers.players import import_file, play, write_shuffled
from bench.drivers.prepared import SEASON
from bench.options import Options, Record
from bench.population import SERIAL, Population
from harness.servers import Postgres, Valkey
from rankshard import AsyncClient
from rankshard.cli.local.cluster import LocalCluster

EVENTS_PER_CALL = 2_000
CALLERS = 16
# How many events each player of the smaller board has when it is measured. At the last, most of
# them have left the player's row.
EVENTS_EACH = (1, 50, 150)
# How many more each gets meanwhile.
MEASURED_EACH = 10


@dataclass(frozen=True)
class Rig:
    name: str
    cluster: LocalCluster
    database_pids: dict[str, int]
    stored_bytes: Callable[[], int]

    def meter(self) -> Meter:
        return Meter(pids_of(self.cluster) | self.database_pids)


@contextmanager
def on_sqlite(folder: Path) -> Iterator[Rig]:
    def stored_bytes() -> int:
        with closing(sqlite3.connect(cluster.data / "ledger.db")) as file:
            pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
            query = f"SELECT (page_count - freelist_count) * page_size FROM {pages}"
            return int(file.execute(query).fetchone()[0])

    with LocalCluster(folder / "sqlite") as cluster:
        yield Rig("sqlite", cluster, {}, stored_bytes)


@contextmanager
def on_postgres(folder: Path, shared_buffers: str = "1GB") -> Iterator[Rig]:
    def stored_bytes() -> int:
        query = "SELECT sum(pg_database_size(oid)) FROM pg_database"
        return int(postgres.execute(postgres.dsn(), query))

    with (
        Postgres(
            folder / "postgres", shared_buffers=shared_buffers, max_wal_size="8GB"
        ) as postgres,
        LocalCluster(folder / "on-postgres", ledger=[postgres.create_database()]) as cluster,
    ):
        yield Rig("postgres", cluster, {"postgres": postgres.pid}, stored_bytes)


def run(folder: Path, options: Options, record: Record) -> None:
    population = Population(options.fewer_players, SERIAL)
    file = write_shuffled(population, folder / "players.csv")
    with Valkey(folder / "valkey", "--appendonly", "yes", "--appendfsync", "always") as valkey:
        peer = Peer(valkey, population, options.write_seconds)
        peer.load()
        record("valkey_writes", peer.durable_writes())
    for start in (on_postgres, on_sqlite):
        with start(folder) as rig:
            uvloop.run(_measure(rig, file, options, record))


def run_veterans(folder: Path, options: Options, record: Record) -> None:
    for start in (on_postgres, on_sqlite):
        with start(folder) as rig:
            uvloop.run(_measure_veterans(rig, options, record))


async def load(rig: Rig, client: AsyncClient, file: Path, rows: int) -> Figures:
    await client.create_season(SEASON)
    meter, size_before = rig.meter(), rig.stored_bytes()
    await asyncio.to_thread(import_file, rig.cluster, file)
    figures = meter.figures(rows)
    return figures | {"ledger_bytes_per_row": (rig.stored_bytes() - size_before) / rows}


async def _measure(rig: Rig, file: Path, options: Options, record: Record) -> None:
    population = Population(options.fewer_players, SERIAL)
    async with connect(rig.cluster) as client:
        record(f"import_{rig.name}", await load(rig, client, file, population.size))

        async def write() -> None:
            await play(client, population, population.pick(EVENTS_PER_CALL))

        meter, size_before = rig.meter(), rig.stored_bytes()
        written = EVENTS_PER_CALL * await flat_out(write, CALLERS, options.write_seconds)
        figures = meter.figures(written)
        figures["ledger_bytes_per_event"] = (rig.stored_bytes() - size_before) / written
        figures["offered_per_second"] = offered = 0.5 * figures["per_second"]
        figures |= percentiles(await at_rate(write, offered / EVENTS_PER_CALL, options.seconds))
        await _check(client, population)
        record(f"writes_{rig.name}", figures)


async def _measure_veterans(rig: Rig, options: Options, record: Record) -> None:
    """Players are drawn at random, so the counts are averages."""
    population = Population(options.veterans, SERIAL)

    async def send(count: int) -> None:
        async def call(_: int) -> None:
            await play(client, population, population.pick(EVENTS_PER_CALL))

        await in_parallel(call, range(0, count, EVENTS_PER_CALL), CALLERS)

    async with connect(rig.cluster) as client:
        await client.create_season(SEASON)
        population.scores[:] = 0
        for players in np.array_split(np.arange(population.size), -(-population.size // 10_000)):
            await play(client, population, players)
        sent, size_before = 1, rig.stored_bytes()
        for each in EVENTS_EACH:
            await send((each - sent) * population.size)
            meter, sent = rig.meter(), each + MEASURED_EACH
            await send(MEASURED_EACH * population.size)
            figures = meter.figures(MEASURED_EACH * population.size)
            growth = (rig.stored_bytes() - size_before) / ((sent - 1) * population.size)
            record(f"{rig.name}_after_{each}", figures | {"ledger_bytes_per_event": growth})
        await _check(client, population)


async def _check(client: AsyncClient, population: Population) -> None:
    await client.top(SEASON, 1, after=(await client.apply_scores(SEASON, [])).write_token)
    await checks.board(client, population)
