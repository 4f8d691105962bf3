"""Seasons and their revisions."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta

from rankshard.client import arguments, tuning
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.client.rules import to_tiebreaks, to_tiers
from rankshard.client.scores import Score, to_count
from rankshard.errors import DeadlineExceeded, InvalidArgument, ReconciliationFailed
from rankshard.score_formats import format_named
from rankshard.v1 import leaderboard_pb2
from rankshard.v1 import seasons_pb2 as pb


class Seasons(Connection):
    async def create_season(
        self,
        season: str,
        *,
        order: arguments.OrderName = "desc",
        operator: arguments.OperatorName = "best",
        ties: arguments.TiesName = "shared",
        score_format: str = "whole",
        tiebreaks: Sequence[pb.Tiebreak | str] = (),
        min_score: Score | None = None,
        max_score: Score | None = None,
        min_total: Score | None = None,
        max_total: Score | None = None,
        details: bool = False,
        tiers: Sequence[pb.Tier | str] = (),
        regions: Sequence[str] = (),
        starts_at: datetime | None = None,
        ends_at: datetime | None = None,
        grace: float | timedelta | None = None,
        timeout: float | None = None,
    ) -> pb.Season:
        """Creates a season. Repeating an identical create succeeds.

        A tie-break may be written as "q2:asc:time3", and a tier as "gold:percent:1".
        """
        arguments.check_type("score_format", score_format, str, "text")
        written_as = format_named(score_format)
        if isinstance(regions, str):
            raise InvalidArgument("regions must be a list of names, not one name")
        rules = build(
            pb.Season,
            season_id=season,
            order=arguments.to_enum(pb.Order, order),
            operator=arguments.to_enum(pb.Operator, operator),
            ties=arguments.to_enum(pb.Ties, ties),
            score_format=score_format,
            tiebreaks=to_tiebreaks(tiebreaks),
            min_score=to_count("min_score", min_score, written_as),
            max_score=to_count("max_score", max_score, written_as),
            min_total=to_count("min_total", min_total, written_as),
            max_total=to_count("max_total", max_total, written_as),
            details=details,
            tiers=to_tiers(tiers),
            regions=regions,
            starts_at=arguments.to_timestamp("starts_at", starts_at),
            ends_at=arguments.to_timestamp("ends_at", ends_at),
            grace=arguments.to_duration("grace", grace),
        )
        request = build(pb.CreateSeasonRequest, season=rules)
        return (await self._call(request, pb.CreateSeasonResponse, timeout)).season

    async def get_season(self, season: str, *, timeout: float | None = None) -> pb.Season:
        """A season's rules and state."""
        request = build(pb.GetSeasonRequest, season_id=season)
        return (await self._call(request, pb.GetSeasonResponse, timeout)).season

    async def list_seasons(self, *, timeout: float | None = None) -> AsyncGenerator[pb.Season]:
        """Every season, by id."""
        request = pb.ListSeasonsRequest()
        while True:
            page = await self._call(request, pb.ListSeasonsResponse, timeout)
            for season in page.seasons:
                yield season
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def update_season(
        self,
        season: str,
        *,
        ends_at: datetime | None = None,
        grace: float | timedelta | None = None,
        clear_ends_at: bool = False,
        tiers: Sequence[pb.Tier | str] | None = None,
        timeout: float | None = None,
    ) -> pb.Season:
        """Changes the end, the grace or the tiers of an OPEN season. `tiers=[]` clears them."""
        new_tiers = None if tiers is None else to_tiers(tiers)
        request = build(
            pb.UpdateSeasonRequest,
            season_id=season,
            ends_at=arguments.to_timestamp("ends_at", ends_at),
            grace=arguments.to_duration("grace", grace),
            clear_ends_at=clear_ends_at,
            tiers=new_tiers,
            clear_tiers=new_tiers == [],
        )
        return (await self._call(request, pb.UpdateSeasonResponse, timeout)).season

    async def close_season(
        self, season: str, *, wait: bool = True, timeout: float = tuning.LONG_TIMEOUT_SECONDS
    ) -> pb.Season:
        """Stops all writes, and waits until the season is FINAL and readable."""
        deadline = time.monotonic() + timeout
        request = build(pb.CloseSeasonRequest, season_id=season)
        latest = (await self._call(request, pb.CloseSeasonResponse, timeout)).season
        if not wait:
            return latest
        while latest.state != pb.STATE_FINAL:
            await self._transport.pause(tuning.CLOSE_POLL_SECONDS)
            if time.monotonic() + tuning.CLOSE_POLL_SECONDS >= deadline:
                raise DeadlineExceeded(f"season {season} is still CLOSING after {timeout:g} s")
            latest = await self.get_season(season, timeout=deadline - time.monotonic())
            if latest.problem and latest.state != pb.STATE_FINAL:
                raise ReconciliationFailed(latest.problem)
        first = leaderboard_pb2.GetTopRequest(season_id=season, revision=1, limit=1)
        await self._call(first, leaderboard_pb2.GetTopResponse, deadline - time.monotonic())
        return latest

    async def prune_season(
        self, season: str, *, timeout: float = tuning.LONG_TIMEOUT_SECONDS
    ) -> pb.PruneSeasonResponse:
        """Drops a FINAL season's score events. Its revisions and admin audit stay."""
        request = build(pb.PruneSeasonRequest, season_id=season)
        return await self._call(request, pb.PruneSeasonResponse, timeout)

    async def delete_season(
        self, season: str, *, timeout: float = tuning.LONG_TIMEOUT_SECONDS
    ) -> None:
        """Deletes a season and all that it holds."""
        await self._call(
            build(pb.DeleteSeasonRequest, season_id=season), pb.DeleteSeasonResponse, timeout
        )

    async def list_revisions(
        self, season: str, *, timeout: float | None = None
    ) -> list[pb.Revision]:
        """A season's FINAL revisions, oldest first."""
        request = build(pb.ListRevisionsRequest, season_id=season)
        return list((await self._call(request, pb.ListRevisionsResponse, timeout)).revisions)

    async def watch_revisions(
        self,
        season: str = "",
        *,
        resume_token: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> AsyncGenerator[pb.WatchRevisionsResponse]:
        """Every FINAL revision and then each new one, through outages of up to `timeout`."""
        # The stream may be silent from the start, so a wrong address has to show some other way.
        await self._call(build(pb.ListSeasonsRequest, limit=1), pb.ListSeasonsResponse, None)
        request = build(pb.WatchRevisionsRequest, season_id=season, resume_token=resume_token)

        def resume(notice: pb.WatchRevisionsResponse) -> pb.WatchRevisionsRequest:
            request.resume_token = notice.resume_token
            return request

        while True:
            notices = self._stream(
                request, pb.WatchRevisionsResponse, timeout, resume=resume, is_watch=True
            )
            async with aclosing(notices):
                async for notice in notices:
                    yield notice
            await self._transport.pause(tuning.CLOSE_POLL_SECONDS)
