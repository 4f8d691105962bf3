"""GetPlayer: one player's entry in each open season, and their status."""

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from rankshard.errors import SeasonNotFound, Unavailable
from rankshard.keys.columns import NO_KEYS
from rankshard.limits import MAX_WRITE_TOKENS, check_at_most, check_player_id
from rankshard.model.manifest import board_name
from rankshard.model.ranking import Rows, tier_names
from rankshard.model.season import SECOND, Season
from rankshard.read.across_boards import find_player
from rankshard.read.reader import BoardReader
from rankshard.runtime.tasks import all_of, both
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.players_pb2 import GetPlayerRequest, GetPlayerResponse, SeasonEntry
from rankshard.v1.seasons_pb2 import STATE_OPEN
from rankshard_gateway import tokens, tuning
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.fields import check_prefix
from rankshard_gateway.reads.entries import Presenter
from rankshard_gateway.reads.versions.choice import STALE_AFTER, Wanted
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.tokens import WriteToken


class _Board(NamedTuple):
    season: Season
    reader: BoardReader
    as_of: int


class Profiles:
    def __init__(self, cluster: Cluster, readings: Readings) -> None:
        self._cluster = cluster
        self._readings = readings

    async def get_player(self, request: GetPlayerRequest, call: Call) -> GetPlayerResponse:
        cluster, player_id = self._cluster, request.player_id
        check_player_id(player_id)
        check_at_most("write tokens a call", len(request.after), MAX_WRITE_TOKENS)
        prefix = call.narrowed(check_prefix(request.prefix))
        writes = [tokens.decode(WriteToken, each, "after") for each in request.after]
        # Another gateway may have just made a season.
        status, _ = await both(cluster.ledger.bans.status(player_id), cluster.catalog.refresh())
        seasons = self._open_seasons(prefix)
        await self._wait_for(writes, seasons, call)

        response = GetPlayerResponse(banned=bool(status.ban), erased=status.is_erased)
        if ban := status.ban:
            response.banned_at.FromMicroseconds(ban.banned_at)
            # The reason may speak of seasons that a limited key cannot see.
            if call.is_admin and not call.seasons:
                response.ban_reason, response.ban_actor = ban.reason, ban.actor
        for start in range(0, len(seasons), tuning.PROFILE_BOARDS):
            await self._add(
                response, player_id, seasons[start : start + tuning.PROFILE_BOARDS], call
            )
        return response

    async def _add(
        self, response: GetPlayerResponse, player_id: str, seasons: list[Season], call: Call
    ) -> None:
        boards = await self._boards(seasons, call)
        try:
            entries = await self._entries(boards, player_id)
        except Unavailable:
            # The pieces may have moved while this read was on its way.
            readers, boards = [each.reader for each in boards], await self._boards(seasons, call)
            if readers == [each.reader for each in boards]:
                raise
            entries = await self._entries(boards, player_id)
        now = self._cluster.catalog.now()
        for season, reader, as_of in boards:
            if entry := entries.get(season.uid):
                own = response.seasons.add(
                    season_id=season.season_id,
                    leaderboard_version=reader.manifest.leaderboard_version,
                    total=reader.manifest.totals[0],
                    stale=now - as_of > STALE_AFTER,
                )
                own.as_of.seconds, own.as_of.nanos = as_of // SECOND, as_of % SECOND * 1_000
                own.MergeFromString(entry)

    async def _boards(self, seasons: list[Season], call: Call) -> list[_Board]:
        """Waits for any that is not loaded. One that is closed or deleted meanwhile is left out."""
        manifests, catalog, boards = self._cluster.manifests, self._cluster.catalog, []
        for season in seasons:
            if (name := board_name(season.uid)) not in manifests.newest:
                with suppress(SeasonNotFound):
                    await self._readings.open(Wanted(season), call)
            reader = manifests.newest.get(name)
            if reader and not reader.manifest.is_final and season.uid in catalog.by_uid:
                boards.append(_Board(season, reader, manifests.as_of(name, reader)))
        return boards

    async def _entries(self, boards: list[_Board], player_id: str) -> dict[int, bytes]:
        """By season uid, each as the field of a SeasonEntry."""
        ask, entries = self._cluster.queries.ask, dict[int, bytes]()

        async def read(alike: list[_Board]) -> None:
            if found := await find_player([each.reader for each in alike], player_id, ask):
                entries.update(_encoded([alike[each] for each in found.boards], found.rows))

        # Equal formats are one object, which is slow to hash.
        by_format = _alike(id(board.season.rules.key_format) for board in boards)
        await all_of(*(read([boards[each] for each in own]) for own in by_format))
        return entries

    def _open_seasons(self, prefix: str | None) -> list[Season]:
        """In order of id. A series makes its seasons before they begin."""
        catalog, now = self._cluster.catalog, self._cluster.catalog.now()
        if prefix is None:
            return []
        seasons = (
            season
            for season in catalog.unsettled.values()
            if season.season_id.startswith(prefix) and season.state == STATE_OPEN
            if not season.in_series or (season.window.starts_at or 0) <= now
        )
        return sorted(seasons, key=lambda season: season.season_id)

    async def _wait_for(self, writes: list[WriteToken], seasons: list[Season], call: Call) -> None:
        """A write to a season that is not read is passed over."""
        by_uid = {season.uid: season for season in seasons} if writes else {}
        reached = [
            Wanted(by_uid[uid], after=write.in_season(uid))
            for write in writes
            for uid in by_uid.keys() & {write.season_uid, *write.seasons}
        ]

        async def wait(wanted: Wanted) -> None:
            with suppress(SeasonNotFound):
                await self._readings.open(wanted, call)

        await all_of(*map(wait, reached))


def _encoded(boards: Sequence[_Board], rows: Rows) -> dict[int, bytes]:
    """There is a row for each board. Those with the same rules are encoded together."""
    seasons, entries = [board.season for board in boards], {}
    totals = np.array([board.reader.manifest.totals[0] for board in boards])
    rows = dataclasses.replace(rows, totals=totals)
    for own in _alike(season.rules for season in seasons):
        # Boards that share their rules often differ in their tiers, which are merged in below.
        first = replace(seasons[own[0]], tiers=())
        presenter = Presenter(first, first.rules.key_format.in_buckets, 0, NO_KEYS)
        table = presenter.table(rows[np.array(own)])
        for number, row in enumerate(own):
            field = table.messages(SeasonEntry.ENTRY_FIELD_NUMBER, number, number + 1)
            entries[seasons[row].uid] = field
    scores = seasons[0].rules.key_format.in_buckets.scores(rows.keys)
    for own in _alike(season.tiers for season in seasons):
        if (first := seasons[own[0]]).tiers:
            columns = totals[own], scores[own], rows.ranks[own]
            names = tier_names(first.tiers, first.rules.descending, *columns)
            for row, name in zip(own, names.tolist(), strict=True):
                entries[seasons[row].uid] += _tier_field(name)
    return entries


def _alike(values: Iterable[Hashable]) -> Iterable[list[int]]:
    """The indexes of each distinct value."""
    indexes = defaultdict[Hashable, list[int]](list)
    for index, value in enumerate(values):
        indexes[value].append(index)
    return indexes.values()


@lru_cache
def _tier_field(name: bytes) -> bytes:
    return SeasonEntry(entry=Entry(tier=name.decode())).SerializeToString() if name else b""
