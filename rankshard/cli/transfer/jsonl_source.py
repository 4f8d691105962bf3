"""Rows from JSON Lines."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from rankshard.cli.transfer.columns import Columns
from rankshard.cli.transfer.rows import BadRow, Numbered, RowReader
from rankshard.errors import InvalidArgument

# Decimal, because a float would round 9007199254740993.0.
_DECODER = msgspec.json.Decoder(dict[str, Any], float_hook=Decimal)


def read_jsonl(lines: Iterable[str], columns: Columns, reader: RowReader) -> Iterator[Numbered]:
    @lru_cache(maxsize=256)
    def find_keys(keys: tuple[str, ...]) -> tuple[str, str, dict[str, str]] | BadRow:
        found = {field: keys[at] for field, at in columns.locate(keys).items()}
        if "player_id" not in found or "score" not in found:
            return BadRow(columns.describe_missing(keys))
        return found.pop("player_id"), found.pop("score"), found

    seen: set[str] = set()
    for line, text in enumerate(lines, 1):
        try:
            record = _DECODER.decode(text)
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
        player_key, score_key, others = keys
        seen.update(others)
        extras = {field: record[key] for field, key in others.items()}
        yield line, reader.read(record[player_key], record[score_key], extras)
    # One record may lack an optional field. If all do, the option has a wrong name.
    for field in columns.required.keys() - seen - {"player_id", "score"}:
        raise InvalidArgument(f"no line has the key {columns.required[field]!r}")
