"""Shows each board its partitions' heads, which starts its epochs, and trims the outbox behind."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from rankshard.errors import LedgerUnavailable
from rankshard.ledger import Ledger
from rankshard.ledger.catalog.mirror import Catalog
from rankshard.ledger.outbox import Watermarks
from rankshard.runtime.tasks import clock
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.boards import Boards


@dataclass(eq=False)
class LedgerWatch:
    """`announce` is told a time, and the `as_of` of each board that does not reach it."""

    _ledger: Ledger
    _catalog: Catalog
    _boards: Boards
    _announce: Callable[[int, dict[str, int]], None]

    def __post_init__(self) -> None:
        # Both are by the number of the database.
        self._with_outbox: dict[int, Watermarks] = {}
        self._all_heads_due: defaultdict[int, float] = defaultdict(float)

    async def tick(self) -> None:
        await self._catalog.refresh()
        read_at, numbers = self._catalog.read_at, range(len(self._ledger.databases))
        found = await asyncio.gather(*map(self._read_heads, numbers), return_exceptions=True)
        failures = {n: each for n, each in enumerate(found) if isinstance(each, BaseException)}
        heads: Watermarks = defaultdict(dict)
        for in_database in found:
            for uid, own in in_database.items() if isinstance(in_database, dict) else ():
                heads[uid] |= own

        self._boards.load_live_seasons()
        # The heartbeat vouches for every published board that it does not name.
        behind = dict(self._boards.to_withdraw)
        for board in (loaded.board for loaded in self._boards):
            if season := self._catalog.by_uid.get(board.season_uid):
                is_unknown = failures and not failures.keys().isdisjoint(season.databases)
                board.observe(None if is_unknown else heads.get(season.uid, {}), read_at)
                if board.as_of < read_at:
                    behind[board.name] = board.as_of
        self._announce(read_at, behind)
        for error in failures.values():
            raise error

    async def trim(self) -> None:
        while self._with_outbox:
            number, by_season = self._with_outbox.popitem()
            if unknown := by_season.keys() - self._catalog.by_uid.keys():
                await self._catalog.refresh(unknown)
            positions = []
            for uid, heads in by_season.items():
                season, board = self._catalog.by_uid.get(uid), self._boards.newest(uid)
                for partition, head in heads.items():
                    if season and season.is_final:
                        positions.append((uid, partition, head.position))
                    elif board and (position := board.trim_position(partition, head)):
                        positions.append((uid, partition, position))
            if positions:
                await self._ledger.outbox.trim(number, positions)

    async def _read_heads(self, number: int) -> Watermarks:
        everything = clock() >= self._all_heads_due[number]
        # After a failure every head is read, since the database may have been restored.
        due, self._all_heads_due[number] = self._all_heads_due[number], 0.0
        try:
            async with asyncio.timeout(tuning.HEADS_PATIENCE_SECONDS if number else None):
                heads = await self._ledger.outbox.watermarks(number, everything=everything)
        except TimeoutError:
            raise LedgerUnavailable(f"ledger database {number + 1} is slow") from None
        self._all_heads_due[number] = clock() + tuning.ALL_HEADS_SECONDS if everything else due
        if not everything:
            self._with_outbox[number] = heads
        return heads
