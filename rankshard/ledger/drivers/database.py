"""What the ledger asks of a database. Statements go by name, and an outage is LedgerUnavailable."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from rankshard.control.store import LeadershipLost
from rankshard.errors import LedgerUnavailable
from rankshard.keys.blobs import Blobs
from rankshard.keys.columns import Ints, Keys, to_texts
from rankshard.ledger import tuning
from rankshard.ledger.drivers.statements import migrations
from rankshard.ledger.formats.rows import Found, PlayerRows, Standings
from rankshard.model.season import Season
from rankshard.runtime.tasks import clock, offload

Row = Sequence[Any]


class Transaction(ABC):
    @property
    def recent_events(self) -> int:
        """A player's row lists fewer events than this. Earlier ones spill."""
        return tuning.RECENT_EVENTS

    @abstractmethod
    async def fetch(self, name: str, *values: object) -> Sequence[Row]: ...

    @abstractmethod
    async def execute(self, name: str, *values: object) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    async def fetch_columns(self, name: str, *columns: Sequence[Any]) -> Sequence[Row]:
        """For a statement with a batch. It may run more than once, on parts of that."""

    @abstractmethod
    async def store_players(self, rows: PlayerRows) -> None:
        """They must have been looked for in this transaction, and not have been stored since."""

    @abstractmethod
    async def run_script(self, script: str) -> None: ...

    @abstractmethod
    def scan_standings(self, season: Season) -> AsyncGenerator[Standings]: ...

    async def fetch_for(self, name: str, batch: Sequence[Row]) -> Sequence[Row]:
        return await self.fetch_columns(name, *zip(*batch, strict=True))

    async def execute_for(self, name: str, batch: Sequence[Row]) -> None:
        await self.fetch_for(name, batch)

    async def find_players(self, partition_keys: Ints, player_ids: Keys) -> PlayerRows:
        """They are asked for in order. One that does not exist is blank."""
        if await self._are_all_new(partition_keys, player_ids):
            return PlayerRows.from_found(partition_keys, player_ids, [])
        batch = list(range(len(player_ids))), partition_keys.tolist(), to_texts(player_ids)
        found = await self.fetch_columns("find_players", *batch)
        return PlayerRows.from_found(partition_keys, player_ids, found)

    async def find_spills(self, *columns: Sequence[Any]) -> Blobs:
        """Takes keys, player ids and numbers. One that does not exist is empty."""
        ordinals = list(range(len(columns[0]) if columns else 0))
        return Found(
            len(ordinals), await self.fetch_columns("find_spills", ordinals, *columns)
        ).blobs(1)

    async def _are_all_new(self, partition_keys: Ints, player_ids: Keys) -> bool:
        """True only if no row lies among them, as in a first import. That takes one look."""
        if len(player_ids) < tuning.MANY_PLAYERS:
            return False
        first, last = ((int(partition_keys[at]), player_ids[at].decode()) for at in (0, -1))
        return all(
            tuple(row[:2]) > last for row in await self.fetch("players_from", *first, last[0], 1)
        )

    async def standings_after(self, partition_key: int, player_id: str, limit: int) -> Standings:
        """In the order of their ids."""
        [found] = await self.fetch("standings_after", partition_key, player_id, limit)
        return await offload(len(found[0] or "") // 32, lambda: Standings.from_found(*found))


class Database(ABC):
    dialect: str
    # How many write transactions may usefully run at once.
    lanes: int

    def __init__(self) -> None:
        self._step_turn = asyncio.Lock()
        self._next_step_at = 0.0

    @abstractmethod
    def write_in_any_format(self) -> AbstractAsyncContextManager[Transaction]:
        """Commits durably at the end of the block, unless that raises."""

    @abstractmethod
    def read(self, *, is_long: bool = False) -> AbstractAsyncContextManager[Transaction]:
        """Sees one moment. A long read has a connection of its own, and no time limit."""

    @abstractmethod
    async def close(self) -> None: ...

    def write_schema(self) -> AbstractAsyncContextManager[Transaction]:
        return self.write_in_any_format()

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        async with self.read() as transaction:
            return await transaction.fetch(name, *values)

    async def execute(self, name: str, *values: object) -> int:
        async with self.write() as transaction:
            return await transaction.execute(name, *values)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Transaction]:
        """The format is this release's, and cannot change before the commit."""
        async with self.write_in_any_format() as transaction:
            [(found,)] = await transaction.fetch("read_format")
            if found != (known := len(migrations(self.dialect))):
                remedy = "upgrade" if found > known else "restart"
                raise LedgerUnavailable(
                    f"the ledger now has format {found}, and this server writes only format "
                    f"{known}: {remedy} it"
                )
            yield transaction

    @asynccontextmanager
    async def write_as_leader(self, term: int) -> AsyncIterator[Transaction]:
        """A lease is not mutual exclusion: once a term has written here, no earlier one can."""
        async with self.write() as transaction:
            if not await transaction.execute("fence", term):
                raise LeadershipLost("the ledger has seen a later term")
            yield transaction

    @asynccontextmanager
    async def step(self, term: int) -> AsyncIterator[Transaction]:
        """A short part of the leader's long work. With one writer, steps leave it half the time."""
        if self.lanes > 1:
            async with self.write_as_leader(term) as transaction:
                yield transaction
            return
        async with self._step_turn:
            await asyncio.sleep(max(self._next_step_at - clock(), 0))
            async with self.write_as_leader(term) as transaction:
                began = clock()
                yield transaction
            self._next_step_at = clock() + max(clock() - began, tuning.PAUSE_SECONDS)
