"""Finds a PostgreSQL primary, commits safely on it, and tells an outage from a fault."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Self

import asyncpg

from rankshard.errors import FailedPrecondition, InvalidArgument, LedgerUnavailable, RankshardError
from rankshard.ledger import tuning
from rankshard.ledger.drivers.postgres_url import parse_url

if TYPE_CHECKING:
    _Base = asyncpg.Connection[Any]
else:
    _Base = asyncpg.Connection

# Its stubs do not know of a connection class's own methods.
Pool = Any

ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

# The starts of SQLSTATE codes. After these, every connection to the server is suspect: it has
# failed, is shutting down, has become a standby, or has other tables than were planned for.
_SERVER_GONE = ("08", "57P", "25006", "0A000")
# After these the same work may succeed: a deadlock, a time-out, a cancel, a lack of room or I/O.
_PASSING = ("40", "55P03", "25P03", "25P04", "57014", "53", "58")

# An acknowledged score must be on disk, and on the synchronous standby if there is one.
_DURABLE = """
    SET client_min_messages = warning;
    SELECT set_config(name, CASE WHEN setting LIKE 'remote%' THEN setting ELSE 'on' END, false)
    FROM pg_settings WHERE name = 'synchronous_commit';
"""

_log = logging.getLogger(__name__)


class Connection(_Base):
    """For a pool, whose own ways to close and reset one would wait on a server that is silent."""

    def unwrapped(self) -> Self:
        """The pool's wrapper cannot be asked anything once its connection has closed."""
        return self

    async def close(self, *, timeout: float | None = None) -> None:
        self.terminate()

    async def reset(self, *, timeout: float | None = None) -> None:
        """Each transaction leaves it as it was found."""


class Primary:
    """Whichever of a URL's hosts takes writes."""

    def __init__(self, url: str, number: int) -> None:
        # Never the URL, which may hold a password.
        self.name = f"ledger database {number + 1}"
        self._url = parse_url(url, self.name)
        self._last_found = 0

    async def connect(
        self, settings: str = "", statement_seconds: float | None = None
    ) -> Connection:
        """`settings` are SET statements, since a pooler refuses them as startup parameters."""
        hosts, causes = self._url.each_host, []
        for number in sorted(range(len(hosts)), key=lambda number: number != self._last_found):
            try:
                connection = await self._connect(hosts[number], settings, statement_seconds)
            except ERRORS as error:
                causes.append(f"host {number + 1}: " * (len(hosts) > 1) + _cause(error))
            else:
                self._last_found = number
                return connection
        raise LedgerUnavailable(f"{self.name} failed: {'; '.join(causes)}")

    async def pool(self, settings: str) -> Pool:
        """It connects when it is first used."""
        return await asyncpg.create_pool(
            min_size=0,
            max_size=tuning.CONNECTIONS,
            max_inactive_connection_lifetime=tuning.IDLE_SECONDS,
            connect=lambda *_, **__: self.connect(settings, tuning.STATEMENT_SECONDS),
        )

    @asynccontextmanager
    async def borrowed(self, pool: Pool) -> AsyncIterator[Connection]:
        try:
            async with pool.acquire() as pooled:
                yield pooled.unwrapped()
        except asyncpg.InterfaceError as error:
            raise self.translate(error, is_link_gone=True) from None

    async def commit(self, connection: Connection) -> None:
        """A wait for the standby that is cancelled ends in a commit, and only a warning says so."""
        warnings = []

        def note(_: object, message: Any) -> None:
            if message.severity_en == "WARNING":
                warnings.append(message.message)

        connection.add_log_listener(note)
        try:
            await connection.execute("COMMIT")
        finally:
            connection.remove_log_listener(note)
        if warnings:
            raise LedgerUnavailable(f"{self.name} did not confirm the commit: {warnings[0]}")

    def translate(self, error: BaseException, is_link_gone: bool) -> RankshardError:
        """For one of ERRORS."""
        if is_link_gone or _code(error).startswith(_PASSING):
            return LedgerUnavailable(f"{self.name} failed: {_cause(error)}")
        fault = RankshardError(f"{self.name} refused a statement: {_cause(error)}")
        _log.error("%s (SQLSTATE %s)", fault, _code(error) or "none")
        return fault

    async def _connect(
        self, url: str, settings: str, statement_seconds: float | None
    ) -> Connection:
        seconds = self._url.connect_seconds
        try:
            connection: Connection = await asyncpg.connect(
                url, timeout=seconds, command_timeout=statement_seconds, connection_class=Connection
            )
        except ssl.SSLError:
            raise
        except (ValueError, asyncpg.UndefinedObjectError) as error:
            raise InvalidArgument(f"the URL of {self.name} is wrong: {_cause(error)}") from None
        try:
            # SQL_ASCII stores whatever bytes it is given.
            if (encoding := connection.get_settings().server_encoding) not in ("UTF8", "SQL_ASCII"):
                raise FailedPrecondition(
                    f"{self.name} has the encoding {encoding}, which cannot hold every id; "
                    "use a database that was created with ENCODING 'UTF8'"
                )
            await connection.execute(_DURABLE + settings, timeout=seconds)
        except BaseException:
            connection.terminate()
            raise
        return connection


def is_server_gone(error: BaseException) -> bool:
    return isinstance(error, OSError) or _code(error).startswith(_SERVER_GONE)


def _code(error: BaseException) -> str:
    return getattr(error, "sqlstate", None) or ""


def _cause(error: BaseException) -> str:
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return "it is a standby, or read-only"
    # The first line only, since a detail may quote a row.
    cause = str(error).partition("\n")[0] or "it did not answer in time"
    return f"{cause}; give sslrootcert=FILE, or =system" if "root certificate" in cause else cause
