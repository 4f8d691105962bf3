"""Reads about particular players or scores."""

import numpy as np

from rankshard.limits import MAX_BATCH, MAX_FRIENDS, check_at_most, check_player_id
from rankshard.model.ranking import Rows, ranked
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.call import Call
from rankshard_gateway.reads.entries import encode_columns, id_column
from rankshard_gateway.reads.lookups import Lookups
from rankshard_gateway.reads.replies import OwnEntry, Serialized
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading
from rankshard_gateway.values import read_values

_Batch = pb.BatchGetRanksResponse


class Ranks:
    def __init__(self, readings: Readings, lookups: Lookups) -> None:
        self._readings = readings
        self._lookups = lookups

    async def get_rank(self, request: pb.GetRankRequest, call: Call) -> OwnEntry:
        player_id = request.player_id
        check_player_id(player_id)

        async def answer(reading: Reading) -> OwnEntry:
            table, row, _, own = await self._lookups.window(reading, player_id, 0)
            return OwnEntry(reading.header, table, row, own)

        return await self._readings.answer(request, request.region, call, answer)

    async def batch_get_ranks(
        self, request: pb.BatchGetRanksRequest, call: Call
    ) -> Serialized[_Batch]:
        check_at_most("ids a call", len(request.player_ids), MAX_BATCH)
        player_ids = id_column(request.player_ids)

        async def answer(reading: Reading) -> Serialized[_Batch]:
            columns = await self._lookups.ranks(reading, player_ids, request.include_positions)
            columns |= reading.presenter.groupings()
            return Serialized(_Batch, encode_columns(_Batch, reading.header, **columns))

        return await self._readings.answer(request, request.region, call, answer)

    async def get_score_rank(
        self, request: pb.GetScoreRankRequest, call: Call
    ) -> pb.GetScoreRankResponse:
        async def answer(reading: Reading) -> pb.GetScoreRankResponse:
            values = read_values(reading.season.rules, request)
            rank = await reading.reader.rank_of_newcomer(reading.view, *values)
            response = pb.GetScoreRankResponse(rank=rank)
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def get_friends(self, request: pb.GetFriendsRequest, call: Call) -> pb.GetFriendsResponse:
        check_at_most("friends", len(request.player_ids), MAX_FRIENDS)
        player_ids = np.unique(id_column(request.player_ids))

        async def answer(reading: Reading) -> pb.GetFriendsResponse:
            key_format = reading.reader.format
            _, overall = await reading.reader.players(0, player_ids, with_positions=False)
            overall = overall[overall.keys.argsort()]
            among = ranked(key_format, overall.keys)
            response = pb.GetFriendsResponse()
            rows = Rows(among.keys, overall.ranks, among.positions, overall.details)
            reading.presenter.add_entries(response, rows, among.ranks)
            reading.describe(response)
            return response

        return await self._readings.answer(request, "", call, answer)
