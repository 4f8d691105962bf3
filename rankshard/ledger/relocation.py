"""Copies the one-machine ledger: to a backup file, or into PostgreSQL."""

import fcntl
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rankshard.errors import AlreadyExists, FailedPrecondition, LedgerUnavailable, NotFound
from rankshard.ledger import open_ledger
from rankshard.ledger.drivers.postgres_connections import ERRORS, Connection, Primary
from rankshard.settings import LEDGER_FILE, MOVED_FILE

# Told a table, and how many of its rows have been copied.
Report = Callable[[str, int], None]


def ledger_file(data: Path) -> Path:
    file = data / LEDGER_FILE
    if (data / MOVED_FILE).exists():
        raise FailedPrecondition(
            f"the ledger in {data} has moved to PostgreSQL. To use the old file, which lacks "
            f"every later write, delete {data / MOVED_FILE}"
        )
    if not file.is_file():
        raise NotFound(f"there is no ledger in {data}")
    return file


def back_up(data: Path, backup: Path) -> None:
    """One moment of a ledger that may be in use. The file appears whole, with mode 0600."""
    file = ledger_file(data)
    if backup.exists():
        raise AlreadyExists(f"{backup} exists already")
    with tempfile.TemporaryDirectory(dir=backup.parent, prefix=".") as folder:
        draft = Path(folder) / LEDGER_FILE
        draft.touch(0o600)
        with _opened(file) as source:
            source.execute("VACUUM INTO ?", [str(draft.absolute())])
        _sync(draft)
        draft.replace(backup)
    _sync(backup.parent)


async def move(data: Path, dsn: str, report: Report) -> None:
    """All or nothing. The caller has made sure that no server is using the folder."""
    file, marker = ledger_file(data), data / MOVED_FILE
    # Opening brings both to this release's format.
    for dsns in ([], [dsn]):
        await (await open_ledger(str(data), dsns)).close()
    primary = Primary(dsn, 0)
    try:
        target = await primary.connect()
        try:
            with _opened(file) as source:
                source.execute("BEGIN IMMEDIATE")
                await target.execute("BEGIN; SET LOCAL statement_timeout = 0")
                await _copy(source, target, report)
                # Before the commit, so that a crash cannot leave two ledgers in use.
                marker.touch()
                _sync(data)
                await primary.commit(target)
        finally:
            target.terminate()
    except ERRORS as error:
        raise LedgerUnavailable(f"the move failed: {error}") from error


async def _copy(source: sqlite3.Connection, target: Connection, report: Report) -> None:
    listed = source.execute(
        "SELECT name FROM sqlite_schema"
        " WHERE type = 'table' AND name <> 'meta' AND name NOT LIKE 'sqlite_%'"
    )
    tables = [name for (name,) in listed]
    # Taking the catalog's lock keeps out a second move, and a cluster that is running already.
    await target.execute(
        "UPDATE meta"
        " SET leader_term = greatest(leader_term, $1),"
        " catalog_serial = greatest(catalog_serial, $2), digest_key = $3, settled_seasons = $4",
        *source.execute(
            "SELECT leader_term, catalog_serial, digest_key, settled_seasons FROM meta"
        ).fetchone(),
    )
    for table in tables:
        if await target.fetchval(f'SELECT EXISTS (SELECT FROM "{table}")'):
            raise FailedPrecondition(f"the database holds a ledger already: {table} is not empty")
    for table in tables:
        [(expected,)] = source.execute(f'SELECT count(*) FROM "{table}"')
        rows = source.execute(f'SELECT * FROM "{table}"')
        columns = [column[0] for column in rows.description]
        status = await target.copy_records_to_table(table, records=rows, columns=columns)
        if status != f"COPY {expected}":
            raise LedgerUnavailable(f"{table} has {expected} rows, but PostgreSQL said {status}")
        await target.execute(f'ANALYZE "{table}"')
        report(table, expected)


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise LedgerUnavailable(f"cannot copy {file}: {error}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        # On macOS that leaves the data in the drive's cache.
        if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
            fcntl.fcntl(descriptor, full_sync)
    finally:
        os.close(descriptor)
