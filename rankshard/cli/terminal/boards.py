"""Entries and their version, laid out for people."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import Protocol

from rich.table import Table

from rankshard.cli.terminal.output import table
from rankshard.cli.terminal.wording import counted, short_name
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.seasons_pb2 import State

# Rank 434 of 43,354 is not in the top 1%.
_ROUNDING_UP = Context(prec=3, rounding=ROUND_CEILING)


class Read(Protocol):
    """What every read says about the version that it saw."""

    leaderboard_version: int
    state: State.ValueType
    revision: int
    total: int
    stale: bool


def entry_table(entries: Sequence[Entry], player_id: str = "") -> Table:
    """With `player_id`'s row marked."""
    ids = [entry.player_id for entry in entries]
    headers = ["rank", "player", "score"]
    rows: list[list[object]] = [[entry.rank, entry.player_id, entry.score] for entry in entries]
    if any(entry.HasField("global_rank") for entry in entries):
        headers.append("global rank")
        for row, entry in zip(rows, entries, strict=True):
            row.append(entry.global_rank)
    return table(headers, rows, marked_row=ids.index(player_id) if player_id in ids else None)


def describe_version(read: Read) -> str:
    parts = [counted(read.total, "player"), short_name(State, read.state)]
    if read.revision:
        parts.append(f"revision {read.revision}")
    parts.append(f"version {read.leaderboard_version}")
    if read.stale:
        parts.append("STALE: recent scores may be missing")
    return ", ".join(parts)


def describe_standing(entry: Entry) -> str:
    percent = _ROUNDING_UP.create_decimal(repr(entry.top_percent)).normalize()
    return (
        f"{entry.player_id} is rank {entry.rank} with {entry.score} "
        f"(position {entry.position}, top {percent:f}%)"
    )
