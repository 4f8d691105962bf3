"""Seasons and their revisions."""

import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime, timedelta
from typing import Unpack

from rankshard.client import arguments, tuning
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.client.rules import Rules, changeable_fields, to_season
from rankshard.errors import DeadlineExceeded, ReconciliationFailed
from rankshard.v1 import leaderboard_pb2
from rankshard.v1 import seasons_pb2 as pb


class Seasons(Connection):
    async def create_season(
        self,
        season: str,
        *,
        starts_at: datetime | None = None,
        ends_at: datetime | None = None,
        timeout: float | None = None,
        **rules: Unpack[Rules],
    ) -> pb.Season:
        """Creates a season. Repeating an identical create succeeds."""
        wanted = to_season(
            rules,
            season_id=season,
            starts_at=arguments.to_timestamp("starts_at", starts_at),
            ends_at=arguments.to_timestamp("ends_at", ends_at),
        )
        request = build(pb.CreateSeasonRequest, season=wanted)
        return (await self._call(request, pb.CreateSeasonResponse, timeout)).season

    async def get_season(self, season: str, *, timeout: float | None = None) -> pb.Season:
        """A season's rules and state."""
        request = build(pb.GetSeasonRequest, season_id=season)
        return (await self._call(request, pb.GetSeasonResponse, timeout)).season

    async def list_seasons(
        self,
        *,
        prefix: str = "",
        state: arguments.StateName | None = None,
        series: str = "",
        timeout: float | None = None,
    ) -> AsyncGenerator[pb.Season]:
        """Every season that matches all that is given, by id."""
        request = build(
            pb.ListSeasonsRequest,
            prefix=prefix,
            state=None if state is None else arguments.to_enum(pb.State, state),
            series_id=series,
        )
        async for page in self._pages(request, pb.ListSeasonsResponse, timeout):
            for season in page.seasons:
                yield season

    async def update_season(
        self,
        season: str,
        *,
        ends_at: datetime | None = None,
        grace: float | timedelta | None = None,
        clear_ends_at: bool = False,
        tiers: Sequence[pb.Tier | str] | None = None,
        public_top: int | None = None,
        timeout: float | None = None,
    ) -> pb.Season:
        """Changes the end, the grace or the tiers of an OPEN season, or the public top of any.

        `tiers=[]` clears them, and `public_top=0` makes the season private.
        """
        request = build(
            pb.UpdateSeasonRequest,
            season_id=season,
            ends_at=arguments.to_timestamp("ends_at", ends_at),
            clear_ends_at=clear_ends_at,
            **changeable_fields(grace, tiers, public_top),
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
        # An alias may come to mean another season meanwhile.
        season = latest.season_id or season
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
        prefix: str = "",
        resume_token: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> AsyncGenerator[pb.WatchRevisionsResponse]:
        """Every FINAL revision and then each new one, through outages of up to `timeout`."""
        # The stream may be silent from the start, so a wrong address has to show some other way.
        await self._call(build(pb.ListSeasonsRequest, limit=1), pb.ListSeasonsResponse, None)
        request = build(
            pb.WatchRevisionsRequest, season_id=season, prefix=prefix, resume_token=resume_token
        )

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
