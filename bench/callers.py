"""Callers that cost as little as they can, since they share the machine with the servers."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
import numpy as np

from bench.population import Population
from bench.prepared import SEASON
from rankshard import AsyncClient
from rankshard.cli.local.cluster import LocalCluster
from rankshard.columns import Ints, side_by_side, to_texts
from rankshard.v1 import leaderboard_pb2 as pb

PATIENCE_SECONDS = 900
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def pids_of(cluster: LocalCluster) -> dict[str, int]:
    if any(server.deaths for server in cluster.servers.values()):
        raise RuntimeError(f"a server died; see {cluster.data / 'logs'}")
    return {name: server.pid or 0 for name, server in cluster.servers.items()}


class Callers:
    def __init__(self, cluster: LocalCluster, population: Population, channel: Any) -> None:
        variables = cluster.variables
        self.client = AsyncClient(
            variables["RANKSHARD_ADDRESS"], variables["RANKSHARD_KEY"], timeout=PATIENCE_SECONDS
        )
        self.population = population
        self.channel = channel
        self.metadata = (("authorization", f"Bearer {variables['RANKSHARD_KEY']}"),)
        self._http_port = int(variables["RANKSHARD_HTTP"].rpartition(":")[2])
        self._links: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._batch = channel.unary_unary("/rankshard.v1.LeaderboardService/BatchGetRanks")
        self._rank = channel.unary_unary("/rankshard.v1.LeaderboardService/GetRank")
        self._neighbors = channel.unary_unary("/rankshard.v1.LeaderboardService/GetNeighbors")
        self._season = pb.GetRankRequest(season_id=SEASON).SerializeToString()
        self.random_ids = self._random_ids()

    async def ranks(self, players: Ints) -> pb.BatchGetRanksResponse:
        reply = await self._batch(self._request(players), metadata=self.metadata)
        return pb.BatchGetRanksResponse.FromString(reply)

    async def rank(self) -> None:
        await self._rank(self._single_request(), metadata=self.metadata)

    async def neighbors(self) -> None:
        await self._neighbors(self._single_request(), metadata=self.metadata)

    async def http(self, path: str) -> None:
        link = (
            self._links.pop()
            if self._links
            else await asyncio.open_connection("127.0.0.1", self._http_port)
        )
        reader, writer = link
        request = f"GET /v1/seasons/{SEASON}/{path} HTTP/1.1\r\nHost: bench\r\n"
        writer.write(f"{request}Authorization: {self.metadata[0][1]}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        if not head.startswith(b"HTTP/1.1 200") or not length:
            raise RuntimeError(head.decode())
        await reader.readexactly(int(length[1]))
        self._links.append(link)

    def check(self, players: Ints, answer: pb.BatchGetRanksResponse) -> None:
        truth = self.population.scores[players].tolist(), self.population.ranks(players).tolist()
        if (list(answer.scores), list(answer.ranks)) != truth:
            raise RuntimeError("rankshard gave a wrong score or rank")

    async def close(self) -> None:
        for _, writer in self._links:
            writer.close()
        await self.client.close()

    def _request(self, players: Ints) -> bytes:
        ids = self.population.ids(players)
        # Field 7 and its length, before each id.
        return self._season + side_by_side(np.array([b":%c" % ids.itemsize]), ids).tobytes()

    def _single_request(self) -> bytes:
        player_id = next(self.random_ids).encode()
        return b"%s:%c%s" % (self._season, len(player_id), player_id)

    def _random_ids(self) -> Iterator[str]:
        while True:
            yield from to_texts(self.population.ids(self.population.pick(10_000)))


@asynccontextmanager
async def connect(cluster: LocalCluster, population: Population) -> AsyncIterator[Callers]:
    async with grpc.aio.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"]) as channel:
        callers = Callers(cluster, population, channel)
        try:
            yield callers
        finally:
            await callers.close()
