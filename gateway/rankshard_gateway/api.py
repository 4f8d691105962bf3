"""Every public method, behind its key check and the limit on calls. gRPC and HTTP both use it."""

from collections import Counter
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from rankshard.errors import Overloaded, Unavailable
from rankshard.runtime.rpc.server import Handler
from rankshard.services import SERVICES
from rankshard_gateway.access.guard import Guard
from rankshard_gateway.access.policy import POLICIES, Policy
from rankshard_gateway.access.public_tops import PublicTops
from rankshard_gateway.admin.operations import Operations
from rankshard_gateway.admin.seasons import Seasons
from rankshard_gateway.admin.series import SeriesAdmin
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.reads.distribution import Distribution
from rankshard_gateway.reads.exports import Exports
from rankshard_gateway.reads.lookups import Lookups
from rankshard_gateway.reads.pages import Pages
from rankshard_gateway.reads.profiles import Profiles
from rankshard_gateway.reads.ranks import Ranks
from rankshard_gateway.reads.screens import Screens
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.watches import Watches
from rankshard_gateway.writes.everywhere import Everywhere
from rankshard_gateway.writes.scores import Scores

METHODS = {method.name: method for service in SERVICES for method in service.methods}


def _handlers(cluster: Cluster) -> dict[str, Callable[[Any, Call], Any]]:
    readings, lookups = Readings(cluster), Lookups()
    pages, ranks = Pages(readings, cluster.background), Ranks(readings, lookups)
    screens, exports = Screens(readings, lookups, cluster.background), Exports(cluster, readings)
    watches, scores = Watches(cluster, readings, pages, ranks), Scores(cluster)
    seasons, operations = Seasons(cluster), Operations(cluster, readings)
    everywhere = Everywhere(cluster)
    series = SeriesAdmin(cluster)
    return {
        "GetTop": PublicTops(cluster, pages.get_top).get_top,
        "GetRank": ranks.get_rank,
        "BatchGetRanks": ranks.batch_get_ranks,
        "GetScoreRank": ranks.get_score_rank,
        "GetFriends": ranks.get_friends,
        "GetNeighbors": screens.get_neighbors,
        "BatchGetNeighbors": screens.batch_get_neighbors,
        "GetDistribution": Distribution(readings).get_distribution,
        "Export": exports.export,
        "DiffRevisions": exports.diff_revisions,
        "WatchTop": watches.watch_top,
        "WatchRank": watches.watch_rank,
        "ApplyScores": scores.apply_scores,
        "AdjustPlayers": scores.adjust_players,
        "ErasePlayer": everywhere.erase_player,
        "ReadmitPlayer": everywhere.readmit_player,
        "BanPlayer": everywhere.ban_player,
        "UnbanPlayer": everywhere.unban_player,
        "GetPlayer": Profiles(cluster, readings).get_player,
        "GetHistory": scores.get_history,
        "CreateSeason": seasons.create_season,
        "GetSeason": seasons.get_season,
        "ListSeasons": seasons.list_seasons,
        "UpdateSeason": seasons.update_season,
        "CloseSeason": seasons.close_season,
        "PruneSeason": seasons.prune_season,
        "DeleteSeason": seasons.delete_season,
        "ListRevisions": seasons.list_revisions,
        "WatchRevisions": seasons.watch_revisions,
        "CreateSeries": series.create_series,
        "GetSeries": series.get_series,
        "ListSeries": series.list_series,
        "UpdateSeries": series.update_series,
        "StopSeries": series.stop_series,
        "DeleteSeries": series.delete_series,
        "GetStatus": operations.get_status,
        "GetLayout": operations.get_layout,
        "Verify": operations.verify,
        "Rebuild": operations.rebuild,
        "CreateKey": operations.create_key,
        "ListKeys": operations.list_keys,
        "RevokeKey": operations.revoke_key,
    }


class Api:
    def __init__(self, cluster: Cluster, guard: Guard) -> None:
        self._cluster = cluster
        self.authorize = guard.authorize
        self._calls = 0
        # Each kind is counted apart, since a watcher stays for hours and must keep out no export.
        self._streams: Counter[str] = Counter()
        self._is_stopping = False
        self.handlers: dict[str, Handler] = {}
        listed = _handlers(cluster)
        for name, method in METHODS.items():
            own = listed[name]
            if method.server_streaming:
                kind = "Watch" if name.startswith("Watch") else name
                self.handlers[name] = self._guard_stream(own, POLICIES[name], kind)
            else:
                self.handlers[name] = self._guard(own, POLICIES[name])

    def end_watches(self) -> None:
        """They would never end by themselves, and so would hold up a gateway that is stopping."""
        self._is_stopping = True

    def _guard(self, method: Callable[[Any, Call], Any], policy: Policy) -> Handler:
        async def handler(request: Any, authorization: str, seconds: float | None) -> Any:
            self._check_room(self._calls)
            self._calls += 1
            try:
                call = await self.authorize(authorization, policy, request, seconds)
                return await method(request, call)
            finally:
                self._calls -= 1

        return handler

    def _guard_stream(
        self, method: Callable[[Any, Call], Any], policy: Policy, kind: str
    ) -> Handler:
        async def handler(
            request: Any, authorization: str, seconds: float | None
        ) -> AsyncGenerator[Any]:
            self._check_room(self._streams[kind])
            self._streams[kind] += 1
            try:
                call = await self.authorize(authorization, policy, request, seconds)
                async with aclosing(method(request, call)) as replies:
                    async for reply in replies:
                        # A key that is revoked meanwhile gets no more.
                        await self.authorize(authorization, policy)
                        # A watch yields None between its messages, so that it can be ended.
                        if reply is not None:
                            yield reply
                        elif self._is_stopping:
                            raise Unavailable("the gateway is stopping; watch again")
            finally:
                self._streams[kind] -= 1

        return handler

    def _check_room(self, in_progress: int) -> None:
        if in_progress >= self._cluster.settings.max_calls:
            raise Overloaded("the gateway has too many calls in progress; try again after a pause")
