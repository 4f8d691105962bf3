"""Finds the rows in one JSON value: an array, or a list somewhere inside an object."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.columns import Columns, listed
from rankshard.cli.transfer.sources.json_source import NumberedRecord, Record, with_paths
from rankshard.errors import InvalidArgument

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_ONE_ON_EACH_LINE = "put one object on each line, as `jq -c '.[]'` does"
# A list's first items stand for the rest.
_TELLING_ITEMS = 20
_DEEPEST = 12


def decode_document(lines: Iterable[str], columns: Columns, path: str) -> Iterator[NumberedRecord]:
    """Items are numbered from 1. `path` names their list, if it is not the only one that fits."""
    document = _decode(lines)
    rows = _follow(document, path, columns) if path else _only_list(document, columns)
    for number, item in enumerate(rows, 1):
        yield number, item if isinstance(item, dict) else BadRow("not a JSON object")


def _decode(lines: Iterable[str]) -> Any:
    text, characters = bytearray(), 0
    for line in lines:
        text += line.encode(errors="surrogatepass")
        if (characters := characters + len(line)) > tuning.LONGEST_DOCUMENT_CHARACTERS:
            raise InvalidArgument(
                f"a JSON document may have {tuning.LONGEST_DOCUMENT_CHARACTERS:,} characters, and "
                f"JSON Lines any number; {_ONE_ON_EACH_LINE}"
            )
    try:
        return _DECODER.decode(text)
    except InvalidOperation:
        raise InvalidArgument("a number has an exponent of too many digits") from None
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        message = f"the input is not one JSON value ({error})"
        if place := re.search(r"byte (\d+)", message):
            number = text.count(b"\n", 0, int(place[1])) + 1
            message = f"line {number}: {message}"
        if "trailing characters" in message:
            message += "; put each value on a line of its own, as `jq -c .` does"
        raise InvalidArgument(message) from None


def _follow(document: Any, path: str, columns: Columns) -> list[Any]:
    value = document
    if isinstance(value, dict) and path in value:
        value = value[path]
    elif path != ".":
        for key in path.split("."):
            value = dict(_children(value)).get(key)
    if not isinstance(value, list):
        lists = [name for name, _ in _lists(document, columns)]
        raise InvalidArgument(f"--json-list: found no list {path!r} among {listed(lists)}")
    return value


def _only_list(document: Any, columns: Columns) -> list[Any]:
    lists = dict(_lists(document, columns))
    fitting = {path: rows for path, rows in lists.items() if _fits(rows, columns)} or lists
    if len(fitting) > 1:
        raise InvalidArgument(
            f"there are several lists of objects; give --json-list with one of "
            f"{listed(list(fitting))}"
        )
    if fitting:
        return fitting.popitem()[1]
    if isinstance(document, dict) and _fits([document], columns):
        return [document]
    raise InvalidArgument(
        'the JSON has no list of objects, such as [{"player_id": "a", "score": 1}]'
    )


def _lists(
    value: Any, columns: Columns, path: tuple[str, ...] = ()
) -> Iterator[tuple[str, list[Any]]]:
    """Each list of objects, with its path. What is inside rows is not searched."""
    if isinstance(value, list) and _objects(value):
        yield ".".join(path) or ".", value
        if _fits(value, columns):
            return
    if len(path) < _DEEPEST:
        for key, child in _children(value):
            if isinstance(child, dict | list):
                yield from _lists(child, columns, (*path, key))


def _children(value: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(value, list):
        return ((str(at), item) for at, item in enumerate(value))
    return value.items() if isinstance(value, dict) else ()


def _objects(items: list[Any]) -> list[Record]:
    return [item for item in items[:_TELLING_ITEMS] if isinstance(item, dict)]


def _fits(items: list[Any], columns: Columns) -> bool:
    paths = list(columns.required.values())
    records = (with_paths(record, paths) for record in _objects(items))
    return any({"player_id", "score"} <= columns.locate(list(each)).keys() for each in records)
