"""Rows from a table as people and spreadsheets save it."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from rankshard.cli.transfer.rows import ERASED, BadRow, Numbered, Row, RowReader
from rankshard.cli.transfer.sources.columns import Columns, join_unused, unused_places
from rankshard.cli.transfer.spreadsheet import is_export, unmark
from rankshard.errors import InvalidArgument

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
_TOTALS = ("total", "totals", "grand total", "sum")


@dataclass(frozen=True)
class _Header:
    names: list[str]
    last_line: int
    separator: str
    # A space after a separator is padding only if the header has it too.
    is_padded: bool


def read_csv(lines: Iterable[str], columns: Columns, reader: RowReader) -> Iterator[Numbered]:
    lines = iter(lines)
    head = list(islice(lines, _HEADER_WITHIN_LINES))
    header = _find_header(head, columns)
    places = columns.locate(header.names)
    width, unused_at = len(header.names), unused_places(header.names, places.values())
    player_at, score_at = places.pop("player_id"), places.pop("score")
    is_ours = is_export(header.names)
    erased_at = header.names.index("erased") if is_ours and "erased" in header.names else 0
    total = rows = 0
    for line, cells in _records(chain(head[header.last_line :], lines), header):
        if isinstance(cells, BadRow):
            yield line, cells
            continue
        if len(cells) < width:
            cells += [""] * (width - len(cells))
        player_id = cells[player_at]
        extras = {field: cells[at] for field, at in places.items()} if places else {}
        unused = join_unused([(name, cells[at]) for name, at in unused_at]) if unused_at else ""
        # An export marks each id that could be misread. Any other is checked as usual.
        is_id_exact = is_ours and unmark(player_id) != player_id
        if is_ours:
            player_id = unmark(player_id)
            extras = {field: unmark(cell) for field, cell in extras.items()}
        row = reader.read(player_id, cells[score_at], extras, unused, is_id_exact)
        if erased_at and cells[erased_at].strip().lower() == "true":
            row = ERASED
        elif isinstance(row, Row):
            if row.score == total != 0 and rows > 1 and player_id.strip(" :").lower() in _TOTALS:
                row = BadRow(f"{player_id!r} is the total of the rows above it; delete the row")
            else:
                total, rows = total + row.score, rows + 1
        # Empty rows, and the header again where files were joined, hold no score.
        elif not "".join(cells).strip() or _without_bom(cells)[:width] == header.names:
            continue
        yield line, row


def _without_bom(cells: list[str]) -> list[str]:
    return [cell.removeprefix("\N{BYTE ORDER MARK}") for cell in cells]


def _records(lines: Iterable[str], header: _Header) -> Iterator[tuple[int, list[str] | BadRow]]:
    records = csv.reader(
        lines, delimiter=header.separator, skipinitialspace=header.is_padded, strict=True
    )
    width = len(header.names)
    named = max(index for index, name in enumerate(header.names) if name.strip()) + 1
    before = header.last_line
    line = before + 1
    while True:
        try:
            for cells in records:
                # Such as 1,234 without quotes, which must not be read as 1.
                if len(cells) > width and "".join(cells[named:]).strip():
                    cause = f"put quotes around a value that holds {header.separator!r}"
                    yield line, BadRow(f"more cells than the header's {named}; {cause}")
                else:
                    yield line, cells
                line = before + records.line_num + 1
            return
        except csv.Error as error:
            last = before + records.line_num
            yield line, BadRow(f"broken quotes from here to line {last} ({error})")
            line = last + 1


def _find_header(head: Sequence[str], columns: Columns) -> _Header:
    """The first row that has the required columns, under any separator."""
    candidates = sorted(_candidates(head), key=lambda header: header.last_line)
    for header in candidates:
        if not columns.describe_missing(header.names):
            return header
    if not candidates:
        raise InvalidArgument("the file is empty")
    closest = max(
        candidates, key=lambda header: (len(columns.locate(header.names)), len(header.names))
    )
    raise InvalidArgument(
        f"line {closest.last_line}: {columns.describe_missing(closest.names)}, or add a header row"
    )


def _candidates(head: Sequence[str]) -> Iterator[_Header]:
    for separator in _SEPARATORS:
        records = csv.reader(head, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for names in records:
                if "".join(names).strip():
                    padded = head[records.line_num - 1].count(f"{separator} ")
                    is_padded = padded >= max(1, sum(map(bool, names)) - 1)
                    yield _Header(names, records.line_num, separator, is_padded)
