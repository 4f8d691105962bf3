"""Player ids into columns, and rows into the API's fields. No I/O."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rankshard.kernels.encoding import Table, packed_integers, repeated_texts
from rankshard.kernels.texts import printable_column
from rankshard.keys.columns import NO_KEYS, Keys, from_texts
from rankshard.keys.formats import KeyFormat
from rankshard.limits import MAX_ID_BYTES, check_player_id
from rankshard.model.ranking import Rows, Windows, top_percents
from rankshard.v1.leaderboard_pb2 import Entry

_ENTRY_NUMBERS = {field.name: field.number for field in Entry.DESCRIPTOR.fields}


class KeyReader(Protocol):
    """What it takes to read a board's keys."""

    format: KeyFormat
    aliases: Keys


def id_column(player_ids: Sequence[str]) -> Keys:
    """Refuses an id that no player can have: with a NUL at its end it would pass for another."""
    if not player_ids:
        return NO_KEYS
    # Only an id longer than ".." is sure to be fit if it is printable.
    if (column := printable_column(player_ids, len("..") + 1, MAX_ID_BYTES)) is not None:
        return column
    for player_id in player_ids:
        check_player_id(player_id)
    return from_texts(player_ids)


def erased_column(board: KeyReader, player_ids: Keys) -> dict[str, NDArray[Any]]:
    """By its field's name. There is none for a board on which nobody has been erased."""
    if not len(aliases := board.aliases):
        return {}
    return {"erased": aliases.take(aliases.searchsorted(player_ids), mode="clip") == player_ids}


def entry_table(board: KeyReader, rows: Rows, **more: NDArray[Any]) -> Table:
    """`more` has columns for other fields of an entry."""
    player_ids = board.format.player_ids(rows.keys)
    columns = {
        "player_id": player_ids,
        "score": board.format.scores(rows.keys),
        "rank": rows.ranks,
        "position": rows.positions,
        **more,
        **erased_column(board, player_ids),
    }
    return Table([(_ENTRY_NUMBERS[name], name, column) for name, column in columns.items()])


def window_table(board: KeyReader, windows: Windows, total: int) -> Table:
    """With `top_percent` on the entry of each player who was asked about."""
    percents, own = np.full(len(windows.rows.keys), np.nan), windows.own_rows()
    percents[own] = top_percents(windows.rows.ranks[own], total)
    return entry_table(board, windows.rows, top_percent=percents)


def add_entries(response: Any, board: KeyReader, rows: Rows, **more: NDArray[Any]) -> None:
    table = entry_table(board, rows, **more)
    response.MergeFromString(table.messages(response.ENTRIES_FIELD_NUMBER, 0, len(rows.keys)))


def encode_columns(kind: Any, **columns: NDArray[Any]) -> list[bytes]:
    """Repeated fields of a message, by their names."""
    encoded = []
    for name, column in columns.items():
        field = kind.DESCRIPTOR.fields_by_name[name]
        if field.type == field.TYPE_STRING:
            encoded.append(repeated_texts(field.number, column))
        else:
            whole = column.astype(np.int64, copy=False)
            encoded.append(packed_integers(field.number, whole, field.type == field.TYPE_SINT64))
    return encoded
