"""How the servers reach each other, with no socket in between."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from google.protobuf.message import Message

from rankshard.runtime.rpc.network import INTERNAL_METHODS, Reply


class DirectNetwork:
    """There is one server of each kind, so a request's type says where it goes."""

    def __init__(self) -> None:
        self.methods: dict[str, Callable[[Any], Any]] = {}

    async def call(
        self, address: str, request: Message, reply: type[Reply], seconds: float
    ) -> Reply:
        return reply.FromString((await self._deliver(request)).SerializeToString())

    async def stream(
        self, address: str, request: Message, reply: type[Reply]
    ) -> AsyncGenerator[Reply]:
        async with aclosing(self._deliver(request)) as replies:
            async for each in replies:
                yield reply.FromString(each.SerializeToString())

    def _deliver(self, request: Message) -> Any:
        return self.methods[INTERNAL_METHODS[type(request).__name__].name](request)
