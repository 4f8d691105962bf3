"""Valkey at its best, with the board in one sorted set."""

import csv
import math
import subprocess
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import redis

from bench.drivers.load import Figures, Meter, percentiles
from bench.drivers.pipeline import Pipeline, drive, encode, pipeline
from bench.population import Population, Truth
from harness.servers import HOST, Valkey, find_program
from rankshard.keys.columns import Ints
from rankshard.limits import DEFAULT_RADIUS

BOARD = "board"
MEMBERS_PER_COMMAND = 10_000
# Pipelines of so many players, on so many connections. Single calls have more connections.
DEPTH = 250
CONNECTIONS = 4
SINGLE_CONNECTIONS = 50
# More than it reaches.
MOST_CHANGES_PER_SECOND = 400_000

WINDOW_SCRIPT = f"""
local place = redis.call('ZREVRANK', KEYS[1], ARGV[1])
local first = math.max(place - {DEFAULT_RADIUS}, 0)
local window = redis.call('ZREVRANGE', KEYS[1], first, place + {DEFAULT_RADIUS}, 'WITHSCORES')
local better = redis.call('ZCOUNT', KEYS[1], '(' .. window[2], '+inf')
return {{place, window, better, redis.status_reply('END')}}"""
# What it takes to count a retried event once, and keep the best score.
DEDUPE_SCRIPT = """
if redis.call('SET', 'seen:' .. ARGV[1] .. ARGV[2], 1, 'NX') then
    return redis.call('ZADD', KEYS[1], 'GT', ARGV[3], ARGV[1])
end
return 0"""

Commands = Callable[[Ints], Iterable[bytes]]


