"""Rows from a Redis or Valkey sorted set."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from rich.progress import Progress

from rankshard.cli.transfer.rows import BadRow, Numbered, Row, RowReader
from rankshard.cli.values import quoted
from rankshard.errors import InvalidArgument, Unavailable

SCHEMES = ("redis://", "rediss://")
_SCAN_MEMBERS = 10_000
_SOCKET_SECONDS = 30


def read_sorted_set(
    url: str, key: str, reader: RowReader, event_id: str, bar: Progress
) -> Iterator[Numbered]:
    """Scans, so that the server is never blocked. A member may come twice if the set changes."""
    # Imported here, so that other commands start sooner.
    import redis

    try:
        server: Any = redis.Redis.from_url(url, socket_timeout=_SOCKET_SECONDS)
    except ValueError as error:
        raise InvalidArgument(f"the Redis URL is not like redis://host:6379/0: {error}") from None
    try:
        with server:
            kind = server.type(key).decode()
            if kind != "zset":
                found = "does not exist" if kind == "none" else f"is a {kind}, not a sorted set"
                raise InvalidArgument(
                    f"the key {key!r} {found}; check --redis-key and the URL's database number"
                )
            scan = server.zscan_iter(key, count=_SCAN_MEMBERS)
            members = bar.track(scan, server.zcard(key), description="Checking")
            for number, (member, score) in enumerate(members, 1):
                yield number, _row(member.decode(errors="surrogateescape"), score, reader, event_id)
    except redis.RedisError as error:
        # The URL is left out, since it may hold a password.
        raise Unavailable(f"cannot read the sorted set: {error}") from None


def _row(member: str, score: float, reader: RowReader, event_id: str) -> Row | BadRow:
    row = reader.read(member, int(score) if score.is_integer() else Decimal(repr(score)), {})
    if isinstance(row, BadRow):
        return BadRow(f"{quoted(member)}: {row.cause}")
    row.event_id = event_id
    return row
