"""Entries and their version, laid out for people."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import Protocol

from rich.table import Table

from rankshard.cli.terminal.output import table
from rankshard.cli.terminal.scores import extras_of, score_of, tiebreaks_of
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
    season_id: str


def entry_table(
    entries: Sequence[Entry], player_id: str = "", tiebreak_names: Sequence[str] = ()
) -> Table:
    """With `player_id`'s row marked. A column that is empty in every row is left out."""
    ids = [entry.player_id for entry in entries]
    headers = ["rank", "player", "score"]
    rows: list[list[object]] = [[entry.rank, entry.player_id, score_of(entry)] for entry in entries]
    for column in zip(*(_more_cells(entry, tiebreak_names) for entry in entries), strict=True):
        if any(cell for _, cell in column):
            headers.append(column[0][0])
            for row, (_, cell) in zip(rows, column, strict=True):
                row.append(cell)
    return table(headers, rows, marked_row=ids.index(player_id) if player_id in ids else None)


def _more_cells(entry: Entry, tiebreak_names: Sequence[str]) -> list[tuple[str, object]]:
    """Each with its header."""
    return [
        *tiebreaks_of(entry, tiebreak_names),
        ("global rank", entry.global_rank),
        *extras_of(entry).items(),
    ]


def describe_version(read: Read, asked: str = "") -> str:
    """It names the season if that was `asked` for by an alias."""
    group = getattr(read, "group", "")
    parts = [counted(read.total, "player") + (f" in {group}" if group else "")]
    if asked and read.season_id not in ("", asked):
        parts.append(f"season {read.season_id}")
    parts.append(short_name(State, read.state))
    if read.revision:
        parts.append(f"revision {read.revision}")
    parts.append(f"version {read.leaderboard_version}")
    if read.stale:
        parts.append("STALE: recent scores may be missing")
    return ", ".join(parts)


def describe_standing(entry: Entry) -> str:
    percent = _ROUNDING_UP.create_decimal(repr(entry.top_percent)).normalize()
    return (
        f"{entry.player_id} is rank {entry.rank} with {score_of(entry)} "
        f"(position {entry.position}, top {percent:f}%)"
    )
