"""Reads of a board."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import aclosing
from datetime import timedelta
from functools import partial
from typing import Any, TypedDict, TypeVar, Unpack

from google.protobuf.message import Message

from rankshard import limits
from rankshard.client import arguments
from rankshard.client.link.batches import Kind, RankCalls, ScreenCalls
from rankshard.client.link.connection import Connection
from rankshard.client.link.parts import (
    join_columns,
    join_friends,
    make_dense,
    most_screens,
    split,
    tie_and_next,
)
from rankshard.client.messages import build
from rankshard.client.scores import Score, score_fields
from rankshard.errors import Unavailable
from rankshard.v1 import leaderboard_pb2 as pb

Part = TypeVar(
    "Part", pb.BatchGetRanksResponse, pb.BatchGetNeighborsResponse, pb.GetFriendsResponse
)


class VersionOptions(TypedDict, total=False):
    """Which version a read sees. Times are seconds, and each part of a job has its own timeout."""

    version: int
    revision: int
    after: str
    max_staleness: float | timedelta | None
    timeout: float | None


class ReadOptions(VersionOptions, total=False):
    region: str
    # "country:jp", or in a read about players "country" for their own.
    group: str


class Reads(Connection):
    async def top(
        self,
        season: str,
        limit: int = limits.DEFAULT_PAGE,
        *,
        start: int = 0,
        from_rank: int = 0,
        to_rank: int = 0,
        page_token: str = "",
        **options: Unpack[ReadOptions],
    ) -> pb.GetTopResponse:
        """The top of the board, a window by position or by rank, or the page of a token."""
        arguments.check_int64(limit=limit)
        timeout = options.get("timeout")
        request = build(
            pb.GetTopRequest,
            # A token may lead backwards, so its page cannot be extended.
            limit=limit if page_token else min(limit, limits.MAX_PAGE),
            start=start,
            from_rank=from_rank,
            to_rank=to_rank,
            page_token=page_token,
            **_fields(season, options),
        )
        whole = await self._call(request, pb.GetTopResponse, timeout)
        while whole.next_page_token and limit > max(limits.MAX_PAGE, len(whole.entries)):
            page = await self._next_page(season, whole, limit - len(whole.entries), timeout)
            whole.entries.extend(page.entries)
            whole.next_page_token = page.next_page_token
        return whole

    async def pages(
        self,
        season: str,
        size: int = limits.MAX_PAGE,
        *,
        start: int = 0,
        from_rank: int = 0,
        to_rank: int = 0,
        **options: Unpack[ReadOptions],
    ) -> AsyncGenerator[pb.GetTopResponse]:
        """Every page of the board or of a window, all from one version."""
        arguments.check_int64(size=size)
        page = await self.top(
            season,
            min(size, limits.MAX_PAGE),
            start=start,
            from_rank=from_rank,
            to_rank=to_rank,
            **options,
        )
        yield page
        while page.next_page_token:
            page = await self._next_page(season, page, size, options.get("timeout"))
            yield page

    async def _next_page(
        self, season: str, page: pb.GetTopResponse, size: int, timeout: float | None
    ) -> pb.GetTopResponse:
        request = build(
            pb.GetTopRequest,
            season_id=page.season_id or season,
            limit=min(size, limits.MAX_PAGE),
            page_token=page.next_page_token,
        )
        return await self._call(request, pb.GetTopResponse, timeout)

    async def rank(
        self, season: str, player_id: str, **options: Unpack[ReadOptions]
    ) -> pb.GetRankResponse:
        """One player's `.entry`. Raises PlayerNotFound if they are not on the board."""
        answer: pb.GetRankResponse = await self._about(RankCalls, season, player_id, {**options})
        return answer

    async def ranks(
        self,
        season: str,
        player_ids: Iterable[str],
        *,
        include_positions: bool = False,
        **options: Unpack[ReadOptions],
    ) -> pb.BatchGetRanksResponse:
        """`.ranks` and `.scores`, parallel to any number of ids. Rank 0: not on the board."""
        request = partial(build, pb.BatchGetRanksRequest, include_positions=include_positions)
        parts = await self._in_parts(
            request, pb.BatchGetRanksResponse, season, player_ids, limits.MAX_BATCH, options
        )
        return join_columns(parts)

    async def neighbors(
        self,
        season: str,
        player_id: str,
        radius: int | None = None,
        *,
        top: int = 0,
        **options: Unpack[ReadOptions],
    ) -> pb.GetNeighborsResponse:
        """A player's screen: `.entries` has them and `radius` on each side, 10 by default, and
        `.top_entries` the first `top` of the same version."""
        answer: pb.GetNeighborsResponse = await self._about(
            ScreenCalls, season, player_id, {"radius": radius, "top": top, **options}
        )
        return answer

    async def batch_neighbors(
        self,
        season: str,
        player_ids: Iterable[str],
        radius: int = limits.DEFAULT_RADIUS,
        *,
        top: int = 0,
        **options: Unpack[ReadOptions],
    ) -> pb.BatchGetNeighborsResponse:
        """The screens of any number of players. `.counts` says how many entries of `.player_ids`,
        `.scores`, `.ranks` and `.positions` are each one's: 0 if they are not on the board."""
        arguments.check_int64(radius=radius)
        request = partial(build, pb.BatchGetNeighborsRequest, radius=radius, top=top)
        parts = await self._in_parts(
            request, pb.BatchGetNeighborsResponse, season, player_ids, most_screens(radius), options
        )
        return join_columns(parts)

    async def score_rank(
        self,
        season: str,
        score: Score | None = None,
        *,
        score_text: str = "",
        tiebreaks: Sequence[Score] = (),
        **options: Unpack[ReadOptions],
    ) -> pb.GetScoreRankResponse:
        """The `.rank` that a new player would get with this score."""
        fields = _fields(season, options) | score_fields(score, score_text, tiebreaks)
        request = build(pb.GetScoreRankRequest, **fields)
        return await self._call(request, pb.GetScoreRankResponse, options.get("timeout"))

    async def friends(
        self, season: str, player_ids: Iterable[str], **options: Unpack[VersionOptions]
    ) -> pb.GetFriendsResponse:
        """Any number of players ranked among themselves, each with a `global_rank` too."""
        arguments.check_not_text(player_ids)
        parts = await self._in_parts(
            partial(build, pb.GetFriendsRequest),
            pb.GetFriendsResponse,
            season,
            dict.fromkeys(build(pb.GetFriendsRequest, player_ids=list(player_ids)).player_ids),
            limits.MAX_FRIENDS,
            options,
        )
        if len(parts) == 1:
            return parts[0]
        whole = join_friends(parts)
        # Three players show the tie rule. Asking for the season would need the ledger to be up.
        if sample := tie_and_next(whole.entries):
            request = pb.GetFriendsRequest(player_ids=sample, **_pinned_to(whole, season))
            answer = await self._call(request, pb.GetFriendsResponse, options.get("timeout"))
            if [entry.rank for entry in answer.entries] == [1, 1, 2]:
                make_dense(whole.entries)
        return whole

    async def distribution(
        self, season: str, limit: int = 0, **options: Unpack[ReadOptions]
    ) -> pb.GetDistributionResponse:
        """How many players have a score in each of up to `limit` `.ranges`, 50 by default."""
        request = build(pb.GetDistributionRequest, limit=limit, **_fields(season, options))
        return await self._call(request, pb.GetDistributionResponse, options.get("timeout"))

    async def export(
        self, season: str, *, live: bool = False, group_by: str = "", **options: Unpack[ReadOptions]
    ) -> AsyncGenerator[pb.ExportResponse]:
        """A whole version, in runs of columns. It needs a FINAL season unless `live`.

        With `group_by`, that grouping's groups come one after another, each ranked on its own.
        """
        request = build(pb.ExportRequest, live=live, group_by=group_by, **_fields(season, options))

        def resume(run: pb.ExportResponse) -> pb.ExportRequest:
            return build(
                pb.ExportRequest,
                season_id=run.season_id or season,
                region=request.region,
                group=request.group,
                group_by=group_by,
                live=live,
                resume_token=run.resume_token,
            )

        runs = self._stream(request, pb.ExportResponse, options.get("timeout"), resume=resume)
        async with aclosing(runs):
            async for run in runs:
                yield run
                if not run.resume_token:
                    return
        raise Unavailable("the export ended before its last entry; run it again")

    async def diff_revisions(
        self,
        season: str,
        from_revision: int = 0,
        to_revision: int = 0,
        *,
        timeout: float | None = None,
    ) -> AsyncGenerator[pb.DiffRevisionsResponse]:
        """Pages of `.differences` between two revisions: by default, the last two."""
        request = build(
            pb.DiffRevisionsRequest,
            season_id=season,
            from_revision=from_revision,
            to_revision=to_revision,
        )
        async for page in self._pages(request, pb.DiffRevisionsResponse, timeout):
            request.from_revision, request.to_revision = page.from_revision, page.to_revision
            request.season_id = page.season_id or season
            yield page

    def _about(
        self,
        kind: type[RankCalls | ScreenCalls],
        season: str,
        player_id: str,
        options: dict[str, Any],
    ) -> Awaitable[Any]:
        """A read about one player, which travels with those that differ only in the player."""
        arguments.check_player_id(player_id)
        timeout = options.pop("timeout", None)
        key: Any = kind, season, *options.items()

        def make_kind() -> Kind:
            made = kind(_fields(season, options))
            # An option of the wrong type fails here, before others can come to share it.
            made.alone(player_id)
            return made

        return self._call_merged(key, make_kind, player_id, timeout)

    async def _in_parts(
        self,
        request: Callable[..., Message],
        reply: type[Part],
        season: str,
        player_ids: Iterable[str],
        size: int,
        options: VersionOptions,
    ) -> list[Part]:
        """Every part is read in the season and at the version of the first."""
        arguments.check_not_text(player_ids)
        fields, parts = _fields(season, options), list[Part]()
        for part in split(player_ids, size):
            sent = request(player_ids=part, **fields)
            parts.append(await self._call(sent, reply, options.get("timeout")))
            fields |= _pinned_to(parts[0], season)
        return parts


def _fields(season: str, options: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {"season_id": season, **options}
    fields.pop("timeout", None)
    fields["max_staleness"] = arguments.to_duration("max_staleness", options.get("max_staleness"))
    return fields


def _pinned_to(first: Part, season: str) -> dict[str, Any]:
    # A revision names its version for good, whereas a version number can expire.
    version = 0 if first.revision else first.leaderboard_version
    return {
        "season_id": first.season_id or season,
        "version": version,
        "revision": first.revision,
        "after": "",
        "max_staleness": None,
    }
