"""Reads about particular players or scores."""

import numpy as np

from rankshard.errors import InvalidArgument, PlayerNotFound
from rankshard.limits import (
    DEFAULT_RADIUS,
    MAX_BATCH,
    MAX_FRIENDS,
    MAX_RADIUS,
    MAX_SCREENS,
    check_at_most,
    check_player_id,
)
from rankshard.reader import Rows, shared_ranks
from rankshard.tasks import all_of
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway.call import Call
from rankshard_gateway.entries import add_entries, id_column
from rankshard_gateway.lookups import Lookups
from rankshard_gateway.messages import page_limit
from rankshard_gateway.reading import Reading, Readings


class Ranks:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._lookups = Lookups()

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
            with_positions = request.include_positions
            columns = await self._lookups.many(
                reading.reader, reading.view, player_ids, with_positions
            )
            response = pb.BatchGetRanksResponse()
            fields = response.scores, response.ranks, response.positions
            for field, column in zip(fields, columns.tolist(), strict=False):
                field.extend(column)
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def get_neighbors(
        self, request: pb.GetNeighborsRequest, call: Call
    ) -> pb.GetNeighborsResponse:
        check_player_id(request.player_id)
        radius = _radius(request)

        async def answer(reading: Reading) -> pb.GetNeighborsResponse:
            _, rank, position = await self._standing(reading, request.player_id)
            start = max(position - 1 - radius, 0)
            rows = await reading.reader.page(reading.view, start, position + radius)
            response = pb.GetNeighborsResponse()
            add_entries(response.entries, reading.reader.format, rows)
            response.entries[position - 1 - start].top_percent = 100 * rank / reading.total
            top = await reading.reader.page(reading.view, 0, page_limit(request.top, 0))
            add_entries(response.top_entries, reading.reader.format, top)
            reading.describe(response)
            return response

        return await self._readings.answer(request, request.region, call, answer)

    async def batch_get_neighbors(
        self, request: pb.BatchGetNeighborsRequest, call: Call
    ) -> pb.BatchGetNeighborsResponse:
        check_at_most("ids a call", len(request.player_ids), MAX_SCREENS)
        player_ids, radius = id_column(request.player_ids), _radius(request)

        async def answer(reading: Reading) -> pb.BatchGetNeighborsResponse:
            reader, view = reading.reader, reading.view
            _, ranks, positions = (
                await self._lookups.many(reader, view, player_ids, True)
            ).tolist()
            spans = [(max(at - 1 - radius, 0), at and at + radius) for at in positions]
            pages = await all_of(*(reader.page(view, *span) for span in [*spans, (0, top)]))
            response = pb.BatchGetNeighborsResponse()
            add_entries(response.top_entries, reader.format, pages.pop())
            for rows, rank, at, (start, _) in zip(pages, ranks, positions, spans, strict=True):
                entries = (response.windows.add() if request.as_windows else pb.Window()).entries
                add_entries(entries, reader.format, rows)
                if entries:
                    entries[at - 1 - start].top_percent = 100 * rank / reading.total
                if not request.as_windows:
                    response.counts.append(len(entries))
                    for name in ("player_id", "score", "rank", "position"):
                        getattr(response, f"{name}s").extend(getattr(one, name) for one in entries)
            reading.describe(response)
            return response

        top = page_limit(request.top, 0)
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

    async def _standing(self, reading: Reading, player_id: str) -> list[int]:
        """The player's score, rank and position."""
        standing = await self._lookups.one(reading.reader, reading.view, player_id)
        if standing[1]:
            return standing
        region = reading.season.rules.region_of(reading.view)
        where = f"region {region!r} of " if region else ""
        raise PlayerNotFound(
            f"{player_id!r} is not on the board of {where}season {reading.season.season_id}"
        )


def _radius(request: pb.GetNeighborsRequest | pb.BatchGetNeighborsRequest) -> int:
    radius = request.radius if request.HasField("radius") else DEFAULT_RADIUS
    check_at_most("radius", radius, MAX_RADIUS)
    if radius < 0:
        raise InvalidArgument("radius cannot be negative")
    return radius
