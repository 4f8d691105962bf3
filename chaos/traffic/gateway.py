"""A connection to one gateway, real or simulated."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from chaos.checker.model import Rules
from rankshard.errors import RankshardError
from rankshard.v1 import seasons_pb2
from rankshard_gateway.api import METHODS

STREAM_SECONDS = 30.0
_REPLIES = {one.input_type.name: GetMessageClass(one.output_type) for one in METHODS.values()}


@dataclass(frozen=True)
class Gateway:
    name: str
    # Each takes a request, the type of its reply, and the seconds that it has.
    send: Callable[[Any, Any, float], Awaitable[Any]]
    open_stream: Callable[[Any, Any, float], AsyncGenerator[Any]]
    call_seconds: float = 4.0

    async def call(self, request: Any, seconds: float = 0) -> Any:
        reply = _REPLIES[type(request).__name__]
        return await self.send(request, reply, seconds or self.call_seconds)

    async def stream(self, request: Any) -> list[Any]:
        reply = _REPLIES[type(request).__name__]
        return [each async for each in self.open_stream(request, reply, STREAM_SECONDS)]


def describe(error: RankshardError) -> str:
    return f"{error.reason}: {str(error)[:200]}"


def creation(season_id: str, rules: Rules) -> seasons_pb2.CreateSeasonRequest:
    names = "order", "operator", "ties"
    enums: dict[str, Any] = {name: f"{name}_{getattr(rules, name)}".upper() for name in names}
    season = seasons_pb2.Season(season_id=season_id, regions=rules.regions, **enums)
    if rules.ends_at:
        season.ends_at.FromMicroseconds(rules.ends_at)
        season.grace.FromMicroseconds(rules.grace)
    return seasons_pb2.CreateSeasonRequest(season=season)
