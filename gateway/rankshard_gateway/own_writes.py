"""Whether a version has the write that a token names.

Positions alone cannot say, since a restored ledger hands them out again. Within an era they can,
and across eras the ledger is asked.
"""

from rankshard.errors import InvalidArgument, WriteLost
from rankshard.ledger.lineage import Lineage
from rankshard.manifest import Manifest
from rankshard.season import Season, era_of
from rankshard_gateway.tokens import WriteToken


class OwnWrites:
    def __init__(self, lineage: Lineage) -> None:
        self._lineage = lineage

    async def is_in(self, season: Season, manifest: Manifest, write: WriteToken | None) -> bool:
        if write is None:
            return True
        if any(partition >= len(season.databases) for partition in write.positions):
            raise InvalidArgument("after is not a token that was issued for this season")
        shown = _last_write_in(manifest)
        if not _has_reached(shown, write):
            return False
        if _is_same_history(shown, write):
            return True
        await self.check_kept(season, write)
        return await self._is_kept(season, shown)

    async def check_kept(self, season: Season, write: WriteToken) -> None:
        if not await self._is_kept(season, write):
            raise WriteLost(
                "the write in `after` is gone: the ledger has been restored from before it; "
                "send it again"
            )

    async def _is_kept(self, season: Season, write: WriteToken) -> bool:
        if write.revision:
            return await self._lineage.has_revision(season, write.revision, write.finalized_at)
        return await self._lineage.has_commits(season, write.positions, write.eras)


def _last_write_in(manifest: Manifest) -> WriteToken:
    if manifest.revision:
        return WriteToken(manifest.season_uid, {}, manifest.revision, {}, manifest.as_of)
    positions = {number: mark.position for number, mark in enumerate(manifest.marks)}
    eras = {number: era_of(mark.nonce) for number, mark in enumerate(manifest.marks)}
    return WriteToken(manifest.season_uid, positions, 0, eras)


def _has_reached(shown: WriteToken, write: WriteToken) -> bool:
    if shown.revision or write.revision:
        return shown.revision >= write.revision
    return all(shown.positions[number] >= end for number, end in write.positions.items())


def _is_same_history(shown: WriteToken, write: WriteToken) -> bool:
    """False if it is in doubt."""
    if shown.revision:
        return (shown.revision, shown.finalized_at) == (write.revision, write.finalized_at)
    return all(
        not end or shown.eras[number] == write.eras.get(number)
        for number, end in write.positions.items()
    )
