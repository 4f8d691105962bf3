"""SeriesService. It answers from the ledger as it is now, never from an older copy."""

import heapq
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from rankshard.errors import InvalidArgument, SeasonNotFound, SeasonNotOpen
from rankshard.limits import MAX_PAGE, MAX_SERIES_ID, check_at_most, check_name
from rankshard.model.season import PlayWindow
from rankshard.model.season_messages import from_season, to_rules, to_tiers
from rankshard.model.series.messages import check_grace, check_keep, from_series, to_schedule
from rankshard.model.series.record import Series
from rankshard.v1 import series_pb2 as pb
from rankshard_gateway import tokens
from rankshard_gateway.admin.messages import check_public_top, check_window, given_fields, to_window
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import check_prefix, microseconds, page_limit
from rankshard_gateway.tokens import NameToken


class SeriesAdmin:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._catalog = cluster.catalog
        self._stored = cluster.ledger.series

    async def create_series(
        self, request: pb.CreateSeriesRequest, _: Call
    ) -> pb.CreateSeriesResponse:
        asked = _to_series(request.series)
        await self._stored.create(asked, self._cluster.settings.partitions)
        return pb.CreateSeriesResponse(series=await self._described(asked.series_id))

    async def get_series(self, request: pb.GetSeriesRequest, _: Call) -> pb.GetSeriesResponse:
        return pb.GetSeriesResponse(series=await self._described(request.series_id))

    async def list_series(self, request: pb.ListSeriesRequest, call: Call) -> pb.ListSeriesResponse:
        limit, after = page_limit(request.limit, MAX_PAGE), tokens.name_in(request.page_token)
        prefix = check_prefix(request.prefix)
        await self._catalog.refresh()
        by_id = self._catalog.series
        matching = (name for name in by_id if name > after and name.startswith(prefix))
        names = heapq.nsmallest(limit + 1, filter(call.may_see_series, matching))
        response = pb.ListSeriesResponse(
            series=[from_series(by_id[name]) for name in names[:limit]]
        )
        if len(names) > limit:
            response.next_page_token = tokens.encode(NameToken(names[limit - 1]))
        return response

    async def update_series(
        self, request: pb.UpdateSeriesRequest, _: Call
    ) -> pb.UpdateSeriesResponse:
        series = await self._cluster.series(request.series_id)
        changes = _changes(series, request)
        series = await self._stored.update(series.uid, lambda old: replace(old, **changes))
        await self._catalog.refresh()

        def edit(window: PlayWindow) -> PlayWindow:
            return replace(window, grace=changes.get("grace", window.grace))

        is_for_seasons = changes.keys() & {"grace", "tiers"}
        for season in self._catalog.by_time(series).seasons.values() if is_for_seasons else ():
            with suppress(SeasonNotOpen, SeasonNotFound):
                await self._cluster.ledger.seasons.update(season.uid, edit, changes.get("tiers"))
        return pb.UpdateSeriesResponse(series=await self._described(series.series_id))

    async def stop_series(self, request: pb.StopSeriesRequest, _: Call) -> pb.StopSeriesResponse:
        await self._stored.stop((await self._cluster.series(request.series_id)).uid)
        return pb.StopSeriesResponse(series=await self._described(request.series_id))

    async def delete_series(
        self, request: pb.DeleteSeriesRequest, call: Call
    ) -> pb.DeleteSeriesResponse:
        uid = (await self._cluster.series(request.series_id)).uid
        await self._stored.begin_delete(uid)
        while (found := self._catalog.series.get(request.series_id)) and found.uid == uid:
            await call.pause_for("the deletion")
            await self._catalog.refresh()
        return pb.DeleteSeriesResponse()

    async def _described(self, series_id: str) -> pb.Series:
        message = from_series(series := await self._cluster.series(series_id))
        for period in series.schedule.periods:
            with suppress(SeasonNotFound):
                season = await self._cluster.season(f"{series_id}.{period}")
                message.current.append(from_season(season))
        return message


def _to_series(sent: pb.Series) -> Series:
    check_name("series id", sent.series_id)
    check_at_most("characters of a series id", len(sent.series_id), MAX_SERIES_ID)
    window, rules = to_window(sent.rules), to_rules(sent.rules)
    if sent.rules.season_id or (window.starts_at, window.ends_at) != (None, None):
        raise InvalidArgument("a series' rules have no season_id, starts_at or ends_at")
    starts_at = microseconds(sent.starts_at, "starts_at") if sent.HasField("starts_at") else None
    schedule = to_schedule(sent, starts_at)
    return Series(
        sent.series_id,
        rules,
        schedule,
        check_grace(schedule, window.grace),
        to_tiers(rules, sent.rules.tiers),
        check_public_top(sent.rules.public_top),
        check_keep(sent.keep) if sent.HasField("keep") else None,
    )


def _changes(series: Series, request: pb.UpdateSeriesRequest) -> dict[str, Any]:
    given = given_fields(request)
    changes: dict[str, Any] = {}
    if given & {"keep", "clear_keep"}:
        changes["keep"] = None if request.clear_keep else check_keep(request.keep)
    if given & {"tiers", "clear_tiers"}:
        changes["tiers"] = to_tiers(series.rules, request.tiers)
    if "grace" in given:
        window = check_window(PlayWindow(grace=microseconds(request.grace, "grace")))
        changes["grace"] = check_grace(series.schedule, window.grace)
    if "public_top" in given:
        changes["public_top"] = check_public_top(request.public_top)
    return changes
