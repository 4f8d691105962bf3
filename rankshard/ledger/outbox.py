"""The leader's side of the outbox: which partitions have moved, and what changed in them."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from rankshard.batching import Batcher
from rankshard.errors import FailedPrecondition
from rankshard.keys.delta import Delta
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import database_of, databases_of
from rankshard.ledger.drivers.database import Database, Row
from rankshard.model.season import Season, Watermark

# Watermarks by season uid and partition.
Watermarks = dict[int, dict[int, Watermark]]


class Diverged(FailedPrecondition):
    """The ledger does not follow on from a board: it has been restored, or trimmed past it."""


@dataclass(frozen=True)
class Tail:
    delta: Delta
    # Where the delta leads.
    watermarks: tuple[Watermark, ...]
    # None if that is every partition's head. Else: all acknowledged before this time is included.
    cut_at: int | None


@dataclass(frozen=True)
class _Request:
    season_uid: int
    # Each partition's number, and the range of positions at which its records may begin.
    ranges: list[tuple[int, int, int]]


def watermarks_from(rows: Iterable[Row]) -> Watermarks:
    watermarks: Watermarks = defaultdict(dict)
    for season_uid, partition, *watermark in rows:
        watermarks[season_uid][partition] = Watermark(*watermark)
    return watermarks


def in_order(season: Season, watermarks: dict[int, Watermark]) -> tuple[Watermark, ...]:
    if len(watermarks) != len(season.databases):
        raise Diverged(f"the ledger lacks a partition of season {season.season_id}")
    return tuple(watermarks[partition] for partition in range(len(watermarks)))


class Outbox:
    def __init__(self, databases: Sequence[Database]) -> None:
        self._databases = databases
        self._readers = {
            database: Batcher(
                partial(_read, database),
                batch_weight=tuning.OUTBOX_READ_KEYS,
                queue_weight=tuning.OUTBOX_WAITING_KEYS,
                lanes=2,
            )
            for database in databases
        }

    async def watermarks(self, database_number: int, *, everything: bool) -> Watermarks:
        """The heads that have records in the outbox, and if asked, all that can still move."""
        statement = "watermarks_unsealed_or_with_outbox" if everything else "watermarks_with_outbox"
        return watermarks_from(await self._databases[database_number].fetch(statement))

    async def read(
        self,
        season: Season,
        after: Sequence[Watermark],
        until: Sequence[int],
        expected_keys: int = 0,
    ) -> Tail:
        """The whole commits that follow `after`, and begin before the positions in `until`."""
        requests: defaultdict[Database, list[tuple[int, int, int]]] = defaultdict(list)
        for partition, (watermark, high) in enumerate(zip(after, until, strict=True)):
            database = database_of(self._databases, season, partition)
            requests[database].append((partition, watermark.position, high))
        replies = await asyncio.gather(
            *(
                self._readers[database].submit(_Request(season.uid, ranges), expected_keys + 1_000)
                for database, ranges in requests.items()
            )
        )
        heads = in_order(
            season, {key: watermark for found, _ in replies for key, watermark in found.items()}
        )
        watermarks, written_at, deltas = list(after), [0] * len(after), []
        for record in sorted((record for _, found in replies for record in found), key=_place):
            _, partition, from_position, from_nonce, *to, written_at[partition], packed = record
            if (from_position, from_nonce) != (
                watermarks[partition].position,
                watermarks[partition].nonce,
            ):
                raise Diverged(f"the outbox of season {season.season_id} has a gap")
            watermarks[partition] = Watermark(*to)
            deltas.append(Delta.unpack(packed))
        cuts = []
        for partition, (reached, head) in enumerate(zip(watermarks, heads, strict=True)):
            if reached != head:
                if not until[partition] <= reached.position < head.position:
                    raise Diverged(f"the ledger of season {season.season_id} has gone back")
                cuts.append(written_at[partition])
        return Tail(Delta.join(deltas), tuple(watermarks), min(cuts, default=None))

    async def heads(self, season: Season) -> tuple[Watermark, ...]:
        rows: list[Row] = []
        for database in databases_of(self._databases, season):
            async with database.read() as transaction:
                rows += await transaction.fetch_for("watermarks_of_seasons", [(season.uid,)])
        return in_order(season, watermarks_from(rows)[season.uid])

    async def trim(self, database_number: int, positions: Sequence[tuple[int, int, int]]) -> None:
        """Takes a season uid, a partition, and the position that no reader is behind."""
        async with self._databases[database_number].write() as transaction:
            await transaction.execute_for("trim_outbox", positions)

    async def is_trimmed(self, season: Season, partition: int, position: int) -> bool:
        database = database_of(self._databases, season, partition)
        return not await database.fetch("outbox_before", season.uid, partition, position)


def _place(record: Row) -> tuple[int, int]:
    return record[1], record[2]


async def _read(
    database: Database, requests: list[_Request]
) -> list[tuple[dict[int, Watermark], list[Row]]]:
    ranges = [
        (number, request.season_uid, *each)
        for number, request in enumerate(requests)
        for each in request.ranges
    ]
    async with database.read() as transaction:
        seasons = [(uid,) for uid in {request.season_uid for request in requests}]
        heads = watermarks_from(await transaction.fetch_for("watermarks_of_seasons", seasons))
        rows = await transaction.fetch_for("read_outbox", ranges)
    records = defaultdict(list)
    for row in rows:
        records[row[0]].append(row)
    return [(heads[request.season_uid], records[number]) for number, request in enumerate(requests)]
