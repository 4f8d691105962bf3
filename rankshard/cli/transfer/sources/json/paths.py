"""Paths into JSON, such as `run.players.0.id`."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from rankshard.cli.transfer.sources.columns import Columns, find_column

Record = dict[str, Any]

# A list's first items stand for the rest.
_TELLING_ITEMS = 20
# Two show that a list has more than its first.
_ITEMS_SHOWN = 2
_DEEPEST = 12


def follow(value: Any, path: str) -> Any:
    """None if it leads nowhere. A key may itself hold dots."""
    if isinstance(value, dict) and path in value:
        return value[path]
    at = path.find(".")
    while at >= 0:
        if (inner := child(value, path[:at])) is not None:
            return follow(inner, path[at + 1 :])
        at = path.find(".", at + 1)
    return child(value, path)


def child(value: Any, name: str) -> Any:
    if isinstance(value, dict):
        key = name if name in value else _key(name, tuple(value))
        return None if key is None else value[key]
    is_index = isinstance(value, list) and name.isdecimal() and len(name) < 20
    return value[int(name)] if is_index and int(name) < len(value) else None


def with_paths(record: Record, paths: Sequence[str]) -> Record:
    """Adds a key for each path that leads to a value."""
    found = ((path, follow(record, path)) for path in paths if path not in record)
    return record | {path: value for path, value in found if value is not None}


def leaf_paths(value: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if value and isinstance(value, dict | list) and len(path) < _DEEPEST:
        for key, inner in _children(value[:_ITEMS_SHOWN] if isinstance(value, list) else value):
            yield from leaf_paths(inner, (*path, key))
    elif path:
        yield ".".join(path)


def lists_in(
    value: Any, columns: Columns, path: tuple[str, ...] = (), *, is_in_row: bool = False
) -> Iterator[tuple[str, list[Any]]]:
    """Each list of objects, with its path. One inside a likely row must have the columns."""
    if isinstance(value, list) and (objects := _objects(value)):
        has_columns = fits(value, columns)
        if has_columns or not is_in_row:
            yield ".".join(path) or ".", value
        if has_columns:
            return
        is_in_row |= len(objects) > 1
    if len(path) < _DEEPEST:
        for key, inner in _children(value):
            if isinstance(inner, dict | list):
                yield from lists_in(inner, columns, (*path, key), is_in_row=is_in_row)


def fitting_lists(value: Any, columns: Columns) -> dict[str, list[Any]]:
    return {path: rows for path, rows in lists_in(value, columns) if fits(rows, columns)}


def fits(items: list[Any], columns: Columns) -> bool:
    paths = [name for name in columns.required.values() if "." in name]
    records = (with_paths(record, paths) for record in _objects(items))
    return any({"player_id", "score"} <= columns.locate(list(each)).keys() for each in records)


def _children(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, list):
        return ((str(at), item) for at, item in enumerate(value))
    return value.items() if isinstance(value, dict) else ()


def _objects(items: list[Any]) -> list[Record]:
    return [item for item in items[:_TELLING_ITEMS] if isinstance(item, dict)]


@lru_cache(maxsize=256)
def _key(wanted: str, keys: tuple[str, ...]) -> str | None:
    at = find_column(wanted, keys)
    return None if at is None else keys[at]
