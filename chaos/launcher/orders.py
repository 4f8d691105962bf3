"""What the harness tells a server, a line of JSON at a time on its standard input."""

from typing import Literal

from msgspec import Struct

Kind = Literal["shard", "coordinator", "gateway"]


class Orders(Struct, frozen=True):
    """Each replaces the last."""

    # The server sends itself `signal` when it next reaches the failpoint of this name.
    point: str | None = None
    signal: int = 0
    skew_seconds: float = 0.0
    bug: str = ""
    # The proxy to dial in place of each server's address.
    routes: dict[str, str] = {}
