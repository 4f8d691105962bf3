"""The public client, and stand-ins for callers in other languages, who send one request a call.

The stand-ins parse no answer, since they share the machine with the servers.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc

from bench.drivers.prepared import SEASON
from bench.options import TOP
from rankshard import AsyncClient
from rankshard.cli.local.cluster import LocalCluster
from rankshard.v1 import leaderboard_pb2 as pb

PATIENCE_SECONDS = 900
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def pids_of(cluster: LocalCluster) -> dict[str, int]:
    if any(server.deaths for server in cluster.servers.values()):
        raise RuntimeError(f"a server died; see {cluster.data / 'logs'}")
    return {name: server.pid or 0 for name, server in cluster.servers.items()}


def connect(cluster: LocalCluster) -> AsyncClient:
    address, key = cluster.variables["RANKSHARD_ADDRESS"], cluster.variables["RANKSHARD_KEY"]
    return AsyncClient(address, key, timeout=PATIENCE_SECONDS)


class SingleCallers:
    def __init__(self, cluster: LocalCluster, channel: Any) -> None:
        self._authorization = f"Bearer {cluster.variables['RANKSHARD_KEY']}"
        self._http_port = int(cluster.variables["RANKSHARD_HTTP"].rpartition(":")[2])
        self._links: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._rank = channel.unary_unary("/rankshard.v1.LeaderboardService/GetRank")
        self._neighbors = channel.unary_unary("/rankshard.v1.LeaderboardService/GetNeighbors")

    async def grpc_rank(self, player_id: str) -> bytes:
        return await self._grpc(
            self._rank, pb.GetRankRequest(season_id=SEASON, player_id=player_id)
        )

    async def grpc_screen(self, player_id: str) -> bytes:
        request = pb.GetNeighborsRequest(season_id=SEASON, player_id=player_id, top=TOP)
        return await self._grpc(self._neighbors, request)

    async def http_screen(self, player_id: str) -> bytes:
        return await self._http(f"players/{player_id}/neighbors?top={TOP}")

    async def http_top(self, _: str) -> bytes:
        return await self._http(f"leaderboard/top?limit={TOP}")

    def close(self) -> None:
        for _, writer in self._links:
            writer.close()

    async def _grpc(self, method: Any, request: Any) -> bytes:
        metadata = (("authorization", self._authorization),)
        reply: bytes = await method(request.SerializeToString(), metadata=metadata)
        return reply

    async def _http(self, path: str) -> bytes:
        link = (
            self._links.pop()
            if self._links
            else await asyncio.open_connection("127.0.0.1", self._http_port)
        )
        reader, writer = link
        request = f"GET /v1/seasons/{SEASON}/{path} HTTP/1.1\r\nHost: bench\r\n"
        writer.write(f"{request}Authorization: {self._authorization}\r\n\r\n".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        length = _CONTENT_LENGTH.search(head)
        if not head.startswith(b"HTTP/1.1 200") or not length:
            raise RuntimeError(head.decode())
        body = await reader.readexactly(int(length[1]))
        self._links.append(link)
        return body


@asynccontextmanager
async def single_callers(cluster: LocalCluster) -> AsyncIterator[SingleCallers]:
    async with grpc.aio.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"]) as channel:
        callers = SingleCallers(cluster, channel)
        try:
            yield callers
        finally:
            callers.close()
