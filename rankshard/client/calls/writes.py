"""Score events and admin writes. Ids are drawn before the first try, so retries are safe."""

from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NotRequired, TypedDict, Unpack

from rankshard.client import arguments, tuning
from rankshard.client.ids import new_id
from rankshard.client.link.batches import EventCalls
from rankshard.client.link.connection import Connection
from rankshard.client.link.parts import write_requests
from rankshard.client.messages import Encoded, build, check_all
from rankshard.client.scores import Score, score_fields
from rankshard.v1 import scores_pb2 as pb


class Audit(TypedDict):
    """Why an admin writes. A FINAL season needs the evidence and the approver too."""

    reason: str
    evidence: NotRequired[str]
    approver: NotRequired[str]
    request_id: NotRequired[str]
    timeout: NotRequired[float]


class Writes(Connection):
    async def submit(
        self,
        season: str,
        player_id: str,
        score: Score | None = None,
        *,
        score_text: str = "",
        tiebreaks: Sequence[Score] = (),
        metadata: str = "",
        event_id: str = "",
        match_id: str = "",
        score_version: int | None = None,
        completed_at: datetime | None = None,
        region: str = "",
        groups: Mapping[str, str] | None = None,
        profile_version: int | None = None,
        timeout: float | None = None,
    ) -> pb.ApplyScoresResponse:
        """Sends one event to a season or a series. A refusal is no error: see `.results[0]`.

        An int counts the smallest unit of the season's format. A str or a Decimal is the score as
        it is written. The same goes for each tie-break.
        """
        if score_version is not None:
            arguments.check_int64(score_version=score_version)
        event = build(
            pb.ScoreEvent,
            event_id=event_id or new_id(),
            player_id=player_id,
            metadata=metadata,
            match_id=match_id,
            score_version=score_version,
            completed_at=arguments.to_timestamp("completed_at", completed_at),
            region=region,
            **score_fields(score, score_text, tiebreaks),
            **_profile(groups, profile_version),
        )
        answer: pb.ApplyScoresResponse = await self._call_merged(
            (EventCalls, season), partial(EventCalls, season), event, timeout
        )
        return answer

    async def apply_scores(
        self, season: str, events: Iterable[pb.ScoreEvent], *, timeout: float | None = None
    ) -> pb.ApplyScoresResponse:
        """Sends any number of events, in order, and gives an id to each that has none."""
        whole, calls = pb.ApplyScoresResponse(), 0
        prefix = new_id()
        arguments.check_type("events", events, Iterable, "a list of events")

        def next_request(part: list[pb.ScoreEvent]) -> pb.ApplyScoresRequest:
            check_all("events", pb.ScoreEvent, part)
            request = build(pb.ApplyScoresRequest, season_id=season, events=part)
            for index in [index for index, event in enumerate(part) if not event.event_id]:
                # Rising ids, because `latest` orders events of one instant by id.
                request.events[index].event_id = f"{prefix}-{len(whole.results) + index:010}"
            return request

        for request in write_requests(events, next_request):
            whole.MergeFrom(await self._call(request, pb.ApplyScoresResponse, timeout))
            # Every part goes where the first went, whatever an alias has come to mean.
            season, calls = whole.season_id or season, calls + 1
        if calls > 1:
            whole.write_token = await self._token_for_all(season, timeout)
        return whole

    async def apply_encoded_scores(
        self, season: str, events: bytes, *, timeout: float | None = None
    ) -> pb.ApplyScoresResponse:
        """One call, whose `events` are a serialized ApplyScoresRequest with no other field."""
        arguments.check_type("events", events, bytes, "bytes")
        head = build(pb.ApplyScoresRequest, season_id=season)
        request = Encoded(head.DESCRIPTOR, head.SerializeToString() + events)
        return await self._call(request, pb.ApplyScoresResponse, timeout)

    async def _token_for_all(self, season: str, timeout: float | None) -> str:
        """A part's token covers only the partitions that it used. An empty call's covers all."""
        request = build(pb.ApplyScoresRequest, season_id=season)
        return (await self._call(request, pb.ApplyScoresResponse, timeout)).write_token

    async def adjust_players(
        self, season: str, adjustments: Iterable[pb.Adjustment], **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Any mix of admin writes. On a FINAL season, each 10,000 make one revision."""
        whole, calls = pb.AdjustPlayersResponse(), 0
        request_id = audit.get("request_id") or new_id()
        timeout = audit.get("timeout", tuning.LONG_TIMEOUT_SECONDS)
        arguments.check_keywords(audit, Audit)
        arguments.check_type("adjustments", adjustments, Iterable, "a list of adjustments")

        def next_request(part: list[pb.Adjustment]) -> pb.AdjustPlayersRequest:
            check_all("adjustments", pb.Adjustment, part)
            return build(
                pb.AdjustPlayersRequest,
                season_id=season,
                request_id=f"{request_id}+{calls}" if calls else request_id,
                adjustments=part,
                reason=audit.get("reason", ""),
                evidence=audit.get("evidence", ""),
                approver=audit.get("approver", ""),
            )

        for request in write_requests(adjustments, next_request):
            whole.MergeFrom(await self._call(request, pb.AdjustPlayersResponse, timeout))
            season, calls = whole.season_id or season, calls + 1
        if calls > 1 and not whole.revision:
            whole.write_token = await self._token_for_all(season, timeout)
        return whole

    async def correct(
        self,
        season: str,
        player_id: str,
        score: Score | None = None,
        *,
        score_text: str = "",
        tiebreaks: Sequence[Score] = (),
        metadata: str = "",
        score_version: int | None = None,
        completed_at: datetime | None = None,
        groups: Mapping[str, str] | None = None,
        **audit: Unpack[Audit],
    ) -> pb.AdjustPlayersResponse:
        """Sets a player's score, which may be worse than the one they have."""
        arguments.check_int64(score_version=score_version)
        correction = build(
            pb.Adjustment,
            player_id=player_id,
            action=pb.ACTION_CORRECT,
            metadata=metadata,
            score_version=score_version,
            completed_at=arguments.to_timestamp("completed_at", completed_at),
            **score_fields(score, score_text, tiebreaks),
            **_profile(groups, None),
        )
        return await self.adjust_players(season, [correction], **audit)

    async def set_metadata(
        self, season: str, player_id: str, metadata: str, **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Replaces the metadata of a player's entry, and leaves their score as it is."""
        arguments.check_type("metadata", metadata, str, "text")
        change = build(
            pb.Adjustment, player_id=player_id, action=pb.ACTION_SET_METADATA, metadata=metadata
        )
        return await self.adjust_players(season, [change], **audit)

    async def remove(
        self, season: str, player_ids: Iterable[str], **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Takes the players' scores away. Events completed later count again."""
        return await self.adjust_players(season, _each(pb.ACTION_REMOVE, player_ids), **audit)

    async def ban(
        self, season: str, player_ids: Iterable[str], **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Hides the players from every view and count, and refuses their events."""
        return await self.adjust_players(season, _each(pb.ACTION_BAN, player_ids), **audit)

    async def unban(
        self, season: str, player_ids: Iterable[str], **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Gives banned players back the scores that they had."""
        return await self.adjust_players(season, _each(pb.ACTION_UNBAN, player_ids), **audit)

    async def move(
        self,
        season: str,
        player_id: str,
        region: str = "",
        *,
        groups: Mapping[str, str] | None = None,
        profile_version: int,
        **audit: Unpack[Audit],
    ) -> pb.AdjustPlayersResponse:
        """Puts a player in another region or other groups, if `profile_version` is above theirs."""
        arguments.check_int64(profile_version=profile_version)
        move = build(
            pb.Adjustment,
            player_id=player_id,
            action=pb.ACTION_MOVE,
            region=region,
            **_profile(groups, profile_version),
        )
        return await self.adjust_players(season, [move], **audit)

    async def void(
        self, season: str, player_id: str, event_id: str, **audit: Unpack[Audit]
    ) -> pb.AdjustPlayersResponse:
        """Leaves a player as if one of their events had never counted."""
        void = build(pb.Adjustment, player_id=player_id, action=pb.ACTION_VOID, event_id=event_id)
        return await self.adjust_players(season, [void], **audit)

    async def history(
        self,
        season: str,
        player_id: str,
        *,
        newest_first: bool = False,
        timeout: float | None = None,
    ) -> AsyncGenerator[pb.HistoryItem]:
        """A player's events, refused ones too, and admin actions, by default oldest first."""
        arguments.check_player_id(player_id)
        request = build(
            pb.GetHistoryRequest, season_id=season, player_id=player_id, newest_first=newest_first
        )
        async for page in self._pages(request, pb.GetHistoryResponse, timeout):
            request.season_id = page.season_id or season
            for item in page.items:
                yield item


def _profile(groups: Mapping[str, str] | None, profile_version: int | None) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if groups is not None:
        arguments.check_groups(groups)
        fields["groups"] = dict(groups)
    if profile_version is not None:
        arguments.check_int64(profile_version=profile_version)
        fields["profile_version"] = profile_version
    return fields


def _each(action: pb.Action.ValueType, player_ids: Iterable[str]) -> list[pb.Adjustment]:
    arguments.check_not_text(player_ids)
    return [build(pb.Adjustment, player_id=player_id, action=action) for player_id in player_ids]
