"""Reads about particular players or scores."""

from functools import partial

import numpy as np
from cachetools import LRUCache

from rankshard.batching import Batcher
from rankshard.columns import from_texts
from rankshard.errors import InvalidArgument, PlayerNotFound
from rankshard.limits import (
    DEFAULT_RADIUS,
    MAX_BATCH,
    MAX_FRIENDS,
    MAX_RADIUS,
    check_at_most,
    check_player_id,
)
from rankshard.reader import BoardReader, Rows, shared_ranks
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.call import Call
from rankshard_gateway.entries import add_entries, id_column
from rankshard_gateway.reading import Reading, Readings

MERGERS = 1_000

# A score, a rank and a position.
Standing = tuple[int, int, int]


class Ranks:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._mergers: LRUCache[tuple[BoardReader, int], Batcher[str, Standing | None]] = LRUCache(
            MERGERS
        )

    async def get_rank(self, request: pb.GetRankRequest, call: Call) -> pb.GetRankResponse:
        player_id = request.player_id
        check_player_id(player_id)

        async def answer(reading: Reading) -> pb.GetRankResponse:
            response = pb.GetRankResponse()
            entry = response.entry
            entry.score, entry.rank, entry.position = await self._standing(reading, player_id)
            entry.player_id, entry.top_percent = player_id, 100 * entry.rank / reading.total
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def batch_get_ranks(
        self, request: pb.BatchGetRanksRequest, call: Call
    ) -> pb.BatchGetRanksResponse:
        check_at_most("ids a call", len(request.player_ids), MAX_BATCH)
        player_ids = id_column(request.player_ids)

        async def answer(reading: Reading) -> pb.BatchGetRanksResponse:
            reader = reading.reader
            found, rows = await reader.players(reading.view, player_ids, request.include_positions)
            response = pb.BatchGetRanksResponse()
            columns = [
                (response.ranks, rows.ranks),
                (response.scores, reader.format.scores(rows.keys)),
            ]
            if request.include_positions:
                columns.append((response.positions, rows.positions))
            for field, values in columns:
                column = np.zeros(len(player_ids), np.int64)
                column[found] = values
                field.extend(column.tolist())
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def get_neighbors(
        self, request: pb.GetNeighborsRequest, call: Call
    ) -> pb.GetNeighborsResponse:
        check_player_id(request.player_id)
        radius = request.radius if request.HasField("radius") else DEFAULT_RADIUS
        check_at_most("radius", radius, MAX_RADIUS)
        if radius < 0:
            raise InvalidArgument("radius cannot be negative")

        async def answer(reading: Reading) -> pb.GetNeighborsResponse:
            _, rank, position = await self._standing(reading, request.player_id)
            start = max(position - 1 - radius, 0)
            rows = await reading.reader.page(reading.view, start, position + radius)
            response = pb.GetNeighborsResponse()
            add_entries(response.entries, reading.reader.format, rows)
            response.entries[position - 1 - start].top_percent = 100 * rank / reading.total
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def get_score_rank(
        self, request: pb.GetScoreRankRequest, call: Call
    ) -> pb.GetScoreRankResponse:
        if not request.HasField("score"):
            raise InvalidArgument("score is missing")

        async def answer(reading: Reading) -> pb.GetScoreRankResponse:
            reader = reading.reader
            score = reader.format.fold([request.score])
            if reader.format.has_times:
                ahead = await reader.count_as_good(reading.view, score)
            else:
                ahead = int((await reader.count_better(reading.view, score))[0])
            response = pb.GetScoreRankResponse(rank=ahead + 1)
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def get_friends(self, request: pb.GetFriendsRequest, call: Call) -> pb.GetFriendsResponse:
        check_at_most("friends", len(request.player_ids), MAX_FRIENDS)
        player_ids = np.unique(id_column(request.player_ids))

        async def answer(reading: Reading) -> pb.GetFriendsResponse:
            key_format = reading.reader.format
            _, overall = await reading.reader.players(0, player_ids, with_positions=False)
            order = overall.keys.argsort()
            keys = overall.keys[order]
            ranks = positions = np.arange(1, len(keys) + 1)
            if not key_format.has_times:
                ranks = shared_ranks(key_format.folded_scores(keys), positions, 1)
            response = pb.GetFriendsResponse()
            add_entries(response.entries, key_format, Rows(keys, ranks, positions))
            for entry, rank in zip(response.entries, overall.ranks[order].tolist(), strict=True):
                entry.global_rank = rank
            reading.describe(response)
            return response

        return await self._readings.answer(request, "", call, answer)

    async def _standing(self, reading: Reading, player_id: str) -> Standing:
        """Concurrent calls on one version are looked up together."""
        key = reading.reader, reading.view
        if (merger := self._mergers.get(key)) is None:
            merger = self._mergers[key] = Batcher(
                partial(_look_up, *key), batch_weight=MAX_BATCH, queue_weight=MAX_BATCH
            )
        if standing := await merger.submit(player_id):
            return standing
        region = reading.season.rules.region_of(reading.view)
        where = f"region {region!r} of " if region else ""
        raise PlayerNotFound(
            f"{player_id!r} is not on the board of {where}season {reading.season.season_id}"
        )


async def _look_up(reader: BoardReader, view: int, player_ids: list[str]) -> list[Standing | None]:
    found, rows = await reader.players(view, from_texts(player_ids), with_positions=True)
    columns = reader.format.scores(rows.keys).tolist(), rows.ranks.tolist(), rows.positions.tolist()
    standings = dict(zip(found.tolist(), zip(*columns, strict=True), strict=True))
    return [standings.get(number) for number in range(len(player_ids))]
