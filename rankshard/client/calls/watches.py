"""Live updates of a board."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from google.protobuf.message import Message

from rankshard.client import tuning
from rankshard.client.arguments import check_player_id
from rankshard.client.link.connection import Connection
from rankshard.client.messages import build
from rankshard.limits import DEFAULT_PAGE, STALE_AFTER_SECONDS, WATCH_GAP_SECONDS
from rankshard.v1 import leaderboard_pb2 as pb

Update = TypeVar("Update", pb.WatchTopResponse, pb.WatchRankResponse)


class Watches(Connection):
    def watch_top(
        self,
        season: str,
        limit: int = DEFAULT_PAGE,
        *,
        region: str = "",
        group: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> AsyncGenerator[pb.WatchTopResponse]:
        """The top now and after each change, through outages of up to `timeout`.

        A watch of ID.daily goes on to the new season at each reset.
        """
        request = build(
            pb.WatchTopRequest, season_id=season, region=region, group=group, limit=limit
        )
        return self._newest(request, pb.WatchTopResponse, timeout)

    def watch_rank(
        self,
        season: str,
        player_id: str,
        *,
        region: str = "",
        group: str = "",
        timeout: float = tuning.LONG_TIMEOUT_SECONDS,
    ) -> AsyncGenerator[pb.WatchRankResponse]:
        """As `watch_top`, for one player. `.entry` is unset while they are not on the board."""
        check_player_id(player_id)
        request = build(
            pb.WatchRankRequest, season_id=season, region=region, group=group, player_id=player_id
        )
        return self._newest(request, pb.WatchRankResponse, timeout)

    async def _newest(
        self, request: Message, reply: type[Update], timeout: float
    ) -> AsyncGenerator[Update]:
        last_version, last_content = 0, None
        season, season_before, moved_at = None, None, 0.0
        while True:
            updates = self._stream(request, reply, timeout, resume=lambda _: request, is_watch=True)
            async with aclosing(updates):
                async for update in updates:
                    # A new stream repeats the present, and its gateway may be a moment behind.
                    is_recent = time.monotonic() - moved_at < STALE_AFTER_SECONDS
                    if update.season_id == season_before and is_recent:
                        continue
                    if update.season_id != season:
                        season, season_before, last_version = update.season_id, season, 0
                        moved_at = time.monotonic()
                    content = _content(update)
                    if update.leaderboard_version < last_version or content == last_content:
                        continue
                    last_version, last_content = update.leaderboard_version, content
                    handed_over = time.monotonic()
                    yield update
                    # Updates may have piled up in gRPC's buffers. A new stream has none.
                    if time.monotonic() - handed_over > WATCH_GAP_SECONDS:
                        break


def _content(update: Message) -> bytes:
    bare = update.FromString(update.SerializeToString())
    bare.ClearField("leaderboard_version")
    bare.ClearField("as_of")
    return bare.SerializeToString()
