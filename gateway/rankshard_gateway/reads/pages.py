"""GetTop: windows by position and by rank, and page tokens in both directions."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from rankshard.errors import InvalidArgument, VersionExpired
from rankshard.keys.details import PAST_DETAILS
from rankshard.limits import DEFAULT_PAGE
from rankshard.runtime.tasks import Background
from rankshard.v1.leaderboard_pb2 import GetTopRequest, GetTopResponse
from rankshard_gateway import tokens
from rankshard_gateway.call import Call
from rankshard_gateway.fields import page_limit
from rankshard_gateway.reads.recent import Once
from rankshard_gateway.reads.replies import Serialized
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading
from rankshard_gateway.tokens import PageToken


class Pages:
    def __init__(self, readings: Readings, background: Background) -> None:
        self._readings = readings
        self._tops: Once[bytes] = Once(background)

    async def get_top(self, request: GetTopRequest, call: Call) -> Serialized[GetTopResponse]:
        if not request.page_token:
            first = partial(self._answer, _first_token(request))
            return await self._readings.answer(request, request.region, call, first)
        wanted = await self._readings.wanted(request, request.region)
        token = tokens.decode(PageToken, request.page_token, "page_token")
        token = replace(token, limit=page_limit(request.limit or token.limit, DEFAULT_PAGE))
        await self._readings.resume(request.season_id, wanted, token, "page_token", call)
        try:
            return await self._readings.read(wanted, call, partial(self._answer, token))
        except VersionExpired as error:
            raise VersionExpired(
                str(error), page_token=tokens.encode(replace(token, version=0))
            ) from None

    async def _answer(self, token: PageToken, reading: Reading) -> Serialized[GetTopResponse]:
        if token.key or token.place or token.from_rank or token.to_rank or token.is_backward:
            page = await _page(token, reading)
        else:
            page = await self._tops.get(
                (reading.key, token.limit), reading.weight_of(token.limit), _page, token, reading
            )
        return Serialized(GetTopResponse, reading.header + page)


def _first_token(request: GetTopRequest) -> PageToken:
    start, from_rank, to_rank = request.start, request.from_rank, request.to_rank
    if min(start, from_rank, to_rank) < 0:
        raise InvalidArgument("start, from_rank and to_rank cannot be negative")
    if start > 1 and (from_rank or to_rank):
        raise InvalidArgument("give start, or from_rank and to_rank, but not both")
    if to_rank and to_rank < from_rank:
        raise InvalidArgument("to_rank is below from_rank")
    limit = page_limit(request.limit, DEFAULT_PAGE)
    return PageToken(0, 0, 0, max(start - 1, 0), b"", False, limit, from_rank, to_rank)


async def _page(token: PageToken, reading: Reading) -> bytes:
    """Without the header."""
    reader, view = reading.reader, reading.view
    low = await reader.count_ranked_up_to(view, token.from_rank - 1)
    high = await reader.count_ranked_up_to(view, token.to_rank or reading.total)
    place = token.place
    if token.key and not token.version:
        place = int((await reader.count_before(view, np.array([token.key])))[0])
    place = min(max(place, low), high)
    start, stop = place, min(place + token.limit, high)
    if token.is_backward:
        start, stop = max(place - token.limit, low), place

    rows = await reader.page(view, start, stop)
    response = GetTopResponse()
    reading.presenter.add_entries(response, rows)
    if len(rows.keys):
        manifest = reader.manifest
        token = replace(
            token,
            season_uid=manifest.season_uid,
            view=reading.region_view,
            group=reading.group_name,
            version=manifest.leaderboard_version,
            rewrites=manifest.rewrites,
        )
        first, last = rows.keys[[0, -1]].tolist()
        if stop < high:
            after = replace(token, place=stop, key=last + PAST_DETAILS, is_backward=False)
            response.next_page_token = tokens.encode(after)
        if start > low:
            before = replace(token, place=start, key=first, is_backward=True)
            response.previous_page_token = tokens.encode(before)
    return response.SerializeToString()
