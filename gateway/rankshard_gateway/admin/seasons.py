"""SeasonService. It answers from the ledger as it is now, never from an older copy."""

import asyncio
from collections.abc import AsyncGenerator

from msgspec.structs import replace

from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_PAGE, check_name
from rankshard.model.season import PlayWindow, Season
from rankshard.model.season_messages import from_season, to_rules, to_tiers
from rankshard.model.series.aliases import alias_named
from rankshard.v1 import seasons_pb2 as pb
from rankshard_gateway import tokens, tuning
from rankshard_gateway.admin import messages
from rankshard_gateway.admin.messages import from_revision
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import check_prefix, microseconds, narrower, page_limit
from rankshard_gateway.tokens import NameToken, WatchToken


class Seasons:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._catalog = cluster.catalog
        self._stored = cluster.ledger.seasons

    async def create_season(
        self, request: pb.CreateSeasonRequest, _: Call
    ) -> pb.CreateSeasonResponse:
        sent = request.season
        check_name("season id", sent.season_id)
        rules, window = to_rules(sent), messages.to_window(sent)
        season = await self._stored.create(
            sent.season_id,
            rules,
            window,
            self._cluster.settings.partitions,
            to_tiers(rules, sent.tiers),
            messages.check_public_top(sent.public_top),
        )
        await self._catalog.refresh()
        return pb.CreateSeasonResponse(season=from_season(season))

    async def get_season(self, request: pb.GetSeasonRequest, _: Call) -> pb.GetSeasonResponse:
        season = await self._cluster.season(request.season_id, fresh=True)
        return pb.GetSeasonResponse(season=from_season(season))

    async def list_seasons(
        self, request: pb.ListSeasonsRequest, call: Call
    ) -> pb.ListSeasonsResponse:
        limit = page_limit(request.limit, MAX_PAGE)
        after = tokens.name_in(request.page_token)
        if request.state not in pb.State.values():
            raise InvalidArgument(f"state {request.state} is unknown")
        prefixes = [check_prefix(request.prefix)]
        if request.series_id:
            own = (await self._cluster.series(request.series_id)).prefixes
            prefixes = sorted(filter(None, (narrower(request.prefix, each) for each in own)))
        found: list[Season] = []
        for prefix in (own for own in map(call.narrowed, prefixes) if own is not None):
            found += await self._stored.listed(prefix, after, request.state, limit + 1 - len(found))
        response = pb.ListSeasonsResponse(seasons=map(from_season, found[:limit]))
        if len(found) > limit:
            response.next_page_token = tokens.encode(NameToken(found[limit - 1].season_id))
        return response

    async def update_season(
        self, request: pb.UpdateSeasonRequest, _: Call
    ) -> pb.UpdateSeasonResponse:
        given = messages.given_fields(request) - {"season_id"}

        def edit(window: PlayWindow) -> PlayWindow:
            if request.clear_ends_at:
                window = replace(window, ends_at=None)
            if request.HasField("ends_at"):
                window = replace(window, ends_at=microseconds(request.ends_at, "ends_at"))
            if request.HasField("grace"):
                window = replace(window, grace=microseconds(request.grace, "grace"))
            return messages.check_window(window)

        season = await self._cluster.season(request.season_id, fresh=True)
        has_tiers = request.tiers or request.clear_tiers
        tiers = to_tiers(season.rules, request.tiers) if has_tiers else None
        public_top = messages.check_public_top(request.public_top)
        # That alone may change once the season is closed.
        if given != {"public_top"}:
            season = await self._stored.update(season.uid, edit, tiers)
        if "public_top" in given:
            season = await self._stored.set_public_top(season.uid, public_top)
        if has_tiers or "public_top" in given:
            await self._catalog.refresh()
        return pb.UpdateSeasonResponse(season=from_season(season))

    async def close_season(self, request: pb.CloseSeasonRequest, _: Call) -> pb.CloseSeasonResponse:
        season = await self._stored.begin_close(await self._uid(request.season_id))
        await self._stored.seal(season)
        return pb.CloseSeasonResponse(season=from_season(season))

    async def prune_season(
        self, request: pb.PruneSeasonRequest, call: Call
    ) -> pb.PruneSeasonResponse:
        before = season = await self._stored.begin_prune(await self._uid(request.season_id))
        while season.is_pruning:
            await call.pause_for("the prune")
            season = await self._stored.get(season.uid)
        return pb.PruneSeasonResponse(events_dropped=season.events_pruned - before.events_pruned)

    async def delete_season(
        self, request: pb.DeleteSeasonRequest, _: Call
    ) -> pb.DeleteSeasonResponse:
        await self._stored.delete(await self._uid(request.season_id))
        await self._catalog.refresh()
        return pb.DeleteSeasonResponse()

    async def list_revisions(
        self, request: pb.ListRevisionsRequest, call: Call
    ) -> pb.ListRevisionsResponse:
        season = await self._cluster.season(request.season_id, fresh=True)
        revisions = (await self._cluster.ledger.revisions.of_season(season.uid))[: season.revision]
        return pb.ListRevisionsResponse(
            revisions=[from_revision(season, each, call.is_admin) for each in revisions]
        )

    async def watch_revisions(
        self, request: pb.WatchRevisionsRequest, call: Call
    ) -> AsyncGenerator[pb.WatchRevisionsResponse | None]:
        cursor, prefix = 0, call.narrowed(check_prefix(request.prefix))
        uid = await self._uid(request.season_id) if request.season_id else 0
        # An alias stands for each season of its period in turn.
        if prefix is not None and (alias := alias_named(request.season_id, self._catalog.series)):
            uid, prefix = 0, narrower(prefix, alias.series.prefixes[alias.period])
        if request.resume_token:
            cursor = tokens.decode(WatchToken, request.resume_token, "resume_token").cursor
        while True:
            seen_version = self._catalog.version
            found = await self._cluster.ledger.revisions.since(cursor, uid, MAX_PAGE)
            if found:
                await self._catalog.refresh([each.season_uid for _, each in found])
            # The copy may let go of them while the caller reads.
            seasons = {
                each.season_uid: self._catalog.by_uid.get(each.season_uid) for _, each in found
            }
            for cursor, revision in found:
                season = seasons[revision.season_uid]
                if season and prefix is not None and season.season_id.startswith(prefix):
                    yield pb.WatchRevisionsResponse(
                        revision=from_revision(season, revision, call.is_admin),
                        resume_token=tokens.encode(WatchToken(cursor)),
                    )
            while not found and self._catalog.version == seen_version:
                await asyncio.sleep(tuning.CATALOG_SECONDS)
                yield None
            if uid and uid not in self._catalog.by_uid:
                await self._stored.get(uid)

    async def _uid(self, season_id: str) -> int:
        return (await self._cluster.season(season_id, fresh=True)).uid
