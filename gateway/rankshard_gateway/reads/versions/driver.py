"""Does what `choose` says until it has a version, and answers a read from that."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from rankshard.errors import InvalidArgument, LedgerUnavailable, Unavailable
from rankshard.keys.columns import Keys
from rankshard.model.manifest import board_name
from rankshard.model.season import Season
from rankshard.model.series.record import journal_of
from rankshard.read.queries import NotHeld
from rankshard.read.reader import BoardReader
from rankshard.read.views import Span, View
from rankshard.runtime.tasks import clock
from rankshard_gateway import tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import microseconds
from rankshard_gateway.reads.recent import Once
from rankshard_gateway.reads.versions import choice
from rankshard_gateway.reads.versions.groups import Group, group_named, region_view
from rankshard_gateway.reads.versions.own_writes import history_of, last_write_in
from rankshard_gateway.reads.versions.reading import NewestReadings, Reading
from rankshard_gateway.tokens import WriteToken

Reply = TypeVar("Reply")


class Readings:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._manifests = cluster.manifests
        self._newest = NewestReadings(cluster)
        self._aliases: Once[Keys] = Once(cluster.background)
        self._spans: Once[Span] = Once(cluster.background)

    async def wanted(self, request: Any, region: str) -> choice.Wanted:
        wanted = choice.Wanted(
            await self._cluster.season(request.season_id), 0, request.version, request.revision
        )
        if wanted.version < 0 or wanted.revision < 0:
            raise InvalidArgument("version and revision cannot be negative")
        if request.HasField("max_staleness"):
            wanted.max_staleness = microseconds(request.max_staleness, "max_staleness")
            if wanted.max_staleness < 0:
                raise InvalidArgument("max_staleness cannot be negative")
        if request.after:
            write = tokens.decode(WriteToken, request.after, "after")
            if not await self._is_of_its_series(wanted.season, write.season_uid):
                await self._check_season(wanted, write.season_uid, "after")
            wanted.after = write.in_season(wanted.season.uid)
        wanted.view = region_view(wanted.season, region) if region else 0
        wanted.group = _group_of(wanted.season, request, region)
        return wanted

    async def _is_of_its_series(self, season: Season, uid: int) -> bool:
        """Whether the uid is that of the season's series, or of any season that this has."""
        if not (own := season.in_series) or uid == own.series_uid:
            return own is not None
        other = await self._cluster.season_by_uid(uid)
        return other is not None and journal_of(other).uid == own.series_uid

    async def _check_season(self, wanted: choice.Wanted, uid: int, what: str) -> None:
        if wanted.season.uid != uid:
            wanted.season = await self._cluster.season(wanted.season.season_id, fresh=True)
        if uid not in (wanted.season.uid, journal_of(wanted.season).uid):
            raise InvalidArgument(f"{what} is from another season, or one that has been deleted")

    async def resume(
        self,
        name: str,
        wanted: choice.Wanted,
        token: tokens.PageToken | tokens.ExportToken,
        what: str,
        call: Call,
    ) -> None:
        """A token's season, version and view take the place of the request's."""
        first = await self._cluster.pinned(name, wanted.season, token.season_uid, call)
        if first is not wanted.season:
            wanted.season, wanted.after = first, None
        await self._check_season(wanted, token.season_uid, what)
        if token.view > len(wanted.season.rules.regions) or wanted.view not in (0, token.view):
            raise InvalidArgument(f"{what} is for another region")
        if (wanted.group and wanted.group.name != token.group) or (wanted.view and token.group):
            raise InvalidArgument(f"{what} is for another group")
        if token.group:
            is_export = isinstance(token, tokens.ExportToken)
            wanted.group = group_named(wanted.season, token.group, may_be_grouping=is_export)
        if token.version and wanted.version not in (0, token.version):
            raise InvalidArgument(f"{what} is for another version")
        wanted.view, wanted.version = token.view, token.version
        wanted.rewrites = token.rewrites if token.version else None

    async def answer(
        self, request: Any, region: str, call: Call, answer: Callable[[Reading], Awaitable[Reply]]
    ) -> Reply:
        """A request that names no version gets what the last such request got, if that holds."""
        names_a_version = request.version or request.revision or request.after
        is_plain = not (names_a_version or request.HasField("max_staleness"))
        season_id = self._cluster.season_id(request.season_id)
        if is_plain and (reading := self._newest.get(season_id, region)):
            wanted = choice.Wanted(reading.season, reading.region_view)
            wanted.group = _group_of(reading.season, request, region)
            return await self._answer(wanted, reading, call, answer)
        wanted = await self.wanted(request, region)
        adoptions = self._manifests.adoptions
        reading = await self.open(wanted, call)
        if is_plain and adoptions == self._manifests.adoptions:
            self._newest.keep(region, reading)
        return await self._answer(wanted, reading, call, answer)

    async def read(
        self, wanted: choice.Wanted, call: Call, answer: Callable[[Reading], Awaitable[Reply]]
    ) -> Reply:
        return await self._answer(wanted, await self.open(wanted, call), call, answer)

    async def _answer(
        self,
        wanted: choice.Wanted,
        reading: Reading,
        call: Call,
        answer: Callable[[Reading], Awaitable[Reply]],
    ) -> Reply:
        group = wanted.group
        try:
            return await answer(await self._of_group(reading, group) if group else reading)
        except Unavailable as error:
            manifest = reading.reader.manifest
            if not reading.is_newest and isinstance(error, NotHeld):
                raise choice.expired(manifest.version) from None
            if manifest.is_final:
                earlier = manifest.revision if manifest.revision < reading.season.revision else 0
                self._cluster.keep_loaded(manifest.season_uid, earlier, is_missing=True)
            # The pieces may have moved while this read was on its way.
            again = await self.open(wanted, call)
            if again.reader is not reading.reader:
                return await answer(await self._of_group(again, group) if group else again)
            if reading.is_newest or not self._manifests.has_lost_a_piece(manifest):
                raise
            raise choice.expired(manifest.version) from None

    async def _of_group(self, whole: Reading, group: Group) -> Reading:
        view: View = group.view
        if not group.is_listed:
            key = whole.reader.manifest.season_uid, whole.reader.manifest.version, group
            view = await self._spans.get(key, 0, whole.reader.group, group.view, group.value)
        return replace(whole, view=view, group=group)

    async def open(self, wanted: choice.Wanted, call: Call) -> Reading:
        """It reads no shard, so the reading is not yet of any group."""
        catalog, manifests, started = self._cluster.catalog, self._manifests, clock()
        season = await self._cluster.season_by_uid(wanted.season.uid) or wanted.season
        known, older = choice.Known(season, 0, 0, 0, manifests.newest_with_time), None
        while True:
            known.now, known.heartbeat_at = catalog.now(), manifests.heartbeat.as_of
            known.seconds_left = call.seconds_left
            match choice.choose(wanted, known):
                case choice.Serve() as serve:
                    return await self._reading(wanted, known, serve, older)
                case choice.Refuse(error):
                    raise error
                case choice.Wait(earlier_revision, seconds):
                    await self._wait(known, earlier_revision, seconds)
                    known.waited_seconds = clock() - started
                    known.refreshed.discard(choice.Topic.WRITE)
                case choice.Refresh() as refresh:
                    older = await self._refresh(refresh, wanted, known) or older
                    known.refreshed.add(refresh.topic)
            if not await self._cluster.season_by_uid(season.uid):
                await self._cluster.season(season.season_id)
                raise Unavailable(f"season {season.season_id} has been replaced")
            known.season = catalog.by_uid[season.uid]

    async def _reading(
        self,
        wanted: choice.Wanted,
        known: choice.Known,
        serve: choice.Serve,
        older: BoardReader | None,
    ) -> Reading:
        cluster, season, manifest = self._cluster, known.season, serve.manifest
        newest = self._manifests.newest[board_name(season.uid, serve.earlier_revision)]
        reader = older if older and manifest is not newest.manifest else newest
        if season.is_final:
            cluster.keep_loaded(season.uid, serve.earlier_revision, is_missing=False)
        if manifest.rewrites and not len(reader.aliases):
            load, key = cluster.ledger.revisions.aliases, (season.uid, manifest.rewrites)
            reader.aliases = await self._aliases.get(key, 0, load, season.uid)
        return Reading(season, reader, wanted.view, serve.as_of, serve.is_stale, reader is newest)

    async def _wait(self, known: choice.Known, earlier_revision: int, seconds: float) -> None:
        uid = known.season.uid
        is_missing = (board := board_name(uid, earlier_revision)) not in self._manifests.newest
        if known.season.is_final or is_missing:
            problem = self._cluster.keep_loaded(uid, earlier_revision, is_missing=is_missing)
            known.load_problem = problem
        await self._manifests.wait(board, seconds)

    async def _refresh(
        self, refresh: choice.Refresh, wanted: choice.Wanted, known: choice.Known
    ) -> BoardReader | None:
        """Returns the reader of the older version, if that is what it looked for."""

        def is_kept(write: WriteToken) -> Awaitable[bool]:
            lineage, season = self._cluster.ledger.lineage, known.season
            if write.revision:
                return lineage.has_revision(season, write.revision, write.finalized_at)
            return lineage.has_commits(season, write.positions, write.eras)

        match refresh.topic:
            case choice.Topic.CATALOG:
                await self._cluster.catalog.refresh([known.season.uid])
            case choice.Topic.MANIFESTS:
                await self._manifests.refresh()
            case choice.Topic.OLDER:
                older = await self._manifests.at(board_name(known.season.uid), wanted.version)
                known.older = older.manifest if older else None
                return older
            case choice.Topic.HISTORY if wanted.after and (manifest := refresh.manifest):
                known.is_write_kept = await is_kept(wanted.after)
                if await is_kept(last_write_in(manifest)):
                    known.kept.add(history_of(manifest))
                else:
                    known.lost.add(manifest.version)
            case choice.Topic.WRITE if wanted.after:
                known.is_write_kept = None
                with suppress(LedgerUnavailable, TimeoutError):
                    async with asyncio.timeout(tuning.LEDGER_PATIENCE_SECONDS):
                        known.is_write_kept = await is_kept(wanted.after)
        return None


def _group_of(season: Season, request: Any, region: str) -> Group | None:
    if not (name := getattr(request, "group", "")):
        return None
    if region:
        raise InvalidArgument("give region or group, but not both")
    is_about_players = hasattr(request, "player_id") or hasattr(request, "player_ids")
    return group_named(season, name, may_be_grouping=is_about_players)
