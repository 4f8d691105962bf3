"""Rows from JSON Lines."""

from collections.abc import Iterable, Iterator
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from rankshard.cli.transfer.rows import ERASED, BadRow, Numbered, RowReader
from rankshard.cli.transfer.sources.columns import Columns, join_unused, unused_places
from rankshard.cli.transfer.spreadsheet import is_export
from rankshard.errors import InvalidArgument

# Decimal, because a float would round 9007199254740993.0.
_DECODER = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal)


class _Keys(NamedTuple):
    player: str
    score: str
    # By field.
    others: dict[str, str]
    unused: list[tuple[str, str]]
    is_export: bool


def read_jsonl(lines: Iterable[str], columns: Columns, reader: RowReader) -> Iterator[Numbered]:
    @lru_cache(maxsize=256)
    def find_keys(keys: tuple[str, ...]) -> _Keys | BadRow:
        places = columns.locate(keys)
        found = {field: keys[at] for field, at in places.items()}
        if "player_id" not in found or "score" not in found:
            return BadRow(columns.describe_missing(keys))
        unused = [(name, keys[at]) for name, at in unused_places(keys, places.values())]
        return _Keys(found.pop("player_id"), found.pop("score"), found, unused, is_export(keys))

    seen: set[str] = set()
    for line, text in enumerate(lines, 1):
        try:
            record = _DECODER.decode(text)
        except InvalidOperation:
            yield line, BadRow("a number has an exponent of too many digits")
            continue
        except (msgspec.DecodeError, RecursionError) as error:
            if line == 1 and text.lstrip().startswith("["):
                raise InvalidArgument(
                    "this is a JSON array; put one object on each line, as `jq -c '.[]'` does"
                ) from None
            if text.strip():
                yield line, BadRow(f"not one JSON object ({error})")
            continue
        keys = find_keys(tuple(record))
        if isinstance(keys, BadRow):
            yield line, keys
            continue
        seen.update(keys.others)
        extras = {field: record[key] for field, key in keys.others.items()}
        cells = ((name, record[key]) for name, key in keys.unused)
        unused = join_unused((name, str(cell)) for name, cell in cells if cell is not None)
        # An export writes its numbers as text.
        is_ours = keys.is_export and type(record["position"]) is str
        row = reader.read(record[keys.player], record[keys.score], extras, unused, is_ours)
        yield line, ERASED if is_ours and record.get("erased") is True else row

    # One record may lack an optional field. If all do, the option has a wrong name.
    for field in columns.required.keys() - seen - {"player_id", "score"}:
        raise InvalidArgument(f"no line has the key {columns.required[field]!r}")
