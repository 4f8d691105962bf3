"""What the harness tells a server, a line of JSON at a time on its standard input."""

from typing import Literal

from msgspec import Struct

Kind = Literal["shard", "coordinator", "gateway"]
Point = Literal[
    "before-publish",
    "after-publish",
    "split-copied",
    "season-sealed",
    "epoch-prepared",
    "before-commit",
    "after-commit",
]
Bug = Literal["no-fencing", "early-publish", "mixed-versions", "skipped-outbox", "early-close"]


class Orders(Struct, frozen=True):
    """Each replaces the last."""

    # The server sends itself `signal` when it next reaches this.
    point: Point | None = None
    signal: int = 0
    skew_seconds: float = 0.0
    bug: Bug | None = None
    # The proxy to dial in place of each server's address.
    routes: dict[str, str] = {}
