"""GetPlayer: one player's entry in each open season, and their status."""

from functools import partial

from rankshard.keys.columns import from_texts
from rankshard.limits import MAX_WRITE_TOKENS, check_at_most, check_player_id
from rankshard.model.season import Season
from rankshard.runtime.tasks import all_of, both
from rankshard.v1.players_pb2 import GetPlayerRequest, GetPlayerResponse, SeasonEntry
from rankshard.v1.seasons_pb2 import STATE_OPEN
from rankshard_gateway import tokens
from rankshard_gateway.call import Call
from rankshard_gateway.cluster import Cluster
from rankshard_gateway.reads.versions.choice import Wanted
from rankshard_gateway.reads.versions.driver import Readings
from rankshard_gateway.reads.versions.reading import Reading
from rankshard_gateway.tokens import WriteToken


class Profiles:
    def __init__(self, cluster: Cluster, readings: Readings) -> None:
        self._cluster = cluster
        self._readings = readings

    async def get_player(self, request: GetPlayerRequest, call: Call) -> GetPlayerResponse:
        cluster, player_id = self._cluster, request.player_id
        check_player_id(player_id)
        check_at_most("write tokens a call", len(request.after), MAX_WRITE_TOKENS)
        writes = [tokens.decode(WriteToken, each, "after") for each in request.after]
        # Another gateway may have just made a season.
        status, _ = await both(cluster.ledger.bans.status(player_id), cluster.catalog.refresh())
        seasons = self._open_seasons(call.narrowed(request.prefix))
        await self._wait_for(writes, seasons, call)

        response = GetPlayerResponse(banned=bool(status.ban), erased=status.is_erased)
        if ban := status.ban:
            response.banned_at.FromMicroseconds(ban.banned_at)
            if call.is_admin:
                response.ban_reason, response.ban_actor = ban.reason, ban.actor
        read = partial(_entry, player_id)
        found = await all_of(*(self._readings.read(Wanted(each), call, read) for each in seasons))
        response.seasons.extend(filter(None, found))
        return response

    def _open_seasons(self, prefix: str | None) -> list[Season]:
        """In order of id. A series makes its seasons before they begin."""
        catalog, now = self._cluster.catalog, self._cluster.catalog.now()
        if prefix is None:
            return []
        seasons = (
            season
            for name, season in catalog.by_id.items()
            if name.startswith(prefix) and season.state == STATE_OPEN
            if not season.in_series or (season.window.starts_at or 0) <= now
        )
        return sorted(seasons, key=lambda season: season.season_id)

    async def _wait_for(self, writes: list[WriteToken], seasons: list[Season], call: Call) -> None:
        """A write to a season that is not read is passed over."""
        by_uid = {season.uid: season for season in seasons} if writes else {}
        own = [
            Wanted(by_uid[one.season_uid], after=one) for one in writes if one.season_uid in by_uid
        ]
        await all_of(*(self._readings.open(wanted, call) for wanted in own))


async def _entry(player_id: str, reading: Reading) -> SeasonEntry | None:
    windows = await reading.reader.windows(reading.view, from_texts([player_id]), 0)
    if not windows.counts[0]:
        return None
    own = reading.presenter.table(windows.rows).messages(SeasonEntry.ENTRY_FIELD_NUMBER, 0, 1)
    entry = SeasonEntry.FromString(reading.header + own)
    entry.DiscardUnknownFields()
    entry.season_id = reading.season.season_id
    return entry
