"""Large erasures, a close, a prune and a deletion, each beside writes to another season."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Literal

import uvloop
from google.protobuf.timestamp_pb2 import Timestamp

from bench.drivers.callers import PATIENCE_SECONDS, connect
from bench.drivers.load import Figures
from bench.options import Options, Record
from harness.servers import Etcd, Postgres
from rankshard import AsyncClient, ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from rankshard_coordinator.tuning import VERSIONS_PER_TERM

BYSTANDER = "bystander"
WRITE_EVERY_SECONDS = 0.02
# At a scale of 1.
OWN_EVENTS, TIED_PLAYERS, SEASONS, PRUNED_EVENTS = 1_600_000, 1_000_000, 3_000, 2_500_000
HISTORIES = 20_000, 200_000


def run(folder: Path, options: Options, record: Record) -> None:
    with (
        Etcd(folder / "etcd") as etcd,
        Postgres(folder / "postgres", shared_buffers="1GB", max_wal_size="8GB") as postgres,
        LocalCluster(folder / "servers", etcd=etcd.url, ledger=[postgres.create_database()]) as one,
    ):
        uvloop.run(_measure(one, options.work_scale, lambda name, f: record(f"{name}_postgres", f)))
    with LocalCluster(folder / "sqlite") as one:
        uvloop.run(_measure(one, options.work_scale, lambda name, f: record(f"{name}_sqlite", f)))


async def _measure(cluster: LocalCluster, scale: float, record: Record) -> None:
    async with connect(cluster) as client:

        async def fill(
            season: str,
            size: int,
            player_of: Callable[[int], str],
            ties: Literal["shared", "first"],
        ) -> Figures:
            await client.create_season(season, ties=ties)
            size, started = int(scale * size), time.perf_counter()
            at = Timestamp(seconds=10**9)
            events = (
                ScoreEvent(player_id=player_of(n), score=1, completed_at=at) for n in range(size)
            )
            await client.apply_scores(season, events)
            return {"per_second": size / (time.perf_counter() - started)}

        async def erase(name: str, player_id: str) -> None:
            erasing = client.erase(player_id, reason="asked", timeout=PATIENCE_SECONDS)
            record(name, await _beside_writes(client, erasing))

        await client.create_season(BYSTANDER)
        for number, size in enumerate(HISTORIES):
            await fill(season := f"history-{number}", size, lambda _: "regular", "shared")
            started = time.perf_counter()
            items = sum([1 async for _ in client.history(season, "regular")])
            record(f"history_{size}", {"per_second": items / (time.perf_counter() - started)})

        record("writes_of_one", await fill("own", OWN_EVENTS, lambda _: "addict", "shared"))
        await erase("erase_events", "addict")

        await fill("tie", TIED_PLAYERS, "player-{:07}".format, "first")
        record("close", await _beside_writes(client, client.close_season("tie")))
        await erase("erase_in_tie", "player-0000007")

        await fill("old", PRUNED_EVENTS, lambda n: f"player-{n // 5:07}", "shared")
        await client.close_season("old")
        record("prune", await _beside_writes(client, client.prune_season("old")))
        record("delete", await _beside_writes(client, _delete(client, "tie")))

        async def join(seasons: Iterator[int]) -> None:
            for number in seasons:
                await client.create_season(f"small-{number}")
                await client.submit(f"small-{number}", "everywhere", 1)

        await asyncio.gather(*map(join, [iter(range(int(scale * SEASONS)))] * 20))
        await erase("erase_seasons", "everywhere")


async def _delete(client: AsyncClient, season: str) -> None:
    await client.delete_season(season)
    # An erasure ends only once every deleted season is purged.
    await client.erase("nobody", reason="waiting", timeout=PATIENCE_SECONDS)


async def _beside_writes(client: AsyncClient, work: Awaitable[object]) -> Figures:
    async def write(score: int) -> int:
        """Returns the term of the leader that has published it."""
        token = (await client.submit(BYSTANDER, "a", score)).write_token
        return (await client.top(BYSTANDER, after=token)).leaderboard_version // VERSIONS_PER_TERM

    scores, waits = count(time.time_ns()), [0.0]
    term, started = await write(next(scores)), time.perf_counter()
    working = asyncio.ensure_future(work)
    while not (await asyncio.wait([working], timeout=WRITE_EVERY_SECONDS))[0]:
        sent = time.perf_counter()
        await client.submit(BYSTANDER, "a", next(scores))
        waits.append(time.perf_counter() - sent)
    await working
    seconds = time.perf_counter() - started
    if await write(next(scores)) != term:
        raise RuntimeError("the leader lost its lease")
    return {"seconds": seconds, "worst_write_ms": 1000 * max(waits)}
