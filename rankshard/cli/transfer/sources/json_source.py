"""Rows from JSON objects, and the objects of JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import ERASED, BadRow, Numbered
from rankshard.cli.transfer.sources.batches import peek
from rankshard.cli.transfer.sources.columns import Columns, find_column, join_unused, unused_places
from rankshard.cli.transfer.sources.selection import Selection
from rankshard.cli.transfer.spreadsheet import is_export
from rankshard.errors import InvalidArgument

Record = dict[str, Any]
NumberedRecord = tuple[int, Record | BadRow]

# Decimal, because a float would round 9007199254740993.0.
_DECODER = msgspec.json.Decoder(Record, float_hook=Decimal)
_IDS = ("player_id", "event_id")


class _Keys(NamedTuple):
    player: str
    score: str
    # By field.
    others: dict[str, str]
    unused: list[tuple[str, str]]
    is_export: bool


def decode_lines(lines: Iterable[str]) -> Iterator[NumberedRecord]:
    for line, text in enumerate(lines, 1):
        try:
            yield line, _DECODER.decode(text)
        except InvalidOperation:
            yield line, BadRow("a number has an exponent of too many digits")
        except (msgspec.DecodeError, RecursionError) as error:
            if text.strip():
                yield line, BadRow(f"not one JSON object ({error})")


def read_records(
    records: Iterator[NumberedRecord], columns: Columns, reader: RowReader, selection: Selection
) -> Iterator[Numbered]:
    @lru_cache(maxsize=256)
    def find_keys(keys: tuple[str, ...]) -> _Keys | BadRow:
        places = columns.locate(keys)
        found = {field: keys[at] for field, at in places.items()}
        if not found.keys() >= {"player_id", *reader.number_fields}:
            fault, _, options = columns.describe_missing(keys).rpartition("; ")
            return BadRow(fault, options)
        unused = [(name, keys[at]) for name, at in unused_places(keys, places.values())]
        return _Keys(found.pop("player_id"), found.pop("score"), found, unused, is_export(keys))

    if paths := [name for name in (*columns.required.values(), *selection.columns) if "." in name]:
        records = (
            (line, each if isinstance(each, BadRow) else with_paths(each, paths))
            for line, each in records
        )
    if selection.columns:
        records = _chosen(records, selection)
    top, records = peek(records, tuning.SAMPLE_LINES)
    sample: dict[str, list[str]] = {field: [] for field in reader.number_fields}
    for _, record in top:
        if isinstance(record, dict) and isinstance(keys := find_keys(tuple(record)), _Keys):
            for field, texts in sample.items():
                if type(cell := record[keys.others.get(field, keys.score)]) is str:
                    texts.append(cell)
    reader = replace(reader, sample=sample)

    seen: set[str] = set()
    has_rows = False
    for line, record in records:
        if isinstance(record, BadRow):
            yield line, record
            continue
        keys = find_keys(tuple(record))
        if isinstance(keys, BadRow):
            yield line, keys
            continue
        has_rows = True
        seen.update(keys.others)
        extras = {field: record[key] for field, key in keys.others.items()}
        unused = ""
        if keys.unused:
            cells = ((name, record[key]) for name, key in keys.unused)
            unused = join_unused((name, str(cell)) for name, cell in cells if cell is not None)
        # An export writes its numbers as text.
        is_ours = keys.is_export and type(record["position"]) is str
        exact = _IDS if is_ours else ()
        row = reader.read(record[keys.player], record[keys.score], extras, unused, exact)
        yield line, ERASED if is_ours and record.get("erased") is True else row

    # One record may lack an optional field. If all do, the option has a wrong name.
    if has_rows:
        for field in columns.required.keys() - seen - {"player_id", "score"}:
            raise InvalidArgument(f"no line has the key {columns.required[field]!r}")


def with_paths(record: Record, paths: Sequence[str]) -> Record:
    """Adds a key for each path, such as `driver.id`, that leads to a value in an inner object."""
    found = {}
    for path in paths:
        value: Any = record
        for key in path.split("."):
            value = _value(value, key) if isinstance(value, dict) else None
        if value is not None:
            found[path] = value
    return record | {path: value for path, value in found.items() if path not in record}


def _value(record: Record, wanted: str) -> Any:
    key = _key(wanted, tuple(record))
    return None if key is None else record[key]


@lru_cache(maxsize=256)
def _key(wanted: str, keys: tuple[str, ...]) -> str | None:
    at = find_column(wanted, keys)
    return None if at is None else keys[at]


def _chosen(records: Iterator[NumberedRecord], selection: Selection) -> Iterator[NumberedRecord]:
    columns = selection.columns
    for line, record in records:
        if isinstance(record, BadRow) or selection.takes(
            [_as_written(_value(record, column)) for column in columns]
        ):
            yield line, record


def _as_written(cell: object) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
