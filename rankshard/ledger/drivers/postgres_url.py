"""Reads a libpq URL into one that asyncpg takes for each of its hosts. No message quotes it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote, urlencode, urlsplit

from rankshard.errors import InvalidArgument
from rankshard.ledger import tuning

# libpq's parameters that asyncpg would take for server settings. Time-outs on every statement do
# the work of the keepalives.
_NEEDLESS = {
    *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count"),
    *("tcp_user_timeout", "fallback_application_name", "client_encoding", "sslcompression"),
    "load_balance_hosts",
}
# Others, with the values that ask for nothing that is not done anyway.
_HARMLESS = {
    "channel_binding": ("prefer", "disable"),
    "gssencmode": ("prefer", "disable"),
    "sslsni": ("1",),
    "sslcertmode": ("allow",),
    "target_session_attrs": ("read-write", "primary", "any"),
}
_OURS = {"application_name": "rankshard", "target_session_attrs": "read-write"}
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


@dataclass(frozen=True)
class PostgresUrl:
    each_host: tuple[str, ...] = field(repr=False)
    # For each host.
    connect_seconds: float


def parse_url(url: str, name: str) -> PostgresUrl:
    """Messages call the database `name`."""
    malformed = InvalidArgument(
        f"the URL of {name} is not like postgresql://user:password@host:5432/database; "
        "percent-encode any of / ? # @ [ ] in the password"
    )
    try:
        parts = urlsplit(url)
        pairs = [each.split("=", 1) for each in parts.query.split("&") if each]
        options = {unquote(key): unquote(value) for key, value in pairs}
    except ValueError:
        raise malformed from None
    user, at, listed = parts.netloc.rpartition("@")
    # Or else the rest of a password would pass for a host or a database, which errors do name.
    is_cut = "@" in "".join([user, parts.path, parts.fragment, *options])
    if parts.scheme not in ("postgresql", "postgres") or is_cut:
        raise malformed
    hosts = listed.split(",") if listed else _hosts_among(options, name)
    ports = [host.rpartition("]")[2].partition(":")[2] or "0" for host in hosts]
    if not all(port.isascii() and port.isdecimal() and int(port) < 2**16 for port in ports):
        raise malformed
    seconds = options.pop("connect_timeout", "0")
    if not (seconds.isascii() and seconds.isdecimal()):
        raise InvalidArgument(f"connect_timeout in the URL of {name} is not a number of seconds")
    query = urlencode(_OURS | _for_asyncpg(options, name))
    return PostgresUrl(
        tuple(f"postgresql://{user}{at}{host}{parts.path}?{query}" for host in hosts),
        float(seconds) or tuning.CONNECT_SECONDS,
    )


def _hosts_among(options: dict[str, str], name: str) -> list[str]:
    """As in postgresql:///database?host=a,b&port=5432. One host is left to asyncpg."""
    if "," not in options.get("host", ""):
        return [""]
    hosts, ports = options.pop("host").split(","), options.pop("port", "").split(",")
    if len(ports) not in (1, len(hosts)):
        raise InvalidArgument(f"the URL of {name} needs one port, or one for each host")
    return [
        (f"[{host}]" if ":" in host else quote(host, safe="")) + (port and f":{port}")
        for host, port in zip(hosts, ports * len(hosts), strict=False)
    ]


def _for_asyncpg(options: dict[str, str], name: str) -> dict[str, str]:
    for key, values in _HARMLESS.items():
        if options.get(key, values[0]) not in values:
            raise InvalidArgument(
                f"{key} in the URL of {name} can only be {' or '.join(values)}, or be left out"
            )
    kept = {key: value for key, value in options.items() if key not in {*_NEEDLESS, *_HARMLESS}}
    if kept.get("sslrootcert") == "system":
        kept["sslrootcert"] = ssl.get_default_verify_paths().cafile
        if kept.setdefault("sslmode", "verify-full") != "verify-full":
            raise InvalidArgument(f"sslrootcert=system in the URL of {name} needs verify-full")
    for key in kept.keys() & _FILES:
        if not Path(kept[key] or "").is_file():
            raise InvalidArgument(f"{key} in the URL of {name} names a file that does not exist")
    return kept
