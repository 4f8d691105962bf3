"""Each way to read a board that is at rest."""

import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

from bench import checks
from bench.checks import CHECKED_ONE_IN
from bench.drivers.callers import connect, pids_of, single_callers
from bench.drivers.load import Figures, Meter, at_rate, flat_out, percentiles
from bench.drivers.prepared import SEASON
from bench.options import TOP, Record
from bench.population import Population, Truth
from rankshard.cli.local.cluster import LocalCluster
from rankshard.keys.columns import Ints

SCREENS_A_CALL = 2_000
RANKS_A_CALL = 10_000
THREADS = 64
# Latency is measured at this share of the highest rate.
LATENCY_LOAD = 0.5

Check = Callable[[Truth, Ints, Any], None]


@dataclass(frozen=True)
class Way:
    # Takes an id, or a list of them if a call has several.
    ask: Callable[[Any], Awaitable[Any]]
    check: Check
    callers: int
    players_a_call: int = 1


class Readers:
    """Who asks, in turn, and a sample of what they were told."""

    def __init__(self, players: Ints, names: list[str], players_a_call: int) -> None:
        self._players = players.reshape(-1, players_a_call)
        starts = range(0, len(names), players_a_call)
        asked = names if players_a_call == 1 else [names[at : at + players_a_call] for at in starts]
        self.turns: Iterator[tuple[int, Any]] = enumerate(cycle(asked))
        self._kept: dict[int, Any] = {}

    def keep(self, turn: int, answer: Any) -> None:
        if turn % CHECKED_ONE_IN == 0:
            self._kept[turn] = answer

    async def take_turn(self, ask: Callable[[Any], Awaitable[Any]]) -> None:
        turn, asked = next(self.turns)
        self.keep(turn, await ask(asked))

    def check(self, check: Callable[[Ints, Any], None]) -> None:
        for turn, answer in self._kept.items():
            check(self._players[turn % len(self._players)], answer)


async def measure(
    cluster: LocalCluster, population: Population, players: Ints, seconds: float, record: Record
) -> None:
    truth, names = Truth(population), population.names(players)
    async with connect(cluster) as client, single_callers(cluster) as single:
        ways = {
            "batch_screens": Way(
                partial(client.batch_neighbors, SEASON, top=TOP), checks.screens, 4, SCREENS_A_CALL
            ),
            "merged_neighbors": Way(partial(client.neighbors, SEASON), checks.neighbors, 2_000),
            "merged_screens": Way(partial(client.neighbors, SEASON, top=TOP), checks.screen, 2_000),
            "http_screen": Way(single.http_screen, checks.http_screen, 256),
            "grpc_screen": Way(single.grpc_screen, checks.grpc_screen, 128),
            "batch_ranks": Way(partial(client.ranks, SEASON), checks.ranks, 5, RANKS_A_CALL),
            "merged_ranks": Way(partial(client.rank, SEASON), checks.rank, 2_000),
            "grpc_rank": Way(single.grpc_rank, checks.grpc_rank, 128),
            "http_top": Way(single.http_top, checks.http_top, 32),
        }
        for name, way in ways.items():
            readers = Readers(players, names, way.players_a_call)
            record(name, await _from_tasks(cluster, way, readers, seconds))
            readers.check(partial(way.check, truth))
    with cluster.client() as blocking:
        screen = partial(blocking.neighbors, SEASON, top=TOP)
        threaded: dict[str, tuple[Callable[[str], Any], Check, int]] = {
            "threaded_screens": (screen, checks.screen, THREADS),
            "screen_alone": (screen, checks.screen, 1),
            # The gateway asks no shard for it, so this is what one gRPC call costs.
            "top_alone": (lambda _: blocking.top(SEASON, TOP), checks.top, 1),
        }
        for name, (ask, check, threads) in threaded.items():
            readers = Readers(players, names, 1)
            record(name, _from_threads(cluster, ask, threads, readers, seconds))
            readers.check(partial(check, truth))


async def _from_tasks(cluster: LocalCluster, way: Way, readers: Readers, seconds: float) -> Figures:
    call, meter = partial(readers.take_turn, way.ask), Meter(pids_of(cluster))
    figures = meter.figures(way.players_a_call * await flat_out(call, way.callers, seconds))
    offered = LATENCY_LOAD * figures["per_second"]
    latencies = await at_rate(call, offered / way.players_a_call, seconds)
    return figures | percentiles(latencies) | {"offered_per_second": offered}


def _from_threads(
    cluster: LocalCluster, ask: Callable[[str], Any], threads: int, readers: Readers, seconds: float
) -> Figures:
    """Each calls again as soon as it has an answer, and that is how latency is measured too."""
    meter, deadline = Meter(pids_of(cluster)), time.perf_counter() + seconds
    latencies: list[float] = []

    def keep_calling(_: int) -> None:
        while (started := time.perf_counter()) < deadline:
            turn, name = next(readers.turns)
            readers.keep(turn, ask(name))
            latencies.append(time.perf_counter() - started)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(keep_calling, range(threads)))
    return meter.figures(len(latencies)) | percentiles(latencies)
