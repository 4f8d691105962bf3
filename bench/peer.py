"""Valkey, driven by its own load tool."""

import csv
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.load import Figures, Meter
from bench.population import SCORES, Population
from tests.support.servers import HOST, Valkey, find_program

RANDOM = "__rand_int__"
MEMBERS_PER_COMMAND = 10_000
PIPELINED = ("-c", "4", "-P", "250")
# What it takes to count a retried event once, and keep the best score.
DEDUPE_SCRIPT = """
if redis.call('SET', 'seen:' .. ARGV[1] .. ARGV[2], 1, 'NX') then
    return redis.call('ZADD', KEYS[1], 'GT', ARGV[3], ARGV[1])
end
return 0"""


class Peer:
    def __init__(self, server: Valkey, population: Population, seconds: float) -> None:
        self._server = server
        self._population = population
        self._seconds = seconds
        self._member = population.stem + RANDOM
        program = find_program("valkey-server")
        self._tool = next(Path(program).parent.glob("*-benchmark"))

    def command(self, *words: str) -> str:
        """For a command whose answer is short."""
        with socket.create_connection((HOST, self._server.port)) as link:
            parts = [b"$%d\r\n%s\r\n" % (len(word), word.encode()) for word in words]
            link.sendall(b"*%d\r\n" % len(words) + b"".join(parts))
            reply = link.recv(65_536).decode()
        if reply.startswith("-"):
            raise RuntimeError(reply)
        return reply.split("\r\n", 1)[1].strip() if reply.startswith("$") else reply[1:].strip()

    def load(self) -> None:
        population = self._population
        with socket.create_connection((HOST, self._server.port)) as link:
            for start in range(0, population.size, MEMBERS_PER_COMMAND):
                players = np.arange(start, min(start + MEMBERS_PER_COMMAND, population.size))
                ids = population.ids(players)
                pairs = zip(population.scores[players].tolist(), ids.tolist(), strict=True)
                pattern = b"$7\r\n%%07d\r\n$%d\r\n%%s\r\n" % ids.itemsize
                head = b"*%d\r\n$4\r\nZADD\r\n$5\r\nboard\r\n" % (2 + 2 * len(players))
                link.sendall(head + b"".join([pattern % pair for pair in pairs]))
                link.recv(64)

    def check(self) -> None:
        players = self._population.pick(100)
        for name, rank in zip(
            self._population.ids(players), self._population.ranks(players), strict=True
        ):
            score = self.command("ZSCORE", "board", name.decode())
            if 1 + int(self.command("ZCOUNT", "board", f"({score}", "+inf")) != rank:
                raise RuntimeError("Valkey does not hold the benchmark's data")

    def shared_ranks(self, options: Sequence[str] = PIPELINED) -> Figures:
        """A shared rank is a ZSCORE and then a ZCOUNT, so their times add up."""
        score = self.run(["ZSCORE", "board", self._member], self._population.size, options)
        # Uniform over the range of scores, which is all that the tool can draw.
        count = self.run(["ZCOUNT", "board", f"({RANDOM}", "+inf"], SCORES, options)
        rates = ("per_second", "per_cpu_second")
        both = {name: score[name] + count[name] for name in score}
        both |= {name: 1 / (1 / score[name] + 1 / count[name]) for name in rates}
        both["memory_bytes"] = count["memory_bytes"]
        return both | {
            "zscore_per_second": score["per_second"],
            "zcount_per_second": count["per_second"],
        }

    def top(self) -> Figures:
        return self.run(["ZRANGE", "board", "0", "99", "REV", "WITHSCORES"], 1, ("-c", "50"))

    def updates(self) -> Figures:
        return self.run(["ZADD", "board", RANDOM, self._member], self._population.size, PIPELINED)

    def durable_writes(self) -> Figures:
        script = self.command("SCRIPT", "LOAD", DEDUPE_SCRIPT)
        words = ["EVALSHA", script, "1", "board", self._member, RANDOM, RANDOM]
        return self.run(words, self._population.size, PIPELINED)

    def run(self, words: Sequence[str], key_space: int, options: Sequence[str]) -> Figures:
        trial = self._run(words, key_space, options, 20_000)
        return self._run(
            words, key_space, options, int(trial["per_second"] * self._seconds) + 2_000
        )

    def _run(
        self, words: Sequence[str], key_space: int, options: Sequence[str], count: int
    ) -> Figures:
        meter = Meter({"valkey": self._server.pid})
        flags = ["-h", HOST, "-p", str(self._server.port), "--csv", "-r", str(key_space)]
        command = [str(self._tool), *flags, "-n", str(count), *options, *words]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        [row] = csv.DictReader(output.splitlines())
        latencies = {f"p{n}_ms": float(row[f"p{n}_latency_ms"]) for n in (50, 95, 99)}
        return meter.figures(count) | latencies | {"per_second": float(row["rps"])}
