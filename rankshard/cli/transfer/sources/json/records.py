"""Rows from JSON objects, and the objects of JSON Lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import NamedTuple

import msgspec

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import ERASED, GROUP, BadRow, Numbered
from rankshard.cli.transfer.sources.batches import peek
from rankshard.cli.transfer.sources.columns import Columns, join_unused, unused_places
from rankshard.cli.transfer.sources.json.faults import Faults
from rankshard.cli.transfer.sources.json.paths import Record, child, with_paths
from rankshard.cli.transfer.sources.selection import Selection
from rankshard.cli.transfer.spreadsheet import is_export
from rankshard.errors import InvalidArgument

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
    needed = ["player_id", *reader.number_fields]

    @lru_cache(maxsize=256)
    def find_keys(keys: tuple[str, ...]) -> _Keys | list[str]:
        """Or else the fields that are lacking."""
        places = columns.locate(keys)
        found = {field: keys[at] for field, at in places.items()}
        if lacking := [field for field in needed if field not in found]:
            return lacking
        unused = [(name, keys[at]) for name, at in unused_places(keys, places.values())]
        return _Keys(found.pop("player_id"), found.pop("score"), found, unused, is_export(keys))

    exact_in_export = (*_IDS, *(GROUP + name for name in reader.groupings))
    if paths := [name for name in (*columns.required.values(), *selection.columns) if "." in name]:
        records = (
            (line, each if isinstance(each, BadRow) else with_paths(each, paths))
            for line, each in records
        )
    if reader.groupings:
        records = ((line, _with_groups(each)) for line, each in records)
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
    shapes = {tuple(record) for _, record in top if isinstance(record, dict)}
    faults = Faults(columns, {field for shape in shapes for field in columns.locate(shape)})

    seen: set[str] = set()
    has_rows = False
    for line, record in records:
        if isinstance(record, BadRow):
            yield line, record
            continue
        keys = find_keys(tuple(record))
        if isinstance(keys, list):
            yield line, faults.of_lacking(record, tuple(keys))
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
        exact = exact_in_export if is_ours else ()
        row = reader.read(record[keys.player], record[keys.score], extras, unused, exact)
        if isinstance(row, BadRow):
            used = {"player_id": keys.player, "score": keys.score, **keys.others}
            row = faults.of_nested(record, used) or row
        yield line, ERASED if is_ours and record.get("erased") is True else row

    # One record may lack an optional field. If all do, the option has a wrong name.
    if has_rows:
        for field in columns.required.keys() - seen - {"player_id", "score"}:
            raise InvalidArgument(f"no line has the key {columns.required[field]!r}")


def _with_groups(record: Record | BadRow) -> Record | BadRow:
    """The API's events have their groups in an object, whose keys count as the record's own."""
    if isinstance(record, BadRow) or not isinstance(groups := record.get("groups"), dict):
        return record
    return groups | {key: value for key, value in record.items() if key != "groups"}


def _chosen(records: Iterator[NumberedRecord], selection: Selection) -> Iterator[NumberedRecord]:
    columns = selection.columns
    for line, record in records:
        if isinstance(record, BadRow) or selection.takes(
            [_as_written(child(record, column)) for column in columns]
        ):
            yield line, record


def _as_written(cell: object) -> str:
    return "" if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell)
