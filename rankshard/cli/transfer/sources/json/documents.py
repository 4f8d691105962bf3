"""Finds the rows in one JSON value: an array, or a list somewhere inside an object."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.rows import BadRow
from rankshard.cli.transfer.sources.columns import Columns, listed
from rankshard.cli.transfer.sources.json.paths import fits, fitting_lists, follow, lists_in
from rankshard.cli.transfer.sources.json.records import NumberedRecord
from rankshard.errors import InvalidArgument

_DECODER = msgspec.json.Decoder(float_hook=Decimal)
_ONE_ON_EACH_LINE = "put one object on each line, as `jq -c '.[]'` does"


def decode_document(lines: Iterable[str], columns: Columns, path: str) -> Iterator[NumberedRecord]:
    """Items are numbered from 1. `path` names their list, if it is not the only one that fits."""
    document = _decode(lines)
    rows = _named_list(document, path, columns) if path else _only_list(document, columns)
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


def is_one_row(document: Any, columns: Columns) -> bool:
    """Whether it has the columns, and no list inside it has."""
    return fits([document], columns) and not fitting_lists(document, columns)


def _named_list(document: Any, path: str, columns: Columns) -> list[Any]:
    value = document if path == "." else follow(document, path)
    if not isinstance(value, list):
        lists = [name for name, _ in lists_in(document, columns)]
        raise InvalidArgument(f"--json-list: found no list {path!r} among {listed(lists)}")
    return value


def _only_list(document: Any, columns: Columns) -> list[Any]:
    if is_one_row(document, columns):
        return [document]
    lists = fitting_lists(document, columns) or dict(lists_in(document, columns))
    if fits([document], columns):
        raise InvalidArgument(
            "the object is a row, and holds rows too; for those, give --json-list with one of "
            f"{listed(list(lists))}; for the object, give --format jsonl, with it on one line"
        )
    if len(lists) > 1:
        raise InvalidArgument(
            f"there are several lists of objects; give --json-list with one of "
            f"{listed(list(lists))}"
        )
    if not lists:
        raise InvalidArgument(
            'the JSON has no list of objects, such as [{"player_id": "a", "score": 1}]'
        )
    return lists.popitem()[1]
