"""Checked rows in a NumPy array, which is sorted and sent with no Python object for a row."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rankshard.cli.transfer.rows import FullRow, GroupedRow, Row
from rankshard.kernels.texts import split_lines
from rankshard.keys.columns import Keys, from_texts

# Its columns are a Row's fields, the row's `line`, and its `place` among the good rows, from 1.
# Each is as wide as its own values need, and is widened where arrays are joined.
Records = NDArray[np.void]


def to_records(rows: Sequence[Row], lines: Sequence[int], first_place: int) -> Records:
    is_grouped = isinstance(rows[0], GroupedRow)
    return _from_columns(
        {
            "player_id": _texts([row.player_id for row in rows]),
            "place": np.arange(first_place, first_place + len(rows)),
            "line": np.array(lines, np.int64),
            "score": np.array([row.score for row in rows], np.int64),
            "event_id": _texts([row.event_id for row in rows]),
            "match_id": _texts([row.match_id for row in rows]),
            "region": _texts([row.region for row in rows]),
            **_optional("completed_microseconds", [row.completed_microseconds for row in rows]),
            **_optional("score_version", [row.score_version for row in rows]),
            **(
                _full_columns(cast(Sequence[FullRow], rows)) if isinstance(rows[0], FullRow) else {}
            ),
            **(_group_columns(cast(Sequence[GroupedRow], rows)) if is_grouped else {}),
        }
    )


def _full_columns(rows: Sequence[FullRow]) -> dict[str, NDArray[Any]]:
    tiebreaks = np.array([row.tiebreaks for row in rows], np.int64)
    return {
        **{f"tiebreak_{at}": column for at, column in enumerate(tiebreaks.T)},
        "metadata": from_texts([row.metadata for row in rows]),
        "is_time_assumed": np.array([row.is_time_assumed for row in rows]),
    }


def _group_columns(rows: Sequence[GroupedRow]) -> dict[str, NDArray[Any]]:
    groups = zip(*(row.groups for row in rows), strict=True)
    return {
        **{f"group_{at}": _texts(list(column)) for at, column in enumerate(groups)},
        **_optional("profile_version", [row.profile_version for row in rows]),
    }


def groups_of(records: Records, groupings: Sequence[str]) -> dict[str, Keys]:
    return {name: records[f"group_{at}"] for at, name in enumerate(groupings)}


def tiebreak_columns(records: Records) -> list[str]:
    return [name for name in records.dtype.names or () if name.startswith("tiebreak_")]


def size_when_joined(parts: Sequence[Records]) -> int:
    """In bytes, roughly."""
    return sum(map(len, parts)) * max((part.itemsize for part in parts), default=0)


def joined(parts: Sequence[Records]) -> Records:
    kind = np.result_type(*{part.dtype for part in parts})
    # As plain bytes, or NumPy would copy a column at a time.
    plain = [part.astype(kind, copy=False).view(f"V{kind.itemsize}") for part in parts]
    return np.concatenate(plain).view(kind)


def narrowed(records: Records) -> Records:
    """Without the padding that a long text, which is now elsewhere, called for."""
    kinds = [(name, _narrowest(records[name])) for name in records.dtype.names or ()]
    return records.astype(kinds, copy=False)


def _narrowest(column: NDArray[Any]) -> np.dtype[Any]:
    if column.dtype.kind != "S" or column.itemsize == 1:
        return column.dtype
    return np.dtype(f"S{max(1, np.strings.str_len(column).max())}")


def _from_columns(columns: Mapping[str, NDArray[Any]]) -> Records:
    records = np.empty(len(columns["place"]), [(name, columns[name].dtype) for name in columns])
    for name, column in columns.items():
        records[name] = column
    return records


def _texts(texts: list[str]) -> Keys:
    if not any(texts):
        return np.zeros(len(texts), "S1")
    # No id, region or group has a newline.
    return split_lines("\n".join(texts).encode())


def _optional(name: str, numbers: list[int | None]) -> dict[str, NDArray[Any]]:
    """The numbers, and a column that says which rows have one."""
    if numbers.count(None) == len(numbers):
        return {name: np.zeros(len(numbers), np.int8), f"has_{name}": np.zeros(len(numbers), bool)}
    return {
        name: np.array([number or 0 for number in numbers], np.int64),
        f"has_{name}": np.array([number is not None for number in numbers]),
    }
