"""The control store of one machine: a SQLite file that all its processes share."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from sqlite3 import Connection
from typing import Self

from msgspec import json

from rankshard.control import store as contract
from rankshard.control import tuning
from rankshard.control.batches import batches, publication_batches
from rankshard.control.sqlite.file import Result, SqliteFile, Work
from rankshard.errors import ControlUnavailable

# A renewal that lies in the future was made before the machine restarted.
_LIVE = "(:now >= renewed_at AND :now < renewed_at + ttl_seconds)"


class SqliteControl(contract.ControlStore):
    def __init__(self, file: SqliteFile) -> None:
        self._file = file

    @classmethod
    async def open(cls, path: Path) -> Self:
        file = SqliteFile(
            path, files("rankshard.control.sqlite").joinpath("schema.sql").read_text()
        )
        try:
            await file.read(_last_write)
        except BaseException:
            await file.close()
            raise
        return cls(file)

    async def grant_lease(self, ttl_seconds: int) -> int:
        # Drawn at random, so that a lease from a lost file means nothing in the next.
        lease = secrets.randbits(63) | 1
        insert = "INSERT INTO leases VALUES (?, ?, ?)"
        await self._write(lambda db: _change(db, insert, lease, ttl_seconds, time.monotonic()))
        return lease

    async def renew_lease(self, lease: int) -> bool:
        update = "UPDATE leases SET renewed_at = ? WHERE lease = ?"
        return await self._write(lambda db: _change(db, update, time.monotonic(), lease) > 0)

    async def revoke_lease(self, lease: int) -> None:
        await self._write(lambda db: _change(db, "DELETE FROM leases WHERE lease = ?", lease))

    async def register(self, lease: int, member: contract.Member) -> None:
        insert = "INSERT OR REPLACE INTO members SELECT ?, lease, ? FROM leases WHERE lease = ?"
        record = json.encode(member)
        if not await self._write(lambda db: _change(db, insert, member.name, record, lease)):
            raise ControlUnavailable(f"cannot register {member.name}: its lease has expired")

    async def members(self) -> list[contract.Member]:
        return await self._file.read(_members)

    async def campaign(self, lease: int, leader: contract.LeaderRecord) -> contract.Claim | None:
        def take(db: Connection) -> contract.Claim | None:
            insert = "INSERT OR IGNORE INTO leader SELECT 1, lease, ? FROM leases WHERE lease = ?"
            _change(db, insert, json.encode(leader), lease)
            row = db.execute("SELECT record FROM leader WHERE lease = ?", (lease,)).fetchone()
            return (
                contract.Claim(lease, json.decode(row[0], type=contract.LeaderRecord))
                if row
                else None
            )

        return await self._write(take)

    async def record_term(self, claim: contract.Claim, term: int) -> None:
        record = json.encode(replace(claim.leader, term=term))
        await self._fenced(claim, lambda db: _change(db, "UPDATE leader SET record = ?", record))

    async def publish(
        self, claim: contract.Claim, publications: Sequence[contract.Publication]
    ) -> list[bool]:
        results = []
        for batch in publication_batches(publications):
            results += await self._fenced(claim, partial(_publish, batch))
        return results

    async def withdraw(self, claim: contract.Claim, boards: Sequence[str]) -> None:
        for batch in batches(boards):
            await self._fenced(claim, partial(_withdraw, batch))

    async def beat(self, claim: contract.Claim, heartbeat: bytes) -> None:
        def store(db: Connection) -> None:
            _next_serial(db)
            _change(db, "UPDATE store SET heartbeat = ?", heartbeat)

        await self._fenced(claim, store)

    async def changes(self, cursor: contract.Cursor) -> contract.Changes:
        return await self._file.read(partial(_changes, cursor))

    async def wait_for_change(self, cursor: contract.Cursor, timeout_seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while True:
                    with suppress(ControlUnavailable):
                        if await self._file.read(_last_write) != (cursor.serial, cursor.nonce):
                            return
                    await asyncio.sleep(tuning.SQLITE_POLL_SECONDS)

    async def manifest_at(self, board: str, version: int) -> contract.Stored | None:
        if not 0 < version < 2**64:
            return None
        select = "SELECT body FROM publications WHERE board = ? AND version = ?"
        key = (board, version.to_bytes(8))
        row = await self._file.read(lambda db: db.execute(select, key).fetchone())
        return contract.Stored(board, version, row[0]) if row else None

    async def compact(self, claim: contract.Claim, serial: int) -> None:
        while (
            await self._fenced(claim, partial(_compact_some, serial)) == tuning.COMPACT_BATCH_ROWS
        ):
            pass

    async def close(self) -> None:
        await self._file.close()

    async def _write(self, work: Work[Result]) -> Result:
        def after_expiry(db: Connection) -> Result:
            db.execute(f"DELETE FROM leases WHERE NOT {_LIVE}", {"now": time.monotonic()})
            return work(db)

        return await self._file.write(after_expiry)

    async def _fenced(self, claim: contract.Claim, work: Work[Result]) -> Result:
        def if_leading(db: Connection) -> Result:
            if not db.execute("SELECT 1 FROM leader WHERE lease = ?", (claim.lease,)).fetchone():
                raise contract.LeadershipLost(f"{claim.leader.name} no longer leads")
            return work(db)

        return await self._write(if_leading)


def _change(db: Connection, statement: str, *values: object) -> int:
    return db.execute(statement, values).rowcount


def _last_write(db: Connection) -> tuple[int, int]:
    select = "SELECT serial, nonce FROM serials ORDER BY serial DESC LIMIT 1"
    serial, nonce = db.execute(select).fetchone()
    return serial, nonce


def _next_serial(db: Connection) -> int:
    db.execute("INSERT INTO serials DEFAULT VALUES")
    return _last_write(db)[0]


def _live_records(db: Connection, table: str) -> list[bytes]:
    # Starts the snapshot before the clock is read, so that no renewal in it seems to lie ahead.
    _last_write(db)
    select = f"SELECT record FROM {table} JOIN leases USING (lease) WHERE {_LIVE}"
    return [record for (record,) in db.execute(select, {"now": time.monotonic()})]


def _members(db: Connection) -> list[contract.Member]:
    members = [json.decode(record, type=contract.Member) for record in _live_records(db, "members")]
    return sorted(members, key=lambda member: member.name)


def _publish(publications: Sequence[contract.Publication], db: Connection) -> list[bool]:
    serial = _next_serial(db)
    return [_publish_one(db, publication, serial) for publication in publications]


def _publish_one(db: Connection, publication: contract.Publication, serial: int) -> bool:
    manifest = publication.manifest
    row = db.execute(
        "SELECT version, rowid FROM publications INDEXED BY current_publications"
        " WHERE board = ? AND replaced_serial IS NULL",
        (manifest.board,),
    ).fetchone()
    current_version = int.from_bytes(row[0]) if row else 0
    if current_version != publication.previous_version:
        return current_version == manifest.version
    if row:
        _change(db, "UPDATE publications SET replaced_serial = ? WHERE rowid = ?", serial, row[1])
    else:
        _change(db, "UPDATE store SET boards_serial = ?", serial)
    db.execute(
        "INSERT OR REPLACE INTO publications VALUES (?, ?, ?, NULL, ?)",
        (manifest.board, manifest.version.to_bytes(8), serial, manifest.body),
    )
    return True


def _withdraw(boards: Sequence[str], db: Connection) -> None:
    db.executemany("DELETE FROM publications WHERE board = ?", [(board,) for board in boards])
    _change(db, "UPDATE store SET boards_serial = ?", _next_serial(db))


def _changes(cursor: contract.Cursor, db: Connection) -> contract.Changes:
    generation, boards_serial, heartbeat = db.execute(
        "SELECT generation, boards_serial, heartbeat FROM store"
    ).fetchone()
    follows_cursor = db.execute(
        "SELECT 1 FROM serials WHERE serial = ? AND nonce = ?", (cursor.serial, cursor.nonce)
    ).fetchone()
    since = cursor if follows_cursor else contract.Cursor()
    rows = db.execute(
        "SELECT board, version, body FROM publications"
        " WHERE replaced_serial IS NULL AND published_serial > ?",
        (since.serial,),
    )
    manifests = [
        contract.Stored(board, int.from_bytes(version), body) for board, version, body in rows
    ]
    boards = since.boards
    if boards_serial > since.serial:
        names = db.execute(
            "SELECT board FROM publications INDEXED BY current_publications"
            " WHERE replaced_serial IS NULL"
        )
        boards = frozenset(board for (board,) in names)
    serial, nonce = _last_write(db)
    leaders = _live_records(db, "leader")
    return contract.Changes(
        cursor=contract.Cursor(generation, serial, boards, nonce),
        manifests=manifests,
        heartbeat=heartbeat,
        leader=json.decode(leaders[0], type=contract.LeaderRecord) if leaders else None,
        members=_members(db),
    )


def _compact_some(serial: int, db: Connection) -> int:
    _change(db, "DELETE FROM serials WHERE serial < ?", min(serial, _last_write(db)[0]))
    return db.execute(
        "DELETE FROM publications WHERE rowid IN"
        " (SELECT rowid FROM publications WHERE replaced_serial <= ? LIMIT ?)",
        (serial, tuning.COMPACT_BATCH_ROWS),
    ).rowcount
