"""Rows from lines of text, in either format."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from rankshard.cli.transfer.export_formats import Format
from rankshard.cli.transfer.rows import GoodRows, Numbered, RowReader
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.sources.csv_source import read_csv
from rankshard.cli.transfer.sources.jsonl_source import read_jsonl

_TELLING_LINES = 20
_JSON_OPENINGS = ('{"', '[{"', "{'")


def read_text(
    lines: Iterable[str], form: Format | None, columns: Columns, reader: RowReader
) -> Iterator[Numbered | GoodRows]:
    """Without a `form`, the text is JSON Lines if a line near its top opens an object."""
    lines = iter(lines)
    head = list(islice(lines, _TELLING_LINES))
    if form is None:
        form = "jsonl" if any(map(_opens_object, head)) else "csv"
    read = read_jsonl if form == "jsonl" else read_csv
    return read(chain(head, lines), columns, reader)


def _opens_object(line: str) -> bool:
    opening = "".join(line[:80].split())
    return opening == "{" or opening.startswith(_JSON_OPENINGS)
