"""Daily series with a year of FINAL seasons behind them, against the same series when new."""

import asyncio
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import uvloop
from msgspec.structs import replace

from bench.drivers.callers import connect, pids_of
from bench.drivers.load import Figures, Meter, percentiles
from bench.options import Options, Record
from rankshard.cli.local.cluster import LocalCluster
from rankshard.ledger import open_ledger
from rankshard.ledger.catalog.records import change_catalog, to_json
from rankshard.model.events import WriteRequest
from rankshard.model.season import Revision, Rules
from rankshard.model.series.record import Series
from rankshard.model.series.schedule import DAY, Schedule
from rankshard.v1.seasons_pb2 import STATE_FINAL

AGES = {"new": 0, "year": 365}
PLAYERS = 50


def run(folder: Path, options: Options, record: Record) -> None:
    names = [f"track-{number}" for number in range(max(options.series // 10, 1))]
    rounds = defaultdict[str, list[Figures]](list)
    for age, days in AGES.items():
        asyncio.run(_fill(folder / age, names, days))
    for age in options.rounds * list(AGES):
        started = time.perf_counter()
        with LocalCluster(folder / age) as cluster:
            rounds[age].append(uvloop.run(_measure(cluster, names, started, options.seconds)))
    for age, own in rounds.items():
        record(age, {name: float(np.median([each[name] for each in own])) for name in own[0]})


async def _fill(data: Path, names: list[str], days: int) -> None:
    """The past seasons are written straight into the ledger, as empty boards."""
    ledger = await open_ledger(str(data), [])
    catalog, serial = ledger.new_catalog(), 0
    for name in names:
        asked = Series(name, Rules(), Schedule(("daily", "all-time")))
        series = await ledger.series.create(asked, 1)
        async with change_catalog(ledger.databases[0]) as change:
            earlier = replace(series, schedule=Schedule(("daily",))).begun(change.now - days * DAY)
            _, made = earlier.make(change.now, change.now, days)
            uids = await change.draw_uids(len(made))
            past = [replace(one, uid=uid) for one, uid in zip(made, uids, strict=True)]
            await change.add_heads(ledger.databases, past)
            await change.store_all(past)
            await change.store_all(
                [replace(one, state=STATE_FINAL, revision=1, final_version=1) for one in past]
            )
            for uid in uids:
                revision, serial = to_json(Revision(uid, 1, 0, 0, change.now)), serial + 1
                await change.transaction.fetch("seal_heads", uid)
                await change.transaction.execute_for(
                    "insert_revisions", [(uid, 1, serial, revision)]
                )
        await catalog.refresh()
        events = [WriteRequest(f"player-{n}", "first", score=n) for n in range(PLAYERS)]
        await ledger.writes.apply(catalog.by_time(catalog.series[name]), events)
    await ledger.close()


async def _measure(
    cluster: LocalCluster, names: list[str], started: float, seconds: float
) -> Figures:
    async with connect(cluster) as client:
        await asyncio.gather(*(client.top(f"{name}.daily", 1) for name in names))
        figures = {"start_seconds": time.perf_counter() - started}
        while (await client.status()).builds:
            await asyncio.sleep(0.2)
        # Long enough for the ticks that read every head, and the whole catalog.
        meter = Meter(pids_of(cluster))
        await asyncio.sleep(5.5 * seconds)
        idle = meter.figures(1)
        figures |= {
            "idle_cores": idle["cpu_seconds"] / idle["seconds"],
            "memory_bytes": idle["memory_bytes"],
        }
        latencies: list[float] = []
        while sum(latencies) < seconds / 2:
            began, name = time.perf_counter(), names[len(latencies) % len(names)]
            if (await client.rank(f"{name}.all-time", "player-0")).entry.rank != PLAYERS:
                raise RuntimeError("wrong answer: a rank")
            latencies.append(time.perf_counter() - began)
    return figures | percentiles(latencies, "read_")
