"""What the ledger asks of a database. Statements go by name, and an outage is LedgerUnavailable."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, NamedTuple

from rankshard.control.store import LeadershipLost
from rankshard.keys.columns import Ints, Keys
from rankshard.model.season import Season

Row = Sequence[Any]


class Players(NamedTuple):
    """One step of a scan, in parallel columns. One that the keys lack may be a single 0."""

    player_ids: Keys
    views: Ints
    scores: Ints
    times: Ints


class Transaction(ABC):
    @abstractmethod
    async def fetch(self, name: str, *values: object) -> Sequence[Row]: ...

    @abstractmethod
    async def execute(self, name: str, *values: object) -> int:
        """Returns the number of rows changed."""

    @abstractmethod
    async def fetch_for(self, name: str, batch: Sequence[Row]) -> Sequence[Row]: ...

    @abstractmethod
    async def execute_for(self, name: str, batch: Sequence[Row]) -> None: ...

    @abstractmethod
    async def run_script(self, script: str) -> None: ...

    @abstractmethod
    def ranked_players(self, season: Season) -> AsyncGenerator[Players]: ...


class Database(ABC):
    dialect: str
    # How many write transactions may usefully run at once.
    lanes: int

    @abstractmethod
    def write(self) -> AbstractAsyncContextManager[Transaction]:
        """Commits durably at the end of the block, unless that raises."""

    @abstractmethod
    def read(self, *, is_long: bool = False) -> AbstractAsyncContextManager[Transaction]:
        """Sees one moment. A long read has a connection of its own, and no time limit."""

    @abstractmethod
    async def close(self) -> None: ...

    async def fetch(self, name: str, *values: object) -> Sequence[Row]:
        async with self.read() as transaction:
            return await transaction.fetch(name, *values)

    async def execute(self, name: str, *values: object) -> int:
        async with self.write() as transaction:
            return await transaction.execute(name, *values)

    @asynccontextmanager
    async def write_as_leader(self, term: int) -> AsyncIterator[Transaction]:
        """A lease is not mutual exclusion: once a term has written here, no earlier one can."""
        async with self.write() as transaction:
            if not await transaction.execute("fence", term):
                raise LeadershipLost("the ledger has seen a later term")
            yield transaction
