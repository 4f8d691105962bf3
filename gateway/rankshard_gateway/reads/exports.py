"""Reads of whole boards: an export, and the difference between two revisions."""

import asyncio
import dataclasses
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from rankshard.errors import InvalidArgument, SeasonNotFinal, VersionExpired
from rankshard.keys.columns import Keys, from_texts, spread, to_texts
from rankshard.limits import MAX_PAGE
from rankshard.runtime.tasks import all_of, clock
from rankshard.v1 import leaderboard_pb2 as pb
from rankshard_gateway import tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import page_limit
from rankshard_gateway.reads.entries import Columns, encode_columns
from rankshard_gateway.reads.versions.choice import Wanted, no_such_revision
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.groups import group_named
from rankshard_gateway.reads.versions.reading import Reading
from rankshard_gateway.tokens import DiffToken, ExportToken


class Exports:
    def __init__(self, cluster: Cluster, readings: Readings) -> None:
        self._cluster = cluster
        self._readings = readings
        self._open = 0
        self._turns = asyncio.Semaphore(tuning.EXPORTS_AT_ONCE)

    async def export(
        self, request: pb.ExportRequest, call: Call
    ) -> AsyncGenerator[pb.ExportResponse]:
        self._open += 1
        try:
            async with aclosing(self._runs(request, call)) as runs:
                async for run in runs:
                    yield run
        finally:
            self._open -= 1

    async def _runs(
        self, request: pb.ExportRequest, call: Call
    ) -> AsyncGenerator[pb.ExportResponse]:
        wanted = await self._readings.wanted(request, request.region)
        if request.group_by:
            if request.group or request.region or ":" in request.group_by:
                raise InvalidArgument("group_by takes a grouping's name, and no group or region")
            wanted.group = group_named(wanted.season, request.group_by, may_be_grouping=True)
        place, resumed_under = 0, None
        if request.resume_token:
            token = tokens.decode(ExportToken, request.resume_token, "resume_token")
            await self._readings.resume(request.season_id, wanted, token, "resume_token", call)
            place, resumed_under = token.place, token.tiers_digest
        elif not request.live:
            # Rewards are paid from this, so it must be the latest revision that there is.
            wanted.season = await self._cluster.season(wanted.season.season_id, fresh=True)
            if not wanted.version:
                wanted.revision = wanted.revision or wanted.season.revision
        not_final = SeasonNotFinal(
            f"season {wanted.season.season_id} is not FINAL; close it, or export it live if no "
            "rewards depend on it"
        )
        may_be_live = request.live or request.resume_token
        if not may_be_live and not wanted.season.is_final:
            raise not_final
        hold_at, tiers = 0.0, (await self._readings.open(wanted, call)).season.tiers
        digest = zlib.crc32(msgpack.encode(tiers)) if tiers else 0
        if resumed_under not in (None, digest):
            raise VersionExpired("the season's tiers have changed since the export began")

        async def answer(reading: Reading) -> pb.ExportResponse:
            nonlocal hold_at
            manifest = reading.reader.manifest
            # One file must not mix two sets of them.
            reading = dataclasses.replace(reading, season=replace(reading.season, tiers=tiers))
            if not manifest.is_final and not may_be_live:
                raise not_final
            if (
                not manifest.is_final
                and clock() >= hold_at
                and reading.total > tuning.FEWEST_EXPORT_ENTRIES
            ):
                hold_at = clock() + tuning.HOLD_EVERY_SECONDS
                needs_directory = len(manifest.totals) > 1
                await self._cluster.queries.hold(
                    manifest.pieces if needs_directory else manifest.buckets
                )
            wanted.rewrites = manifest.rewrites
            start = min(place, reading.total)
            async with self._turns:
                size = min(
                    tuning.EXPORT_ENTRIES,
                    max(tuning.SHARED_EXPORT_ENTRIES // self._open, tuning.FEWEST_EXPORT_ENTRIES),
                )
                size = -(-size // reading.reader.format.weight)
                columns = await _columns(reading, start, start + size)
            encoded = encode_columns(pb.ExportResponse, reading.header, **columns)
            response = pb.ExportResponse.FromString(encoded)
            response.first_position, response.total = start + 1, reading.total
            return response

        while True:
            response = await self._readings.read(wanted, call, answer)
            place += len(response.ranks)
            if place >= response.total:
                yield response
                return
            # Each step looks its version up again, since the pieces may move meanwhile.
            wanted.version, wanted.max_staleness = response.leaderboard_version, None
            where = wanted.season.uid, wanted.version, wanted.view, place, wanted.rewrites or 0
            token = ExportToken(*where, digest, wanted.group.name if wanted.group else "")
            response.resume_token = tokens.encode(token)
            yield response
            call = call.renewed()

    async def diff_revisions(
        self, request: pb.DiffRevisionsRequest, call: Call
    ) -> pb.DiffRevisionsResponse:
        season = await self._cluster.season(request.season_id, fresh=True)
        limit = page_limit(request.limit, MAX_PAGE)
        if resumed := request.page_token and tokens.decode(
            DiffToken, request.page_token, "page_token"
        ):
            season = await self._cluster.pinned(request.season_id, season, resumed.season_uid, call)
        if not season.is_final:
            raise no_such_revision(season)
        if min(request.from_revision, request.to_revision) < 0:
            raise InvalidArgument("a revision cannot be negative")
        last = request.to_revision or season.revision
        token = resumed or DiffToken(request.from_revision or max(last - 1, 1), last, b"")
        ends = token.from_revision, token.to_revision
        if not 1 <= min(ends) <= max(ends) <= season.revision:
            raise no_such_revision(season)

        delta = (await self._cluster.ledger.revisions.changes(season.uid, *sorted(ends))).folded()
        changed = np.unique(season.rules.key_format.player_ids(delta.keys))
        changed = changed[changed > token.after]
        player_ids = changed[:limit]
        response = pb.DiffRevisionsResponse(
            from_revision=ends[0], to_revision=ends[1], season_id=season.season_id
        )
        if len(changed) > limit:
            response.next_page_token = tokens.encode(
                DiffToken(*ends, bytes(player_ids[-1]), season.uid)
            )
        if not len(player_ids):
            return response
        look_up = partial(_entries_and_regions, player_ids)
        before, after = await all_of(
            *(self._readings.read(Wanted(season, revision=end), call, look_up) for end in ends)
        )
        for player_id in to_texts(player_ids):
            old, old_region = before.get(player_id, (None, ""))
            new, new_region = after.get(player_id, (None, ""))
            response.differences.add(
                player_id=player_id,
                before=old,
                after=new,
                region_before=old_region,
                region_after=new_region,
                groups_before=old.groups if old else None,
                groups_after=new.groups if new else None,
            )
        return response


async def _columns(reading: Reading, start: int, stop: int) -> Columns:
    reader, rules = reading.reader, reading.season.rules
    rows = await reader.page(reading.view, start, stop)
    columns = reading.presenter.columns(rows) | {"player_ids": reading.presenter.player_ids(rows)}
    if rules.first_wins:
        columns["reached_microseconds"] = reader.format.times(rows.keys)
    if reading.is_divided:
        columns["positions"] = rows.positions
    views = reader.format.views(rows.keys)
    # A bucket's key says only which view it is in, but the directory's has all the player's.
    if rules.groupings or (rules.regions and not views.all()):
        found, keys = await reader.find(reader.format.tails(rows.keys))
        views[found] = rules.key_format.views(keys)
        if rules.groupings:
            groups = spread(rules.key_format.groups(keys), found, len(views))
            columns |= reading.presenter.groupings() | reading.presenter.group_columns(groups)
    if rules.regions:
        columns["regions"] = from_texts(["", *rules.regions])[views]
    return columns


async def _entries_and_regions(
    player_ids: Keys, reading: Reading
) -> dict[str, tuple[pb.Entry | None, str]]:
    reader, key_format = reading.reader, reading.season.rules.key_format
    _, keys = await reader.find(player_ids)
    views = dict(
        zip(to_texts(key_format.player_ids(keys)), key_format.views(keys).tolist(), strict=True)
    )
    listed = pb.GetTopResponse()
    _, rows = await reader.players(0, player_ids, with_positions=True)
    reading.presenter.add_entries(listed, rows)
    region_of = reading.season.rules.region_of
    return {entry.player_id: (entry, region_of(views[entry.player_id])) for entry in listed.entries}
