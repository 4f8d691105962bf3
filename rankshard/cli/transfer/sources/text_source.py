"""Rows from lines of text, in any of the formats."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import GoodRows, Numbered
from rankshard.cli.transfer.sources.columns import Columns
from rankshard.cli.transfer.sources.csv_source import has_header, read_csv
from rankshard.cli.transfer.sources.json.documents import decode_document, is_one_row
from rankshard.cli.transfer.sources.json.records import decode_lines, read_records
from rankshard.cli.transfer.sources.redis_cli_source import is_from_redis_cli, read_redis_cli
from rankshard.cli.transfer.sources.selection import Selection
from rankshard.cli.values import TextFormat
from rankshard.errors import InvalidArgument

# What the numbers of its rows count.
UNITS: dict[TextFormat, str] = {
    "csv": "line",
    "jsonl": "line",
    "json": "item",
    "redis-cli": "member",
}

_TELLING_LINES = 20
_JSON_OPENINGS = ('{"', '[{"', "{'")


def tell_format(lines: Iterable[str], columns: Columns) -> tuple[TextFormat, Iterator[str]]:
    """With all the lines again."""
    lines = iter(lines)
    head = list(islice(lines, _TELLING_LINES))
    return _format_of([line for line in head if line.strip()], columns), chain(head, lines)


def read_text(
    lines: Iterable[str],
    form: TextFormat,
    columns: Columns,
    reader: RowReader,
    where: Sequence[tuple[str, str]] = (),
    json_list: str = "",
) -> Iterator[Numbered | GoodRows]:
    selection = Selection(where)
    if form == "redis-cli":
        yield from read_redis_cli(lines, reader)
    elif form == "csv":
        yield from read_csv(lines, columns, reader, selection)
    elif form == "jsonl":
        yield from read_records(decode_lines(lines), columns, reader, selection)
    else:
        records = decode_document(lines, columns, json_list)
        yield from read_records(records, columns, reader, selection)
    selection.check_any_taken()


def _format_of(head: list[str], columns: Columns) -> TextFormat:
    if _is_document(head, columns):
        return "json"
    for at, line in enumerate(head):
        opening = _opening(line)
        is_json = opening == "{" or opening.startswith(_JSON_OPENINGS)
        # Under a header, it is a line of a cell.
        if is_json and not has_header(head[:at], columns):
            return "json" if opening == "{" else "jsonl"
    # A list of members with no scores may look the same, if the ids are numbers.
    if len(head) == 1 and is_from_redis_cli(head[0]):
        raise InvalidArgument(
            "the input seems to be from `redis-cli --csv`; if its command had WITHSCORES, give "
            "--format redis-cli, or else import the server's URL with --redis-key"
        )
    return "csv"


def _is_document(head: list[str], columns: Columns) -> bool:
    opening = "".join(map(_opening, head[:2]))
    if opening.startswith(("[{", "[]", "[[")):
        return True
    if not opening.startswith('{"'):
        return False
    _, first = next(decode_lines(head))
    if not isinstance(first, dict):
        return head[0].rstrip().endswith(("{", "[", ",", ":")) or not _opens_object(head[1:2])
    has_parts = any(isinstance(value, dict | list) for value in first.values())
    return len(head) == 1 and has_parts and not is_one_row(first, columns)


def _opens_object(lines: list[str]) -> bool:
    return not lines or _opening(lines[0]).startswith("{")


def _opening(line: str) -> str:
    return "".join(line[:80].split())
