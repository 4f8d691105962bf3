"""The client for asyncio."""

from pathlib import Path
from typing import Self

from rankshard.client import tuning
from rankshard.client.calls import Calls
from rankshard.client.link.transport import AsyncioTransport
from rankshard.client.target import find_target


class AsyncClient(Calls):
    """`Client` for asyncio, with the same arguments and calls. Use it on one event loop."""

    def __init__(
        self,
        address: str | None = None,
        key: str | None = None,
        *,
        tls: bool | None = None,
        ca_file: str | Path | None = None,
        timeout: float = tuning.DEFAULT_TIMEOUT_SECONDS,
        connect_timeout: float | None = None,
    ) -> None:
        transport = AsyncioTransport(find_target(address, key, tls, ca_file))
        super().__init__(transport, timeout, connect_timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
