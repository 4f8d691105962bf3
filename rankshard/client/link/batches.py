"""How each kind of single call travels with others, and gets its own answer back. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

from google.protobuf.message import Message

from rankshard.client import tuning
from rankshard.client.link.parts import most_screens
from rankshard.client.messages import build
from rankshard.errors import PlayerNotFound
from rankshard.v1 import leaderboard_pb2 as reads
from rankshard.v1 import scores_pb2 as scores

# A request, and the type of its reply.
Sent = tuple[Message, type[Message]]


@dataclass(slots=True)
class Unparsed:
    """An answer that its caller parses. A whole batch's at once would not fit in the cache."""

    parse: Callable[[bytes], Message]
    shared: bytes
    own: bytes

    def parsed(self) -> Message:
        return self.parse(self.shared + self.own)


class Kind(Protocol):
    """Calls that differ only in their item."""

    def weight(self, item: Any) -> int: ...

    def alone(self, item: Any) -> Sent: ...

    def together(self, items: list[Any]) -> Sent: ...

    def separate(self, items: list[Any], reply: Any) -> Sequence[Any]:
        """What each would have got alone, which may be an error, or still Unparsed."""


@dataclass(frozen=True)
class RankCalls:
    # The request's fields beside the player.
    fields: dict[str, Any]

    def weight(self, _: str) -> int:
        return tuning.BATCH_WEIGHT // tuning.RANKS_A_BATCH

    def alone(self, player_id: str) -> Sent:
        request = build(reads.GetRankRequest, player_id=player_id, **self.fields)
        return request, reads.GetRankResponse

    def together(self, player_ids: list[str]) -> Sent:
        request = build(
            reads.BatchGetNeighborsRequest,
            player_ids=player_ids,
            radius=0,
            as_windows=True,
            **self.fields,
        )
        return request, reads.BatchGetNeighborsResponse

    def separate(self, player_ids: list[str], batch: reads.BatchGetNeighborsResponse) -> list[Any]:
        return _with_windows(reads.GetRankResponse(**_header(batch)), self, player_ids, batch)


@dataclass(frozen=True)
class ScreenCalls:
    fields: dict[str, Any]

    def weight(self, _: str) -> int:
        return self._weight

    @cached_property
    def _weight(self) -> int:
        own_top = (self.fields["top"] or 0) if _is_own_group(self.fields) else 0
        most = min(tuning.SCREENS_A_BATCH, most_screens(self.fields["radius"], own_top))
        return -(-tuning.BATCH_WEIGHT // most)

    def alone(self, player_id: str) -> Sent:
        request = build(reads.GetNeighborsRequest, player_id=player_id, **self.fields)
        return request, reads.GetNeighborsResponse

    def together(self, player_ids: list[str]) -> Sent:
        request = build(
            reads.BatchGetNeighborsRequest, player_ids=player_ids, as_windows=True, **self.fields
        )
        return request, reads.BatchGetNeighborsResponse

    def separate(self, player_ids: list[str], batch: reads.BatchGetNeighborsResponse) -> list[Any]:
        common = reads.GetNeighborsResponse(top_entries=batch.top_entries, **_header(batch))
        return _with_windows(common, self, player_ids, batch)


@dataclass(frozen=True)
class EventCalls:
    season: str

    def weight(self, event: scores.ScoreEvent) -> int:
        """One that is too large for any request goes alone, and so fails alone."""
        return max(tuning.BATCH_WEIGHT // tuning.EVENTS_A_BATCH, event.ByteSize())

    def alone(self, event: scores.ScoreEvent) -> Sent:
        return self.together([event])

    def together(self, events: list[scores.ScoreEvent]) -> Sent:
        request = build(scores.ApplyScoresRequest, season_id=self.season, events=events)
        return request, scores.ApplyScoresResponse

    def separate(self, _: list[scores.ScoreEvent], batch: scores.ApplyScoresResponse) -> list[Any]:
        token, season = batch.write_token, batch.season_id
        return [
            scores.ApplyScoresResponse(results=[one], write_token=token, season_id=season)
            for one in batch.results
        ]


def _header(batch: Any) -> dict[str, Any]:
    """Fields 1 to 6 and those from 30, which every read's reply has."""
    return {field.name: value for field, value in batch.ListFields() if not 6 < field.number < 30}


def _is_own_group(fields: dict[str, Any]) -> bool:
    group = fields.get("group")
    return bool(group and ":" not in group)


def _with_windows(
    common: Message,
    kind: RankCalls | ScreenCalls,
    player_ids: list[str],
    batch: reads.BatchGetNeighborsResponse,
) -> list[Any]:
    """A window's fields have the numbers that they have in a lone answer, and take their place."""
    season, region = batch.season_id or kind.fields["season_id"], kind.fields.get("region") or ""
    is_own = _is_own_group(kind.fields)
    shared, parse, is_short = common.SerializeToString(), common.FromString, type(kind) is RankCalls
    return [
        (parse(shared + own) if is_short else Unparsed(parse, shared, own))
        if (own := window.SerializeToString()) and (not is_own or window.entries)
        else PlayerNotFound.on(season, region, player_id, kind.fields.get("group") or "")
        for player_id, window in zip(player_ids, batch.windows, strict=True)
    ]
