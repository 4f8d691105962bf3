"""Series, which make their own seasons."""

from collections.abc import AsyncGenerator, Sequence
from datetime import datetime, timedelta
from typing import Unpack

from rankshard.client import arguments, tuning
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.client.rules import Rules, changeable_fields, to_season
from rankshard.v1 import series_pb2 as pb
from rankshard.v1.seasons_pb2 import Tier


class SeriesCalls(Connection):
    async def create_series(
        self,
        series: str,
        *,
        periods: Sequence[str],
        reset: str = "",
        time_zone: str = "",
        week_starts: str = "",
        starts_at: datetime | None = None,
        keep: int | None = None,
        timeout: float | None = None,
        **rules: Unpack[Rules],
    ) -> pb.Series:
        """Creates a series with periods such as ["daily", "all-time", "14d"], and a season's rules.

        Repeating an identical create succeeds.
        """
        arguments.check_list("periods", periods)
        wanted = build(
            pb.Series,
            series_id=series,
            periods=periods,
            reset=reset,
            time_zone=time_zone,
            week_starts=week_starts,
            starts_at=arguments.to_timestamp("starts_at", starts_at),
            keep=keep,
            rules=to_season(rules),
        )
        request = build(pb.CreateSeriesRequest, series=wanted)
        return (await self._call(request, pb.CreateSeriesResponse, timeout)).series

    async def get_series(self, series: str, *, timeout: float | None = None) -> pb.Series:
        """A series' schedule, its `.rules`, and the `.current` season of each period."""
        request = build(pb.GetSeriesRequest, series_id=series)
        return (await self._call(request, pb.GetSeriesResponse, timeout)).series

    async def list_series(
        self, *, prefix: str = "", timeout: float | None = None
    ) -> AsyncGenerator[pb.Series]:
        """Every series, by id, without its current seasons."""
        request = build(pb.ListSeriesRequest, prefix=prefix)
        async for page in self._pages(request, pb.ListSeriesResponse, timeout):
            for series in page.series:
                yield series

    async def update_series(
        self,
        series: str,
        *,
        keep: int | None = None,
        clear_keep: bool = False,
        grace: float | timedelta | None = None,
        tiers: Sequence[Tier | str] | None = None,
        public_top: int | None = None,
        timeout: float | None = None,
    ) -> pb.Series:
        """Changes how many seasons are kept, and the rest as `update_season` does for one."""
        request = build(
            pb.UpdateSeriesRequest,
            series_id=series,
            keep=keep,
            clear_keep=clear_keep,
            **changeable_fields(grace, tiers, public_top),
        )
        return (await self._call(request, pb.UpdateSeriesResponse, timeout)).series

    async def stop_series(self, series: str, *, timeout: float | None = None) -> pb.Series:
        """No more seasons begin. Those under way run to their end."""
        request = build(pb.StopSeriesRequest, series_id=series)
        return (await self._call(request, pb.StopSeriesResponse, timeout)).series

    async def delete_series(
        self, series: str, *, timeout: float = tuning.LONG_TIMEOUT_SECONDS
    ) -> None:
        """Deletes a series with all its seasons."""
        request = build(pb.DeleteSeriesRequest, series_id=series)
        await self._call(request, pb.DeleteSeriesResponse, timeout)
