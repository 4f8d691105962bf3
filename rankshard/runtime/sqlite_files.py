"""How both stores open a SQLite file that several processes share, and keep its log short.

Before 3.51.3, SQLite can lose commits if one connection writes while another checkpoints (the
"WAL-reset bug"). So its own checkpoints are off, and ours run under the write lock.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from rankshard.errors import FailedPrecondition

# For STRICT tables.
OLDEST_VERSION = 3, 37

# Each page that a commit changes is written twice, whole, and a score changes a few bytes of one.
_PAGE_BYTES = 2048
# On macOS a plain fsync leaves the data in the drive's cache.
_DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"


def connect(path: Path, log_bytes: int, pragmas: str) -> sqlite3.Connection:
    """It never waits for a lock. Begin each write with `begin_write` and the same `log_bytes`."""
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise FailedPrecondition(
            f"this Python has SQLite {sqlite3.sqlite_version}, and rankshard needs "
            f"{'.'.join(map(str, OLDEST_VERSION))} or later: use a Python that brings its own, "
            "or give --ledger and --etcd"
        )
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only if it is new: closing a descriptor would drop the process's locks on the file.
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    db = sqlite3.connect(
        path, 0, isolation_level=None, check_same_thread=False, cached_statements=256
    )
    try:
        db.executescript(
            f"PRAGMA page_size = {_PAGE_BYTES}; PRAGMA journal_mode = WAL;"
            "PRAGMA wal_autocheckpoint = 0;"
            f"PRAGMA journal_size_limit = {log_bytes}; {_DURABLE} {pragmas}"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def begin_write(db: sqlite3.Connection, path: Path, log_bytes: int) -> sqlite3.Cursor:
    cursor = db.execute("BEGIN IMMEDIATE")
    if not has_log_over(path, log_bytes):
        return cursor
    try:
        # A connection cannot checkpoint inside its own transaction.
        _checkpoint(path, "PASSIVE")
    finally:
        db.rollback()
    # Only a transaction that began after the checkpoint starts the log over.
    return db.execute("BEGIN IMMEDIATE")


def has_log_over(path: Path, log_bytes: int) -> bool:
    """The file is cut back to that size when the log starts over, so a larger one has grown."""
    try:
        return _log_of(path).stat().st_size > log_bytes
    except OSError:
        # There is none yet, or else using the database will name the fault.
        return False


def fold_log(path: Path) -> None:
    """Leaves a database that nobody has open as one file."""
    if _log_of(path).exists():
        _checkpoint(path, "TRUNCATE")


def _checkpoint(path: Path, mode: str) -> None:
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"{_DURABLE} PRAGMA wal_checkpoint({mode});")


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