class Peer:
    def __init__(self, server: Valkey, population: Population, seconds: float) -> None:
        self._server = server
        self._population = population
        self._seconds = seconds
        self._client: Any = redis.Redis(HOST, server.port, decode_responses=True, protocol=2)
        self._window_script = self._client.script_load(WINDOW_SCRIPT)

    def load(self) -> None:
        size = self._population.size
        chunks = np.array_split(np.arange(size), math.ceil(size / MEMBERS_PER_COMMAND))
        commands = (self._additions(each, self._population.scores[each]) for each in chunks)
        drive((HOST, self._server.port), commands, 2, math.inf)

    def check(self, truth: Truth) -> None:
        """It holds the data, and the commands that are timed ask what a caller would."""
        players = self._population.pick_readers(200)
        for name, place, first_score in self._window_arguments(truth, players):
            got = self._client.evalsha(self._window_script, 1, BOARD, name)
            rows = truth.rows(place - DEFAULT_RADIUS, place + DEFAULT_RADIUS + 1)
            told = got[0], list(map(int, got[1][1::2])), got[2] + 1, int(got[1][1])
            if told != (place, [row[1] for row in rows], rows[0][2], first_score):
                raise RuntimeError("Valkey does not hold the benchmark's data")

    def windows(self, truth: Truth, readers: Ints) -> Figures:
        """Each command is sent at once, with what a caller would learn from the one before."""

        def commands(players: Ints) -> Iterable[bytes]:
            for name, place, first_score in self._window_arguments(truth, players):
                first, last = max(place - DEFAULT_RADIUS, 0), place + DEFAULT_RADIUS
                yield encode("ZREVRANK", BOARD, name)
                yield encode("ZREVRANGE", BOARD, first, last, "WITHSCORES")
                yield encode("ZCOUNT", BOARD, f"({first_score}", "+inf")

        ways, scripts = self._both_ways(commands, readers), _pipelines(self._scripted, readers)
        return _best(ways | {"script": self._timed(cycle(scripts), CONNECTIONS, DEPTH)})

    def single_screens(self, readers: Ints, connections: int = SINGLE_CONNECTIONS) -> Figures:
        """One script a call, since the commands depend on each other. The top is left out, as
        for a caller who caches it."""
        calls = [(command, b"+END\r\n") for command in self._scripted(readers)]
        return self._timed(cycle(calls), connections, 1)

    def shared_ranks(self, truth: Truth, readers: Ints) -> Figures:
        def commands(players: Ints) -> Iterable[bytes]:
            yield encode("ZMSCORE", BOARD, *self._population.ids[players].tolist())
            for score in truth.scores[players].tolist():
                yield encode("ZCOUNT", BOARD, f"({score}", "+inf")

        return _best(self._both_ways(commands, readers))

    def changes(self) -> Figures:
        population = self._population
        pipelines = [
            self._additions(population.pick(DEPTH), population.draw_scores(DEPTH))
            for _ in range(math.ceil(MOST_CHANGES_PER_SECOND * self._seconds / DEPTH))
        ]
        return self._timed(pipelines, CONNECTIONS, DEPTH)

    def durable_writes(self) -> Figures:
        """By Valkey's own load tool, and so only for serial ids."""
        script = self._client.script_load(DEDUPE_SCRIPT)
        tool = next(Path(find_program("valkey-server")).parent.glob("*-benchmark"))
        flags = f"-h {HOST} -p {self._server.port} --csv -c {CONNECTIONS} -P {DEPTH}".split()
        flags += ["-r", str(self._population.size)]
        words = ["EVALSHA", script, "1", BOARD, *["__rand_int__"] * 3]

        def run(count: int) -> Figures:
            meter = Meter({"valkey": self._server.pid})
            output = subprocess.check_output([tool, *flags, "-n", str(count), *words], text=True)
            [row] = csv.DictReader(output.splitlines())
            latencies = {f"p{n}_ms": float(row[f"p{n}_latency_ms"]) for n in (50, 95, 99)}
            return meter.figures(count) | latencies | {"per_second": float(row["rps"])}

        return run(int(run(20_000)["per_second"] * self._seconds) + 2_000)

    def _additions(self, players: Ints, scores: Any) -> Pipeline:
        ids = self._population.ids[players]
        pair = b"$7\r\n%%07d\r\n$%d\r\n%%b\r\n" % ids.itemsize
        head = b"*%d\r\n$4\r\nZADD\r\n$%d\r\n%b\r\n" % (
            2 + 2 * len(ids),
            len(BOARD),
            BOARD.encode(),
        )
        return pipeline(
            [head, *[pair % each for each in zip(scores.tolist(), ids.tolist(), strict=True)]]
        )

    def _window_arguments(self, truth: Truth, players: Ints) -> Iterable[tuple[bytes, int, int]]:
        """Each one's id, their place, and the score at the start of their window."""
        places = truth.places_in_valkey(players)
        firsts = truth.scores[truth.players_at(np.maximum(places - DEFAULT_RADIUS, 0))]
        names = self._population.ids[players].tolist()
        return zip(names, places.tolist(), firsts.tolist(), strict=True)

    def _scripted(self, players: Ints) -> list[bytes]:
        names = self._population.ids[players].tolist()
        return [encode("EVALSHA", self._window_script, 1, BOARD, name) for name in names]

    def _both_ways(self, commands: Commands, readers: Ints) -> dict[str, Figures]:
        """With one thread, and with another for I/O if this release can start one."""
        pipelines = _pipelines(commands, readers)
        ways = {"plain": self._timed(cycle(pipelines), CONNECTIONS, DEPTH)}
        with suppress(redis.ResponseError):
            self._client.config_set("io-threads", 2)
            ways["io_threads"] = self._timed(cycle(pipelines), CONNECTIONS, DEPTH)
            self._client.config_set("io-threads", 1)
        return ways

    def _timed(self, pipelines: Iterable[Pipeline], connections: int, depth: int) -> Figures:
        self._client.config_resetstat()
        meter = Meter({"valkey": self._server.pid})
        latencies = drive((HOST, self._server.port), pipelines, connections, self._seconds)
        figures = meter.figures(depth * len(latencies)) | percentiles(latencies)
        if errors := self._client.info("stats")["total_error_replies"]:
            raise RuntimeError(f"Valkey refused {errors} commands")
        return figures


def _pipelines(commands: Commands, readers: Ints) -> list[Pipeline]:
    return [pipeline(commands(players)) for players in readers.reshape(-1, DEPTH)]


def _best(ways: dict[str, Figures]) -> Figures:
    rates = {f"{name}_per_second": figures["per_second"] for name, figures in ways.items()}
    return max(ways.values(), key=lambda figures: figures["per_second"]) | rates
