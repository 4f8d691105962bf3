"""Every public call, on one connection."""

from contextlib import suppress

from rankshard.client.calls.operations import Operations
from rankshard.client.calls.players import Players
from rankshard.client.calls.reads import Reads
from rankshard.client.calls.seasons import Seasons
from rankshard.client.calls.series import SeriesCalls
from rankshard.client.calls.watches import Watches
from rankshard.client.calls.writes import Writes
from rankshard.errors import NotFound, SeasonNotFound


class Calls(Reads, Watches, Writes, Players, Seasons, SeriesCalls, Operations):
    async def wait_until_readable(
        self, season: str, write_token: str, *, timeout: float | None = None
    ) -> None:
        """Returns once a published version includes the write: for a series, in every season."""
        try:
            await self.top(season, 1, after=write_token, timeout=timeout)
            return
        except SeasonNotFound as missing:
            try:
                await self.get_series(season, timeout=timeout)
            except NotFound:
                raise missing from None
        for state in ("open", "closing"):
            async for each in self.list_seasons(series=season, state=state, timeout=timeout):
                # A series may delete its old seasons at any time.
                with suppress(SeasonNotFound):
                    await self.top(each.season_id, 1, after=write_token, timeout=timeout)
