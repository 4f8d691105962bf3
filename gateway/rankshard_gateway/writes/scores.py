"""ScoreService: score events, admin writes, erasure and history."""

import asyncio
from contextlib import suppress

from rankshard.errors import ControlUnavailable, DeadlineExceeded, SeasonNotFound
from rankshard.ledger.writes import Written
from rankshard.limits import MAX_BATCH, MAX_PAGE, check_at_most, check_player_id
from rankshard.model.events import WriteRequest
from rankshard.model.season import Season
from rankshard.v1 import scores_pb2 as pb
from rankshard_gateway import metrics, tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import check_id, page_limit
from rankshard_gateway.tokens import HistoryToken, WriteToken
from rankshard_gateway.writes import messages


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
        parsed = list(map(messages.to_request, request.events))
        events = [each for each in parsed if isinstance(each, WriteRequest)]
        written = await self._ledger.writes.apply(season, events)
        answers = written.answers
        if len(events) < len(parsed):
            stored = iter(answers)
            answers = [next(stored) if isinstance(each, WriteRequest) else each for each in parsed]
        response = pb.ApplyScoresResponse(write_token=tokens.encode(_token(season, written)))
        if not parsed:
            response.now.FromMicroseconds(written.now)
        messages.add_results(response, answers)
        metrics.count_outcomes(answers)
        return response

    async def adjust_players(
        self, request: pb.AdjustPlayersRequest, call: Call
    ) -> pb.AdjustPlayersResponse:
        season = await self._cluster.season(request.season_id, fresh=True)
        events = messages.to_actions(request, call.key_name)
        if season.is_final:
            answers, revision = await self._ledger.revisions.amend(season, events)
            token = WriteToken(season.uid, {}, revision.number, {}, revision.finalized_at)
            await self._cluster.catalog.refresh()
        else:
            written = await self._ledger.writes.apply(season, events)
            answers, token = written.answers, _token(season, written)
        response = pb.AdjustPlayersResponse(
            write_token=tokens.encode(token), revision=token.revision
        )
        messages.add_results(response, answers)
        return response

    async def erase_player(
        self, request: pb.ErasePlayerRequest, call: Call
    ) -> pb.ErasePlayerResponse:
        check_player_id(request.player_id)
        check_id("request_id", request.request_id)
        reason = messages.check_note("reason", request.reason)
        erasures = self._ledger.erasures
        request_id, player_id = request.request_id, request.player_id
        erasure = await erasures.request(request_id, player_id, call.key_name, reason)
        while not erasure.is_done:
            if call.seconds_left < tuning.ERASURE_POLL_SECONDS:
                raise DeadlineExceeded(
                    "the erasure is recorded and goes on; ask again to wait for it"
                )
            await asyncio.sleep(tuning.ERASURE_POLL_SECONDS)
            erasure = await erasures.progress(erasure)
        await self._cluster.catalog.refresh()
        with suppress(ControlUnavailable):
            await self._cluster.manifests.refresh()
        return pb.ErasePlayerResponse(seasons=len(erasure.season_uids or ()))

    async def get_history(self, request: pb.GetHistoryRequest, _: Call) -> pb.GetHistoryResponse:
        check_player_id(request.player_id)
        limit = page_limit(request.limit, MAX_PAGE)
        token = HistoryToken(0, 0)
        if request.page_token:
            token = tokens.decode(HistoryToken, request.page_token, "page_token")
        season = await self._cluster.season(request.season_id, fresh=True)
        after = token.received_at, token.sequence
        events = await self._ledger.writes.history(season, request.player_id, after, limit + 1)
        response = pb.GetHistoryResponse(items=map(messages.to_history_item, events[:limit]))
        if len(events) > limit:
            last = events[limit - 1]
            response.next_page_token = tokens.encode(HistoryToken(last.received_at, last.sequence))
        return response


def _token(season: Season, written: Written) -> WriteToken:
    return WriteToken(season.uid, written.positions, 0, written.eras)
