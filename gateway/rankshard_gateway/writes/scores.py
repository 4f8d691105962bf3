"""ScoreService: score events, admin writes and history."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rankshard.errors import InvalidArgument, SeasonNotFound, SeasonNotOpen
from rankshard.ledger.history import START
from rankshard.ledger.writes.lanes import Written
from rankshard.limits import MAX_BATCH, MAX_PAGE, check_at_most, check_name, check_player_id
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import InSeries, Season, latest_time
from rankshard.model.series.aims import ByTime, Named, NotMade
from rankshard.model.series.aliases import alias_named
from rankshard.model.series.record import Series, journal_of
from rankshard.runtime.tasks import offload
from rankshard.v1 import scores_pb2 as pb
from rankshard_gateway import metrics, tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import page_limit
from rankshard_gateway.tokens import HistoryToken, WriteToken
from rankshard_gateway.writes import messages, results
from rankshard_gateway.writes.columns import to_columns


class Scores:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._ledger = cluster.ledger

    async def apply_scores(self, request: pb.ApplyScoresRequest, _: Call) -> pb.ApplyScoresResponse:
        check_at_most("events a call", len(request.events), MAX_BATCH)
        try:
            return await self._apply(await self._target(request.season_id), request)
        except (SeasonNotFound, NotMade):
            # It may have been deleted and created again since the catalog was read.
            return await self._apply(await self._target(request.season_id, fresh=True), request)

    async def _target(self, name: str, *, fresh: bool = False) -> Season | ByTime:
        """ID.PERIOD is that period's season for each event's time, as in the whole series."""
        catalog = self._cluster.catalog
        if fresh:
            await self._cluster.look_again()
        if series := catalog.series.get(name):
            return catalog.by_time(series)
        alias = name not in catalog.by_id and alias_named(name, catalog.series)
        if alias and not alias.is_previous:
            return catalog.by_time(alias.series, alias.period)
        return await self._cluster.season(name)

    async def _made(self, to: Season | ByTime, latest: int) -> Season | ByTime:
        """With the seasons that results up to that time need."""
        if isinstance(to, Season):
            return to
        now, catalog = self._cluster.catalog.now(), self._cluster.catalog
        await self._cluster.make_seasons(to.series, min(max(latest, now), latest_time(now)))
        series = catalog.series.get(to.series.series_id)
        return (
            catalog.by_time(series, *to.periods) if series and series.uid == to.series.uid else to
        )

    async def _apply(
        self, to: Season | ByTime, request: pb.ApplyScoresRequest
    ) -> pb.ApplyScoresResponse:
        writes, count = self._ledger.writes, len(request.events)
        series, season = (to.series, to.journal) if isinstance(to, ByTime) else (None, to)
        written: Written[Any]
        answers = AnswerColumns.blank(count, len(to.periods) if isinstance(to, ByTime) else 0)
        if count < tuning.COLUMN_EVENTS:
            rows, requests = messages.to_requests(season.rules, request, answers)
            latest = max((each.completed_at or 0 for each in requests), default=0)
            written = await writes.apply(await self._made(to, latest), requests)
            answers.put(rows, written.answers)
        else:
            rows, events = await offload(
                4 * count, partial(to_columns, season.rules, request, answers)
            )
            latest = int(events.times.max(initial=0, where=events.has_completed_at))
            written = await writes.apply_columns(await self._made(to, latest), events)
            answers.put_all(rows, written.answers)
        token = tokens.encode(_token(season, written))
        response = pb.ApplyScoresResponse(write_token=token, season_id=season.season_id)
        if not count:
            response.now.FromMicroseconds(written.now)
        results.add_answers(season.rules, response, answers, series)
        metrics.count_outcomes(answers.outcomes)
        return response

    async def adjust_players(
        self, request: pb.AdjustPlayersRequest, call: Call
    ) -> pb.AdjustPlayersResponse:
        catalog, name = self._cluster.catalog, request.season_id
        check_name("season id", name)
        await catalog.refresh(ids=[name])
        series = catalog.series.get(name)
        season = series.journal if series else await self._cluster.season(name)
        events = messages.to_actions(season.rules, request, call.key_name)
        if series and any(each.action == pb.ACTION_CORRECT for each in events):
            raise InvalidArgument(
                f"a correction sets the score in one season, and {name} is a series; "
                f"name a season, as {name}.{series.schedule.periods[0]}, or void the event"
            )
        season_id = season.season_id
        if season.is_final:
            answers, revision = await self._ledger.amendments.amend(season, events)
            token = WriteToken(season.uid, {}, revision.number, {}, revision.finalized_at)
            await catalog.refresh()
        elif season.in_series and name != season.season_id:
            written = await self._ledger.writes.apply(Named.of([season], wanders=True), events)
            answers, token = [each.seasons[0] for each in written.answers], _token(season, written)
            season_id = self._season_of(answers, season.in_series) or season_id
        else:
            to = await self._under_way(series) if series else season
            written = await self._ledger.writes.apply(to, events)
            answers, token = written.answers, _token(season, written)
        response = pb.AdjustPlayersResponse(
            write_token=tokens.encode(token), revision=token.revision, season_id=season_id
        )
        results.add_results(season.rules, response, answers, series)
        return response

    def _season_of(self, answers: Sequence[WriteAnswer], own: InSeries) -> str:
        """A retry has the answers of the season for which its alias stood then."""
        series = self._cluster.catalog.series.get(own.series_id)
        places = {each.place for each in answers if each.place}
        return series.season_id(*places.pop()) if series and len(places) == 1 else ""

    async def _under_way(self, series: Series) -> Named:
        catalog = self._cluster.catalog
        await self._cluster.make_seasons(series, now := catalog.now())
        live = catalog.by_time(series).seasons.values()
        if not (begun := [each for each in live if (each.window.starts_at or 0) <= now]):
            raise SeasonNotOpen(f"series {series.series_id} has no season under way")
        return Named.of(begun, wanders=True)

    async def get_history(self, request: pb.GetHistoryRequest, call: Call) -> pb.GetHistoryResponse:
        check_player_id(request.player_id)
        limit, newest_first = page_limit(request.limit, MAX_PAGE), request.newest_first
        token = HistoryToken(START, newest_first)
        if request.page_token:
            token = tokens.decode(HistoryToken, request.page_token, "page_token")
        if token.newest_first != newest_first:
            raise InvalidArgument("newest_first must be as it was for the page before")
        season = await self._cluster.season(request.season_id, fresh=True)
        season = await self._cluster.pinned(request.season_id, season, token.season_uid, call)
        events, cursor = await self._ledger.history.page(
            season, request.player_id, limit, token.cursor, newest_first
        )
        return pb.GetHistoryResponse(
            season_id=season.season_id,
            items=[messages.to_history_item(season.rules, event) for event in events],
            next_page_token=tokens.encode(HistoryToken(cursor, newest_first, season.uid))
            if cursor
            else "",
        )


def _token(season: Season, written: Written[Any]) -> WriteToken:
    if own := written.reaches.get(season.uid) if not season.in_series else None:
        return WriteToken(season.uid, own.positions, 0, own.eras)
    return WriteToken(journal_of(season).uid, {}, seasons=dict(written.reaches))
