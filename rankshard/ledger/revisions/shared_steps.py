"""The writes of one term's closes. Seasons that end together share each transaction."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from rankshard.batching import Batcher
from rankshard.ledger import tuning
from rankshard.ledger.catalog.records import change_catalog, read_seasons
from rankshard.ledger.drivers.database import Database
from rankshard.ledger.heads import Where, lock_heads
from rankshard.ledger.revisions.stored import add_revisions
from rankshard.model.season import Revision, Watermark
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN


class NewChunk(NamedTuple):
    season_uid: int
    number: int
    packed: bytes


class Outcome(NamedTuple):
    season_uid: int
    chunks: int
    total: Watermark
    version: int


class SharedSteps:
    """A season that has been deleted is passed over, and its reply is None."""

    def __init__(self, databases: Sequence[Database], term: int) -> None:
        self._home, self.term = databases[0], term
        self.begin_if_over = _shared(self._begin)
        self.seal_if_free = {each: _shared(partial(self._seal, each)) for each in databases}
        self.store_chunk = _shared(self._store_chunks)
        self.finalize = _shared(self._finalize)

    async def _begin(self, uids: list[int]) -> list[bool | None]:
        async with change_catalog(self._home, self.term) as change:
            seasons = await read_seasons(change.transaction, uids)
            over = [
                one
                for one in seasons.values()
                if one.state == STATE_OPEN and one.window.is_over(change.now)
            ]
            await change.store_all([replace(each, state=STATE_CLOSING) for each in over])
        return [uid in seasons or None for uid in uids]

    async def _seal(self, database: Database, heads: list[list[Where]]) -> list[bool]:
        """False if a writer has one of the season's heads, for which the others must not wait."""
        async with database.write_as_leader(self.term) as transaction:
            free = await lock_heads(
                transaction, {one for own in heads for one in own}, only_free=True
            )
            await transaction.execute_for("seal_locked_heads", sorted(free))
        return [all(one in free for one in own) for own in heads]

    async def _store_chunks(self, chunks: list[NewChunk]) -> list[bool | None]:
        async with self._home.step(self.term) as transaction:
            seasons = await read_seasons(transaction, [each.season_uid for each in chunks])
            closing = {uid for uid, season in seasons.items() if season.state == STATE_CLOSING}
            rows = {
                each[:2]: (each.season_uid, 1, *each[1:])
                for each in chunks
                if each.season_uid in closing
            }
            await transaction.execute_for("store_chunks", list(rows.values()))
        return [each.season_uid in seasons or None for each in chunks]

    async def _finalize(self, outcomes: list[Outcome]) -> list[bool | None]:
        uids = [each.season_uid for each in outcomes]
        async with change_catalog(self._home, self.term) as change:
            seasons = await read_seasons(change.transaction, uids)
            rows = await change.transaction.fetch_columns("count_chunks", list(seasons))
            counts = dict(map(tuple, rows))
            made = []
            for uid, chunks, total, version in outcomes:
                old = seasons.get(uid)
                if old and old.state == STATE_CLOSING and counts[uid] == chunks:
                    seasons[uid] = replace(
                        old, state=STATE_FINAL, final_version=version, problem=""
                    )
                    revision = Revision(uid, 1, total.count, total.checksum, change.now)
                    made.append((seasons[uid], revision))
            await add_revisions(change, made)
        return [seasons[uid].state == STATE_FINAL if uid in seasons else None for uid in uids]


def _shared(
    run: Callable[[list[Any]], Awaitable[Sequence[bool | None]]],
) -> Batcher[Any, bool | None]:
    return Batcher(
        run,
        batch_weight=tuning.STEP_SEASONS,
        queue_weight=tuning.WAITING_CLOSE_STEPS,
        linger_seconds=tuning.LINGER_SECONDS,
    )
