"""A connection to one gateway, real or simulated."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from google.protobuf.message_factory import GetMessageClass

from chaos.checker.rules import Rules, Tiers, Values
from chaos.checker.series.schedule import Schedule
from rankshard.errors import RankshardError
from rankshard.v1 import seasons_pb2, series_pb2
from rankshard_gateway.api import METHODS

STREAM_SECONDS = 30.0
_BOUNDS = ("min_score", "max_score", "min_total", "max_total")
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


def tier_messages(tiers: Tiers) -> list[seasons_pb2.Tier]:
    return [seasons_pb2.Tier(**tier._asdict()) for tier in tiers]


def value_fields(values: Values, texts: Sequence[str]) -> dict[str, Any]:
    """Of a request. Each value goes as a number, unless it has a text that is not empty."""
    (score, *tiebreaks), (score_text, *tiebreak_texts) = values, texts or [""]
    fields: dict[str, Any] = {"score_text": score_text} if score_text else {"score": score}
    if not any(tiebreak_texts):
        return fields | ({"tiebreaks": tiebreaks} if tiebreaks else {})
    if not all(tiebreak_texts):
        # A number under a text must not count, so it is a wrong one.
        pairs = zip(tiebreaks, tiebreak_texts, strict=True)
        fields["tiebreaks"] = [~value if text else value for value, text in pairs]
    return fields | {"tiebreak_texts": tiebreak_texts}


def creation(season_id: str, rules: Rules) -> seasons_pb2.CreateSeasonRequest:
    season = _season(rules)
    season.season_id = season_id
    if rules.ends_at:
        season.ends_at.FromMicroseconds(rules.ends_at)
        season.grace.FromMicroseconds(rules.grace)
    return seasons_pb2.CreateSeasonRequest(season=season)


def series_creation(schedule: Schedule, rules: Rules) -> series_pb2.CreateSeriesRequest:
    series = series_pb2.Series(
        series_id=schedule.series_id, periods=schedule.periods, rules=_season(rules)
    )
    series.starts_at.FromMicroseconds(schedule.starts_at)
    series.rules.grace.FromMicroseconds(rules.grace)
    return series_pb2.CreateSeriesRequest(series=series)


def _season(rules: Rules) -> seasons_pb2.Season:
    names = "order", "operator", "ties"
    fields: dict[str, Any] = {name: f"{name}_{getattr(rules, name)}".upper() for name in names}
    for name in ("regions", "score_format", "details", "group_by", "league_size", *_BOUNDS):
        fields[name] = getattr(rules, name)
    fields["tiebreaks"] = [
        each._asdict() | {"order": f"ORDER_{each.order.upper()}"} for each in rules.tiebreaks
    ]
    return seasons_pb2.Season(tiers=tier_messages(rules.tiers), **fields)
