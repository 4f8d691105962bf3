"""Finds the gateway to talk to, and the key to show it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from rankshard.errors import InvalidArgument, Unavailable, without_secrets

CLIENT_FILE = "client.env"
# By role. A client takes the first that is set.
KEY_VARIABLES = {
    "admin": "RANKSHARD_KEY",
    "write": "RANKSHARD_WRITE_KEY",
    "read": "RANKSHARD_READ_KEY",
}


@dataclass(frozen=True)
class Target:
    address: str
    key: str = field(repr=False)
    tls: bool
    # With TLS, None stands for the system's roots.
    authority: bytes | None = field(repr=False)


def default_data_folder() -> Path:
    if folder := os.environ.get("RANKSHARD_DATA"):
        return Path(folder)
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "rankshard"


def read_variables(path: Path) -> dict[str, str]:
    """The NAME=value lines of a file that `rankshard up` wrote, or none if there is no file."""
    try:
        lines = path.read_text(encoding="utf-8").splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, UnicodeError) as error:
        raise InvalidArgument(f"cannot read {path}: {error}") from None
    return {name: value for name, _, value in (line.partition("=") for line in lines)}


def find_target(
    address: str | None, key: str | None, tls: bool | None, ca_file: str | Path | None
) -> Target:
    """Arguments come first, then variables, then the default data folder."""
    address = address or os.environ.get("RANKSHARD_ADDRESS")
    if key is None:
        key = next(filter(None, map(os.environ.get, KEY_VARIABLES.values())), None)
    if not address or key is None:
        local = read_variables(default_data_folder() / CLIENT_FILE)
        address = address or local.get("RANKSHARD_ADDRESS")
        # The local cluster's admin key goes to that cluster and nowhere else.
        if key is None and address == local.get("RANKSHARD_ADDRESS"):
            key = next(filter(None, map(local.get, KEY_VARIABLES.values())), None)
    if not address:
        raise Unavailable(
            f"no cluster is running in {default_data_folder()}; start one with `rankshard up`, "
            "or set RANKSHARD_ADDRESS and RANKSHARD_KEY"
        )
    if address.startswith(("http://", "https://")) or re.search("://.*@", address):
        raise InvalidArgument(
            f"{without_secrets(address)} is a URL; give the gateway's gRPC address, as HOST:PORT"
        )
    key = (key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InvalidArgument("the key has characters that no key has; copy it again")
    if tls is False and ca_file:
        raise InvalidArgument("ca_file needs TLS, but tls is False")
    ca_file = ca_file or os.environ.get("RANKSHARD_CA")
    if tls is None:
        tls = bool(ca_file) or _is_tls_variable_set()
    return Target(address, key, tls, _read_authority(ca_file) if tls and ca_file else None)


def _is_tls_variable_set() -> bool:
    text = os.environ.get("RANKSHARD_TLS", "")
    if text.lower() not in ("1", "true", "0", "false", ""):
        raise InvalidArgument(f"RANKSHARD_TLS is {text!r}, which is neither true nor false")
    return text.lower() in ("1", "true")


def _read_authority(ca_file: str | Path) -> bytes:
    try:
        return Path(ca_file).read_bytes()
    except OSError as error:
        raise InvalidArgument(f"cannot read the CA file {ca_file}: {error.strerror}") from None
