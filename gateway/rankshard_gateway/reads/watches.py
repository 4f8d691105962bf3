"""WatchTop and WatchRank. There is no queue: a watch reads the newest version when it may send."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from rankshard.errors import PlayerNotFound, SeasonNotFound, VersionExpired
from rankshard.limits import DEFAULT_PAGE, WATCH_GAP_SECONDS, check_player_id
from rankshard.model.manifest import board_name
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway import tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import page_limit
from rankshard_gateway.reads.pages import Pages
from rankshard_gateway.reads.ranks import Ranks
from rankshard_gateway.reads.recent import Once
from rankshard_gateway.reads.replies import Serialized
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading


class Watches:
    """Built on the ordinary reads, so that watchers share their cache and their batches."""

    def __init__(self, cluster: Cluster, readings: Readings, pages: Pages, ranks: Ranks) -> None:
        self._cluster = cluster
        self._readings = readings
        self._pages = pages
        self._ranks = ranks
        self._tops: Once[bytes] = Once(cluster.background)

    def watch_top(
        self, request: pb.WatchTopRequest, call: Call
    ) -> AsyncGenerator[Serialized[Any] | None]:
        limit = page_limit(request.limit, DEFAULT_PAGE)
        asked = pb.GetTopRequest(**_view_of(request), limit=limit)

        async def entries() -> bytes:
            top = await self._pages.get_top(asked, call.renewed())
            return pb.WatchTopResponse(entries=top.parsed().entries).SerializeToString()

        def read(reading: Reading) -> Awaitable[bytes]:
            return self._tops.get((reading.key, limit), reading.weight_of(limit), entries)

        return self._follow(asked, call, pb.WatchTopResponse, read)

    def watch_rank(
        self, request: pb.WatchRankRequest, call: Call
    ) -> AsyncGenerator[Serialized[Any] | None]:
        check_player_id(request.player_id)
        asked = pb.GetRankRequest(**_view_of(request), player_id=request.player_id)

        async def read(_: Reading) -> bytes:
            try:
                found = await self._ranks.get_rank(asked, call.renewed())
            except PlayerNotFound:
                return b""
            entry = pb.GetRankResponse.FromString(found.SerializeToString()).entry
            own_group = found.own.fields if found.own else b""
            return pb.WatchRankResponse(entry=entry).SerializeToString() + own_group

        return self._follow(asked, call, pb.WatchRankResponse, read)

    async def _follow(
        self,
        asked: pb.GetTopRequest | pb.GetRankRequest,
        call: Call,
        kind: type[pb.WatchTopResponse | pb.WatchRankResponse],
        read: Callable[[Reading], Awaitable[bytes]],
    ) -> AsyncGenerator[Serialized[Any] | None]:
        """`read` answers `asked`, whose version is set here. None is yielded at each pause."""
        cluster, manifests, name = self._cluster, self._cluster.manifests, asked.season_id
        wanted = await self._readings.wanted(asked, asked.region)
        last_looked_at = last_sent = None
        while True:
            # An alias leads on to the next season.
            if cluster.season_id(name) != wanted.season.season_id:
                wanted.season = await cluster.season(name)
            if not await cluster.season_by_uid(wanted.season.uid):
                raise SeasonNotFound(f"season {wanted.season.season_id} has been deleted")
            asked.season_id, board = wanted.season.season_id, board_name(wanted.season.uid)
            reading = await self._readings.read(wanted, call.renewed(), _itself)
            manifest = reading.reader.manifest
            if (looked_at := (reading.key, reading.is_stale)) != last_looked_at:
                asked.version = manifest.leaderboard_version
                # A version that has expired already has a successor, for the next round.
                with suppress(VersionExpired):
                    body = await read(reading)
                    last_looked_at = looked_at
                    total = 0 if reading.is_divided else reading.total
                    header = total, manifest.state, manifest.revision, reading.is_stale
                    if (content := (board, body, header)) != last_sent:
                        last_sent = content
                        yield Serialized(kind, reading.header + body)
                await asyncio.sleep(WATCH_GAP_SECONDS)
            if manifests.newest.get(board) is reading.reader:
                await manifests.wait(board, tuning.QUIET_WATCH_SECONDS)
            yield None


def _view_of(request: pb.WatchTopRequest | pb.WatchRankRequest) -> dict[str, Any]:
    return {"season_id": request.season_id, "region": request.region, "group": request.group}


async def _itself(reading: Reading) -> Reading:
    return reading
