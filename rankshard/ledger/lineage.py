"""Whether the ledger still has what it once had, or has since been restored from before it."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from rankshard.batching import Batcher
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of, from_rows
from rankshard.ledger.drivers.database import Database
from rankshard.model.season import Revision, Season, era_of

# A season's uid, a partition, and an era or None for any.
_Question = tuple[int, int, int | None]


class Lineage:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._askers = {
            database: Batcher(
                partial(_reached, database),
                batch_weight=tuning.LINEAGE_BATCH,
                queue_weight=tuning.LINEAGE_WAITING,
            )
            for database in databases
        }

    async def has_commits(
        self, season: Season, positions: Mapping[int, int], eras: Mapping[int, int]
    ) -> bool:
        """Takes, by partition, the position at which a commit ended and the era that it was in."""
        asked = [
            self._askers[database_of(self._databases, season, partition)].submit(
                (season.uid, partition, eras.get(partition))
            )
            for partition in positions
        ]
        reached = await asyncio.gather(*asked)
        return all(
            end >= position for end, position in zip(reached, positions.values(), strict=True)
        )

    async def has_revision(self, season: Season, number: int, finalized_at: int) -> bool:
        """A time of 0 stands for any."""
        rows = await self._databases[0].fetch("revision_by_number", season.uid, number)
        return any(finalized_at in (0, each.finalized_at) for each in from_rows(Revision, rows))


async def _reached(database: Database, questions: list[_Question]) -> list[int]:
    """The last position of each era that is part of the ledger's history, and 0 for any other."""
    async with database.read() as transaction:
        seasons = sorted({(uid,) for uid, _, _ in questions})
        heads = await transaction.fetch_for("watermarks_of_seasons", seasons)
        named = sorted({each for each in questions if each[2] is not None})
        ended = await transaction.fetch_for("find_eras", named)
    ends: dict[_Question, int] = {(uid, part, era): position for uid, part, era, position in ended}
    for uid, part, position, nonce, *_ in heads:
        ends[uid, part, None] = ends[uid, part, era_of(nonce)] = position
    return [ends.get(question, 0) for question in questions]
