"""Rows from a Redis or Valkey sorted set."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from rich.progress import Progress

from rankshard.cli.transfer.rows import BadRow, Numbered, Row, RowReader
from rankshard.cli.values import quoted
from rankshard.errors import InvalidArgument, Unavailable

# Whether each takes TLS.
_SCHEMES = {"redis": False, "rediss": True, "valkey": False, "valkeys": True}
_PARAMETERS = ("db", "username", "password", "protocol", "client_name")
_TLS_PARAMETERS = (
    *("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile", "ssl_password"),
    *("ssl_cert_reqs", "ssl_check_hostname"),
)
_TIME_OUTS = ("socket_timeout", "socket_connect_timeout")
_SCAN_MEMBERS = 10_000
_SOCKET_SECONDS = 30


def is_url(source: str) -> bool:
    return bool(re.match(r"[\w+.-]+://", source))


def read_sorted_set(
    url: str, key: str, reader: RowReader, event_id: str, bar: Progress
) -> Iterator[Numbered]:
    """Scans, so that the server is never blocked. A member may come twice if the set changes."""
    # Imported here, so that other commands start sooner.
    import redis

    try:
        server: Any = redis.Redis.from_url(_for_library(url), socket_timeout=_SOCKET_SECONDS)
    except ValueError:
        # The library's own message may quote the password.
        raise InvalidArgument(
            "the URL is not like redis://:password@host:6379/0; "
            "percent-encode any of / ? # [ ] in the password"
        ) from None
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


def _for_library(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in _SCHEMES:
        raise InvalidArgument(
            f"a URL to import from must start with one of {'://, '.join(_SCHEMES)}://"
        )
    if "@" in parts.path + parts.fragment or "@" in parts.query.partition("=")[0]:
        raise ValueError("the host would be a part of the password")
    if not re.fullmatch(r"(/\d*)?", parts.path):
        raise ValueError("the library would read database 0")
    options = dict(parse_qsl(parts.query, keep_blank_values=True))
    is_tls = options.pop("ssl", "").lower() in ("true", "1", "yes") or _SCHEMES[parts.scheme]
    known = ("ssl", *_PARAMETERS, *_TIME_OUTS, *(_TLS_PARAMETERS if is_tls else ()))
    if options.keys() - set(known):
        raise InvalidArgument(f"the URL has a parameter that is none of {', '.join(known)}")
    scheme = "rediss" if is_tls else "redis"
    return parts._replace(scheme=scheme, query=urlencode(options)).geturl()


def _row(member: str, score: float, reader: RowReader, event_id: str) -> Row | BadRow:
    exact = int(score) if score.is_integer() else Decimal(repr(score))
    row = reader.read(member, exact, {}, is_id_exact=True)
    if isinstance(row, BadRow):
        return BadRow(f"{quoted(member)}: {row.cause}")
    row.event_id = event_id
    return row
