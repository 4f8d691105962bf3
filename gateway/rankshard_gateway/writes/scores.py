"""ScoreService: score events, admin writes and history."""

from functools import partial
from typing import Any

from rankshard.errors import InvalidArgument, SeasonNotFound
from rankshard.ledger.history import START
from rankshard.ledger.writes.lanes import Written
from rankshard.limits import MAX_BATCH, MAX_PAGE, check_at_most, check_player_id
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import Season
from rankshard.runtime.tasks import offload
from rankshard.v1 import scores_pb2 as pb
from rankshard_gateway import metrics, tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import page_limit
from rankshard_gateway.tokens import HistoryToken, WriteToken
from rankshard_gateway.writes import messages
from rankshard_gateway.writes.columns import to_columns


class Scores:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._ledger = cluster.ledger

    async def apply_scores(self, request: pb.ApplyScoresRequest, _: Call) -> pb.ApplyScoresResponse:
        check_at_most("events a call", len(request.events), MAX_BATCH)
        season = await self._cluster.season(request.season_id)
        try:
            return await self._apply(season, request)
        except SeasonNotFound:
            # It may have been deleted and created again since the catalog was read.
            season = await self._cluster.season(request.season_id, fresh=True)
            return await self._apply(season, request)

    async def _apply(
        self, season: Season, request: pb.ApplyScoresRequest
    ) -> pb.ApplyScoresResponse:
        writes, count = self._ledger.writes, len(request.events)
        written: Written[Any]
        answers = AnswerColumns.blank(count)
        if count < tuning.COLUMN_EVENTS:
            rows, requests = messages.to_requests(season.rules, request, answers)
            written = await writes.apply(season, requests)
            answers.put(rows, written.answers)
        else:
            rows, events = await offload(
                4 * count, partial(to_columns, season.rules, request, answers)
            )
            written = await writes.apply_columns(season, events)
            answers.put_all(rows, written.answers)
        response = pb.ApplyScoresResponse(write_token=tokens.encode(_token(season, written)))
        if not count:
            response.now.FromMicroseconds(written.now)
        messages.add_answers(season.rules, response, answers)
        metrics.count_outcomes(answers.outcomes)
        return response

    async def adjust_players(
        self, request: pb.AdjustPlayersRequest, call: Call
    ) -> pb.AdjustPlayersResponse:
        season = await self._cluster.season(request.season_id, fresh=True)
        events = messages.to_actions(season.rules, request, call.key_name)
        if season.is_final:
            answers, revision = await self._ledger.amendments.amend(season, events)
            token = WriteToken(season.uid, {}, revision.number, {}, revision.finalized_at)
            await self._cluster.catalog.refresh()
        else:
            written = await self._ledger.writes.apply(season, events)
            answers, token = written.answers, _token(season, written)
        response = pb.AdjustPlayersResponse(
            write_token=tokens.encode(token), revision=token.revision
        )
        messages.add_results(season.rules, response, answers)
        return response

    async def get_history(self, request: pb.GetHistoryRequest, _: Call) -> pb.GetHistoryResponse:
        check_player_id(request.player_id)
        limit, newest_first = page_limit(request.limit, MAX_PAGE), request.newest_first
        token = HistoryToken(START, newest_first)
        if request.page_token:
            token = tokens.decode(HistoryToken, request.page_token, "page_token")
        if token.newest_first != newest_first:
            raise InvalidArgument("newest_first must be as it was for the page before")
        season = await self._cluster.season(request.season_id, fresh=True)
        events, cursor = await self._ledger.history.page(
            season, request.player_id, limit, token.cursor, newest_first
        )
        return pb.GetHistoryResponse(
            items=[messages.to_history_item(season.rules, event) for event in events],
            next_page_token=tokens.encode(HistoryToken(cursor, newest_first)) if cursor else "",
        )


def _token(season: Season, written: Written[Any]) -> WriteToken:
    return WriteToken(season.uid, written.positions, 0, written.eras)
