"""Ledger databases in memory: the production SQL on SQLite, behind the simulated wires."""

import asyncio
import secrets
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, closing
from functools import cached_property
from typing import Any, TypeVar

from msgspec import json

from chaos.simulator.world.loop import Process, VirtualLoop
from chaos.simulator.world.network import QUICK_SECONDS, Wires, check_alive
from rankshard.errors import LedgerUnavailable
from rankshard.ledger.drivers.database import Database, Transaction
from rankshard.ledger.drivers.sqlite_connection import Connection

Result = TypeVar("Result")
# The rows that one commit wrote, each with its table's name.
Written = list[tuple[str, dict[str, Any]]]

# In microseconds: three seconds before 2029, whose first day begins a week too.
ORIGIN = 1_861_919_997_000_000
STATEMENT_SECONDS = 10.0
_WITNESSED = {
    "seasons": ("INSERT ON seasons", "UPDATE ON seasons"),
    "series": ("INSERT ON series",),
    "heads": ("UPDATE ON heads WHEN old.sequence <> new.sequence OR old.position <> new.position",),
    "blocks": ("INSERT ON blocks",),
    "spills": ("INSERT ON spills",),
    "players": ("INSERT ON players", "UPDATE ON players"),
}


def ledger_time(loop: VirtualLoop) -> int:
    return ORIGIN + int(loop.elapsed() * 1e6)


class _Image:
    """A database as it was before a write, opened only if somebody reads it."""

    def __init__(self, server: "DatabaseServer") -> None:
        self._connect = server.connect
        self._data = server.db.serialize()

    @cached_property
    def db(self) -> sqlite3.Connection:
        db = self._connect()
        db.deserialize(self._data)
        return db


class _Session(Connection):
    """Production's statements, run on the loop in place of a thread."""

    def __init__(self, source: "DatabaseServer | _Image") -> None:
        self.source = source

    async def run(self, work: Callable[[], Result], *, is_brief: bool = False) -> Result:
        return work()

    def connected(self) -> sqlite3.Connection:
        return self.source.db


class DatabaseServer:
    """One writer at a time. Readers do not wait for it, and each sees one committed moment."""

    def __init__(self, name: str, loop: VirtualLoop, on_commit: Callable[[Written], None]) -> None:
        self.name = name
        self._loop = loop
        self._on_commit = on_commit
        # SQLite hides its functions from the collector, so an open connection keeps the whole run.
        self.connections = ExitStack()
        self.db = self.connect()
        self.db.executescript("PRAGMA page_size = 1024; PRAGMA user_version = 0")
        self.readers: list[_Session] = []
        self.before_write: _Image | None = None
        self.written: Written = []
        self._lock = asyncio.Lock()

    def connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", isolation_level=None)
        db.create_function("now_us", 0, lambda: ledger_time(self._loop))
        # SQLite's own has no seed. With this one, a tiny board has sampled players too.
        db.create_function("random", 0, lambda: secrets.randbits(3))
        return self.connections.enter_context(closing(db))

    def witness_commits(self) -> None:
        """By triggers, so that the checker hears what was stored, whichever code stored it."""
        self.db.create_function(
            "witness", 2, lambda table, row: self.written.append((table, json.decode(row)))
        )
        for table, changes in _WITNESSED.items():
            columns = self.db.execute("SELECT name, type FROM pragma_table_info(?)", [table])
            pairs = ", ".join(
                f"'{name}', {'hex' * (kind == 'BLOB')}(new.{name})" for name, kind in columns
            )
            for number, change in enumerate(changes):
                self.db.execute(
                    f"CREATE TEMP TRIGGER {table}_{number} AFTER {change} "
                    f"BEGIN SELECT witness('{table}', json_object({pairs})); END"
                )

    async def begin(self) -> _Session:
        await self._lock.acquire()
        self.before_write = _Image(self)
        for reader in self.readers:
            if reader.source is self:
                reader.source = self.before_write
        self.db.execute("BEGIN")
        return _Session(self)

    def end(self, *, commit: bool) -> None:
        self.db.execute("COMMIT" if commit else "ROLLBACK")
        written, self.written, self.before_write = self.written, [], None
        self._lock.release()
        if commit and written:
            self._on_commit(written)


class SimulatedDatabase(Database):
    """One process's connections to a server."""

    dialect = "sqlite"

    def __init__(self, server: DatabaseServer, lanes: int, wires: Wires, process: Process) -> None:
        super().__init__()
        self.lanes = lanes
        self._server = server
        self._wires = wires
        self._process = process

    @asynccontextmanager
    async def write_in_any_format(self) -> AsyncIterator[Transaction]:
        server, wires, own = self._server, self._wires, self._process.name
        await self._cross(own, server.name, "begin")
        session = await server.begin()
        try:
            yield session
            check_alive(self._process)
        except BaseException:
            server.end(commit=False)
            raise
        label = f"commit {server.written[0][0]}" if server.written else "commit"
        seconds = wires.transit(own, server.name, label)
        # From here the outcome does not depend on the caller, who may die or give up.
        wires.loop.later(seconds or 0.0, lambda: server.end(commit=seconds is not None))
        patience = STATEMENT_SECONDS
        if seconds is None or seconds > QUICK_SECONDS:
            patience = 10 * wires.patience(STATEMENT_SECONDS / 10)
        await asyncio.sleep(min(patience, patience if seconds is None else seconds))
        if seconds is None or seconds > patience:
            raise LedgerUnavailable(f"{server.name} did not answer")
        await self._cross(server.name, own, f"{label} reply")

    @asynccontextmanager
    async def read(self, *, is_long: bool = False) -> AsyncIterator[Transaction]:
        server, own = self._server, self._process.name
        await self._cross(own, server.name, "scan" if is_long else "read")
        server.readers.append(session := _Session(server.before_write or server))
        try:
            yield session
        finally:
            server.readers.remove(session)
        await self._cross(server.name, own, "read reply")

    async def close(self) -> None:
        """There is no socket to close."""

    async def _cross(self, source: str, target: str, label: str) -> None:
        check_alive(self._process)
        seconds = self._wires.transit(source, target, label)
        await asyncio.sleep(self._wires.patience(STATEMENT_SECONDS) if seconds is None else seconds)
        if seconds is None:
            raise LedgerUnavailable(f"{self._server.name} did not answer")
