"""The client for asyncio."""

from collections.abc import Hashable
from pathlib import Path
from typing import Self, Unpack

from rankshard.client.calls import Calls
from rankshard.client.connection import DEFAULT_TIMEOUT_SECONDS
from rankshard.client.merging import RankMerger
from rankshard.client.reads import ReadOptions
from rankshard.client.target import find_target
from rankshard.client.transport import AsyncioTransport
from rankshard.limits import check_player_id
from rankshard.v1.leaderboard_pb2 import GetRankResponse


class AsyncClient(Calls):
    """`Client` for asyncio, with the same arguments and calls. Use it on one event loop."""

    def __init__(
        self,
        address: str | None = None,
        key: str | None = None,
        *,
        tls: bool | None = None,
        ca_file: str | Path | None = None,
        timeout: float = DEFAULT_TIMEOUT_SECONDS,
        connect_timeout: float | None = None,
    ) -> None:
        transport = AsyncioTransport(find_target(address, key, tls, ca_file))
        super().__init__(transport, timeout, connect_timeout)
        self._mergers: dict[Hashable, RankMerger] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def rank(
        self, season: str, player_id: str, **options: Unpack[ReadOptions]
    ) -> GetRankResponse:
        """One player's `.entry`. Concurrent calls with the same options travel as one."""
        check_player_id(player_id)
        choice = (season, *options.items())
        merger = self._mergers.get(choice)
        if merger is None:
            merger = self._mergers[choice] = RankMerger(self, season, options)
        merger.callers += 1
        try:
            return await merger.rank(player_id, self._seconds(options.get("timeout")))
        finally:
            merger.callers -= 1
            if not merger.callers:
                del self._mergers[choice]
