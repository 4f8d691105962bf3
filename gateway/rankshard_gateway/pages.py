"""GetTop: windows by position and by rank, and page tokens in both directions."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from rankshard.errors import InvalidArgument, VersionExpired
from rankshard.limits import DEFAULT_PAGE
from rankshard.tasks import Background
from rankshard.v1.leaderboard_pb2 import GetTopRequest, GetTopResponse
from rankshard_gateway import tokens
from rankshard_gateway.call import Call
from rankshard_gateway.entries import add_entries
from rankshard_gateway.messages import page_limit
from rankshard_gateway.reading import Reading, Readings
from rankshard_gateway.recent import Once
from rankshard_gateway.replies import Serialized
from rankshard_gateway.tokens import PageToken


class Pages:
    def __init__(self, readings: Readings, background: Background) -> None:
        self._readings = readings
        self._tops: Once[bytes] = Once(background)

    async def get_top(self, request: GetTopRequest, call: Call) -> Serialized[GetTopResponse]:
        if not request.page_token:
            first = partial(self._answer, _first_spot(request))
            return await self._readings.answer(request, request.region, call, first)
        choice = await self._readings.choice(request, request.region)
        spot = tokens.decode(PageToken, request.page_token, "page_token")
        spot = replace(spot, limit=page_limit(request.limit or spot.limit, DEFAULT_PAGE))
        await self._readings.pin(choice, spot, "page_token")
        try:
            return await self._readings.read(choice, call, partial(self._answer, spot))
        except VersionExpired as error:
            raise VersionExpired(
                str(error), page_token=tokens.encode(replace(spot, version=0))
            ) from None

    async def _answer(self, spot: PageToken, reading: Reading) -> Serialized[GetTopResponse]:
        if spot.key or spot.place or spot.from_rank or spot.to_rank or spot.is_backward:
            page = await _page(spot, reading)
        else:
            page = await self._tops.get((reading.key, spot.limit), spot.limit, _page, spot, reading)
        return Serialized(GetTopResponse, reading.header + page)


def _first_spot(request: GetTopRequest) -> PageToken:
    start, from_rank, to_rank = request.start, request.from_rank, request.to_rank
    if min(start, from_rank, to_rank) < 0:
        raise InvalidArgument("start, from_rank and to_rank cannot be negative")
    if start > 1 and (from_rank or to_rank):
        raise InvalidArgument("give start, or from_rank and to_rank, but not both")
    if to_rank and to_rank < from_rank:
        raise InvalidArgument("to_rank is below from_rank")
    limit = page_limit(request.limit, DEFAULT_PAGE)
    return PageToken(0, 0, 0, max(start - 1, 0), b"", False, limit, from_rank, to_rank)


async def _page(spot: PageToken, reading: Reading) -> bytes:
    """Without the header."""
    reader, view = reading.reader, reading.view
    low = await reader.count_ranked_up_to(view, spot.from_rank - 1)
    high = await reader.count_ranked_up_to(view, spot.to_rank or reading.total)
    place = spot.place
    if spot.key and not spot.version:
        place = int((await reader.count_before(view, np.array([spot.key])))[0])
    place = min(max(place, low), high)
    start, stop = place, min(place + spot.limit, high)
    if spot.is_backward:
        start, stop = max(place - spot.limit, low), place

    rows = await reader.page(view, start, stop)
    response = GetTopResponse()
    add_entries(response, reader, rows)
    if len(rows.keys):
        manifest = reader.manifest
        spot = replace(
            spot,
            season_uid=manifest.season_uid,
            view=view,
            version=manifest.leaderboard_version,
            rewrites=manifest.rewrites,
        )
        if stop < high:
            # No id has a control character, so this comes just after the last entry.
            after = replace(spot, place=stop, key=bytes(rows.keys[-1]) + b"\1", is_backward=False)
            response.next_page_token = tokens.encode(after)
        if start > low:
            before = replace(spot, place=start, key=bytes(rows.keys[0]), is_backward=True)
            response.previous_page_token = tokens.encode(before)
    return response.SerializeToString()
