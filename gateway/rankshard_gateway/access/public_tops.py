"""GetTop for a caller with no key, who gets the first entries of a public season and no more."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from rankshard.errors import InvalidArgument, NotFound, Overloaded, Unauthenticated, Unavailable
from rankshard.model.manifest import board_name
from rankshard.model.season import Season
from rankshard.runtime.tasks import clock
from rankshard.v1.leaderboard_pb2 import GetTopRequest, GetTopResponse
from rankshard_gateway.access.guard import SEND_A_KEY
from rankshard_gateway.access.kept_boards import KeptBoards
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.reads.replies import Serialized

Page = Serialized[GetTopResponse]

# Any other field leads to other entries, or makes the cluster work or wait.
_PUBLIC_FIELDS = {"season_id", "limit"}


class PublicPage(Page):
    """Any web page may read it, and any cache may keep it."""


class PublicTops:
    def __init__(
        self, cluster: Cluster, get_top: Callable[[GetTopRequest, Call], Awaitable[Page]]
    ) -> None:
        self._cluster = cluster
        self._get_top = get_top
        self._kept = KeptBoards(clock)

    async def get_top(self, request: GetTopRequest, call: Call) -> Page:
        cluster = self._cluster
        if call.key_name:
            return await self._get_top(request, call)
        if cluster.settings.public_reads:
            page = await self._get_top(request, call)
            is_public = cluster.public_top(await cluster.season(request.season_id))
            return PublicPage(page.kind, page.data) if is_public else page
        if others := {field.name for field, _ in request.ListFields()} - _PUBLIC_FIELDS:
            raise Unauthenticated(f"to give {' or '.join(sorted(others))}, {SEND_A_KEY}")
        try:
            season, count = await self._public(request.season_id)
            if season.is_final and not self._kept.renew(season.uid):
                await self._make_room_for(season)
            asked = GetTopRequest(
                season_id=season.season_id, limit=min(request.limit or count, count)
            )
            response = (await self._get_top(asked, call)).parsed()
        except Unavailable as error:
            # Its message may name the cluster's hosts.
            raise type(error)("the board cannot be read now; try again after a pause") from None
        response.ClearField("next_page_token")
        return PublicPage(GetTopResponse, response.SerializeToString())

    async def _make_room_for(self, season: Season) -> None:
        if loaded := self._cluster.manifests.newest.get(board_name(season.uid)):
            self._kept.add(season.uid, loaded.manifest.totals[0])
            return
        revisions = await self._cluster.ledger.revisions.of_season(season.uid)
        if not self._kept.add(season.uid, max((each.count for each in revisions), default=0)):
            raise Overloaded("too many past seasons are being read with no key; try again later")

    async def _public(self, name: str) -> tuple[Season, int]:
        """A private season gets the answer of a missing one, after the same look at the ledger."""
        cluster = self._cluster
        with suppress(NotFound, InvalidArgument):
            if not cluster.public_top(season := await cluster.season(name)):
                await cluster.look_again()
                season = await cluster.season(name)
            if count := cluster.public_top(season):
                return season, count
        raise Unauthenticated(f"no season of that name has a public top; {SEND_A_KEY}")
