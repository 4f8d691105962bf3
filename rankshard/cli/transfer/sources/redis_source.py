"""Rows from a Redis or Valkey sorted set."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from itertools import chain, starmap
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from rich.progress import Progress

from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import BadRow, Numbered, Row
from rankshard.cli.transfer.tuning import SCAN_MEMBERS
from rankshard.cli.values import quoted
from rankshard.errors import InvalidArgument, Unavailable
from rankshard.limits import MAX_SCORE, MIN_SCORE

# Whether each takes TLS.
_SCHEMES = {"redis": False, "rediss": True, "valkey": False, "valkeys": True}
_PARAMETERS = ("db", "username", "password", "protocol", "client_name")
_TLS_PARAMETERS = (
    *("ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile", "ssl_password"),
    *("ssl_cert_reqs", "ssl_check_hostname"),
)
_TIME_OUTS = ("socket_timeout", "socket_connect_timeout")
_SOCKET_SECONDS = 30


def is_url(source: str) -> bool:
    return bool(re.match(r"[\w+.-]+://", source))


class Member(NamedTuple):
    name: bytes
    # None if it is not in the set.
    score: float | None
    # Its score in the set of what was sent to the season too, read at the same instant.
    sent: float | None = None


class SortedSet:
    def __init__(self, server: Any, key: str, sent_key: str) -> None:
        self._server, self.key, self.sent_key = server, key, sent_key

    def __len__(self) -> int:
        return int(self._server.zcard(self.key))

    def scan(self) -> Iterator[list[Member]]:
        """It never blocks the server. A member may come twice if the set changes."""
        cursor = None
        while cursor != 0:
            cursor, pairs = self._server.zscan(self.key, cursor or 0, count=SCAN_MEMBERS)
            if self.sent_key:
                members = self.look_up([name for name, _ in pairs])
                yield [member for member in members if member.score is not None]
            else:
                yield list(starmap(Member, pairs))

    def look_up(self, names: Sequence[bytes]) -> list[Member]:
        members: list[Member] = []
        for start in range(0, len(names), SCAN_MEMBERS):
            part = names[start : start + SCAN_MEMBERS]
            with self._server.pipeline(transaction=bool(self.sent_key)) as commands:
                for key in filter(None, (self.key, self.sent_key)):
                    commands.zmscore(key, part)
                members += map(Member, part, *commands.execute())
        return members


@contextmanager
def open_sorted_set(url: str, key: str, sent_key: str) -> Iterator[SortedSet]:
    # Imported here, so that an import from a file starts sooner.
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
            for option, name in {"--redis-key": key, "--sent-key": sent_key}.items():
                if name and (kind := server.type(name).decode()) != "zset":
                    found = "does not exist" if kind == "none" else f"is a {kind}, not a sorted set"
                    raise InvalidArgument(
                        f"the key {name!r} {found}; check {option} and the URL's database number"
                    )
            yield SortedSet(server, key, sent_key)
    except redis.RedisError as error:
        # The URL is left out, since it may hold a password.
        raise Unavailable(f"cannot read the sorted set: {error}") from None


def read_sorted_set(
    members: SortedSet, reader: RowReader, label: str, bar: Progress
) -> Iterator[Numbered]:
    """A row has the part of a member's score that was not sent to the season."""
    scan = bar.track(chain.from_iterable(members.scan()), len(members), description="Checking")
    unbounded = without_range(reader)
    # A member's score is a total, which a sum must take once whatever it later becomes.
    event_id = event_id_of(members.key, label) if reader.is_sum else ""
    for number, (name, score, sent) in enumerate(scan, 1):
        row = read_member(name, score, reader if sent is None else unbounded)
        if sent is not None and isinstance(row, Row):
            row = _without(row, read_member(name, sent, unbounded), reader)
            if isinstance(row, Row) and not row.score:
                continue
        if isinstance(row, Row):
            row.event_id = event_id
        yield number, row


def event_id_of(key: str, label: str) -> str:
    """Under `sum`, that of each member's first import. The ids of mends begin with it."""
    return "redis-" + hashlib.sha256(f"{label}\0{key}".encode()).hexdigest()[:16]


def without_range(reader: RowReader) -> RowReader:
    """A season's range is that of one event, and a member's score may be many."""
    return replace(reader, min_score=MIN_SCORE, max_score=MAX_SCORE)


def read_member(name: bytes, score: float | None, reader: RowReader) -> Row | BadRow:
    """A double stands for the shortest decimal that gives it: 0.1, not 0.1000000000000000055."""
    member = name.decode(errors="surrogateescape")
    exact = None if score is None else int(score) if score.is_integer() else Decimal(repr(score))
    row = reader.read(member, exact, {}, exact=("player_id",))
    return _naming(member, row) if isinstance(row, BadRow) else row


def _without(row: Row, sent: Row | BadRow, reader: RowReader) -> Row | BadRow:
    if isinstance(sent, BadRow):
        return sent
    row.score -= sent.score
    if row.score and not reader.min_score <= row.score <= reader.max_score:
        return _naming(row.player_id, reader.out_of_range(row.score))
    return row


def _naming(member: str, row: BadRow) -> BadRow:
    return row._replace(fault=f"{quoted(member)}: {row.fault}")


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
