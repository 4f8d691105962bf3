"""Durable writes from end to end: an import, then score events, on each ledger and on Valkey."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import uvloop

from bench import checks
from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Meter, at_rate, flat_out, percentiles
from bench.drivers.peer import Peer
from bench.drivers.prepared import SEASON
from bench.options import Options, Record
from bench.population import SERIAL, Population
from harness.servers import Postgres, Valkey
from rankshard import Outcome, ScoreEvent
from rankshard.cli.local.cluster import LocalCluster

EVENTS_PER_CALL = 2_000
CALLERS = 6


def run(folder: Path, options: Options, record: Record) -> None:
    population = Population(options.imported, SERIAL)
    everyone = np.arange(population.size)
    file = folder / "players.csv"
    rows = zip(population.names(everyone), population.scores.tolist(), strict=True)
    file.write_text("player_id,score\n" + "".join(f"{name},{score}\n" for name, score in rows))

    durable = ("--appendonly", "yes", "--appendfsync", "always")
    with Valkey(folder / "valkey", *durable) as valkey:
        peer = Peer(valkey, population, 2 * options.seconds)
        peer.load()
        record("valkey_writes", peer.durable_writes())
    with LocalCluster(folder / "sqlite") as cluster:
        uvloop.run(_measure(cluster, None, file, options, record))
    with (
        Postgres(folder / "postgres", shared_buffers="1GB", max_wal_size="8GB") as postgres,
        LocalCluster(folder / "on-postgres", ledger=[postgres.create_database()]) as cluster,
    ):
        uvloop.run(_measure(cluster, postgres, file, options, record))


def _sqlite_bytes(data: Path) -> int:
    with closing(sqlite3.connect(data / "ledger.db")) as file:
        pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        query = f"SELECT (page_count - freelist_count) * page_size FROM {pages}"
        return int(file.execute(query).fetchone()[0])


def _postgres_bytes(postgres: Postgres) -> int:
    query = "SELECT sum(pg_database_size(oid)) FROM pg_database"
    return int(postgres.execute(postgres.dsn(), query))


async def _measure(
    cluster: LocalCluster, postgres: Postgres | None, file: Path, options: Options, record: Record
) -> None:
    population = Population(options.imported, SERIAL)
    name, extra = ("postgres", {"postgres": postgres.pid}) if postgres else ("sqlite", {})

    def stored_bytes() -> int:
        return _postgres_bytes(postgres) if postgres else _sqlite_bytes(cluster.data)

    async with connect(cluster) as client:
        await client.create_season(SEASON)
        meter, size_before = Meter(pids_of(cluster) | extra), stored_bytes()
        command = [sys.executable, "-m", "rankshard.cli.main", "import", SEASON, str(file)]
        subprocess.run(command, env=os.environ | cluster.variables, check=True, capture_output=True)
        growth = (stored_bytes() - size_before) / population.size
        record(f"import_{name}", meter.figures(population.size) | {"ledger_bytes_per_row": growth})
        numbers = count()

        async def write() -> None:
            players = population.pick(EVENTS_PER_CALL)
            scores = population.draw_scores(EVENTS_PER_CALL)
            pairs = zip(population.names(players), scores.tolist(), numbers, strict=False)
            events = [
                ScoreEvent(player_id=id, score=score, event_id=f"match-{n:010}")
                for id, score, n in pairs
            ]
            results = (await client.apply_scores(SEASON, events)).results
            if results[0].outcome not in (Outcome.OUTCOME_APPLIED, Outcome.OUTCOME_UNCHANGED):
                raise RuntimeError(results[0].message)
            np.maximum.at(population.scores, players, scores)

        meter, size_before = Meter(pids_of(cluster) | extra), stored_bytes()
        written = EVENTS_PER_CALL * await flat_out(write, CALLERS, 2 * options.seconds)
        figures = meter.figures(written)
        figures["ledger_bytes_per_event"] = (stored_bytes() - size_before) / written
        figures["offered_per_second"] = offered = 0.5 * figures["per_second"]
        figures |= percentiles(await at_rate(write, offered / EVENTS_PER_CALL, options.seconds))
        await client.top(SEASON, 1, after=(await client.apply_scores(SEASON, [])).write_token)
        await checks.board(client, population)
        record(f"writes_{name}", figures)
