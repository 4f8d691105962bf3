"""Rows from a table as people and spreadsheets save it."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain, compress, islice
from operator import eq
from typing import TYPE_CHECKING

from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.reader import RowReader
from rankshard.cli.transfer.rows import ERASED, BadRow, GoodRows, Numbered, Row
from rankshard.cli.transfer.sources.batches import in_batches, peek
from rankshard.cli.transfer.sources.columns import Columns, join_unused, unused_places
from rankshard.cli.transfer.sources.selection import Selection
from rankshard.cli.transfer.spreadsheet import is_any_marked, is_export, unmark
from rankshard.errors import InvalidArgument

if TYPE_CHECKING:
    from _csv import Reader

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 100
# Perhaps with a count of the rows. Any other word after it makes a name, such as Total War.
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum)[ :]*"
    r"(?:\((?:n ?= ?)?\d[\d,.]*(?: \w+)?\)|\d[\d,.]* (?:entries|rows|players|items|records))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Header:
    names: list[str]
    last_line: int
    separator: str
    # A space after a separator is padding only if the header has it too.
    is_padded: bool

    def parse(self, lines: Iterable[str]) -> "Reader":
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.is_padded, strict=True
        )


def read_csv(
    lines: Iterable[str], columns: Columns, reader: RowReader, selection: Selection
) -> Iterator[Numbered | GoodRows]:
    lines = iter(lines)
    head = list(islice(lines, _HEADER_WITHIN_LINES))
    header = _find_header(head, columns)
    table = _Table(header, columns, reader, selection)
    top, lines = peek(chain(head[header.last_line :], lines), tuning.SAMPLE_LINES)
    table.take_sample(top)
    batches = in_batches(lines)
    for batch in batches:
        if rows := table.read_at_once(batch):
            yield rows
        else:
            yield from table.read_one_by_one(batch, batches)


def has_header(lines: Sequence[str], columns: Columns) -> bool:
    return any(not columns.describe_missing(header.names) for header in _candidates(lines))


class _Table:
    """Makes rows of the lines under a header, which it must be given in order."""

    def __init__(
        self, header: _Header, columns: Columns, reader: RowReader, selection: Selection
    ) -> None:
        self._header, self._reader, self._selection = header, reader, selection
        self._names = names = header.names
        self._tested_at = selection.locate(names)
        self._named = max(index for index, name in enumerate(names) if name.strip()) + 1
        self._extras_at = places = columns.locate(names)
        self._unused_at = unused_places(names, places.values())
        self._player_at, self._score_at = places.pop("player_id"), places.pop("score")
        self._is_ours = is_export(names)
        self._erased_at = names.index("erased") if self._is_ours and "erased" in names else 0
        self._next_line = header.last_line + 1
        # Of the good rows so far.
        self._total = self._count = 0

    def take_sample(self, lines: list[str]) -> None:
        """Shows the reader how the first numbers are written."""
        records: list[list[str]] = []
        with suppress(csv.Error):
            records.extend(self._header.parse(lines))
        records = [each for each in records if len(each) >= self._named and self._is_chosen(each)]
        places = {"score": self._score_at, **self._extras_at}
        fields = self._reader.number_fields
        sample = {field: [cells[places[field]] for cells in records] for field in fields}
        self._reader = replace(self._reader, sample=sample)

    def read_at_once(self, lines: list[str]) -> GoodRows | None:
        """None unless each line is plainly a good row."""
        try:
            records = list(self._header.parse(lines))
            columns = list(zip(*records, strict=True))
        except (csv.Error, ValueError):
            return None
        if len(records) != len(lines) or len(columns) != len(self._names):
            return None
        numbers: Sequence[int] = range(self._next_line, self._next_line + len(lines))
        if self._tested_at:
            are_chosen = list(map(self._is_chosen, records))
            numbers = list(compress(numbers, are_chosen))
            if not (records := list(compress(records, are_chosen))):
                self._next_line += len(lines)
                return GoodRows([], [])
            columns = list(zip(*records, strict=True))
        if self._is_ours and any(map(is_any_marked, columns)):
            return None
        if self._erased_at and any(map(_is_true, columns[self._erased_at])):
            return None
        extras = {field: columns[at] for field, at in self._extras_at.items()}
        unused = list(map(self._unused, records)) if self._unused_at else []
        rows = self._reader.read_plain(
            columns[self._player_at], columns[self._score_at], extras, unused
        )
        if rows is None:
            return None
        scores = [row.score for row in rows if row.score]
        # A score that is the sum of those above it may be a total.
        if any(map(eq, scores, accumulate(scores, initial=self._total))):
            return None
        self._total += sum(scores)
        self._count += len(rows)
        self._next_line += len(lines)
        return GoodRows(numbers, rows)

    def read_one_by_one(self, lines: list[str], later: Iterator[list[str]]) -> Iterator[Numbered]:
        """Goes on into `later` batches of lines while a cell in quotes does."""
        first = self._next_line

        def take() -> Iterator[str]:
            for batch in chain([lines], later):
                self._next_line += len(batch)
                yield from batch

        records, line = self._header.parse(take()), first
        # Until a record ends where a batch does. Only the first record takes the first batch.
        while line == first or line < self._next_line:
            try:
                row = self._read(next(records))
            except csv.Error as error:
                last = first + records.line_num - 1
                row = BadRow(f"broken quotes from here to line {last} ({error})")
            if row is not None:
                yield line, row
            line = first + records.line_num

    def _read(self, cells: list[str]) -> Row | BadRow | None:
        if (width := len(self._names)) != len(cells):
            # Such as 1,234 without quotes, which must not be read as 1.
            if len(cells) > width and "".join(cells[self._named :]).strip():
                remedy = f"put quotes around a value that holds {self._header.separator!r}"
                return BadRow(f"more cells than the header's {self._named}", remedy)
            cells = cells[:width] + [""] * (width - len(cells))
        if self._tested_at and not self._is_chosen(cells):
            return None
        if self._erased_at and _is_true(cells[self._erased_at]):
            return ERASED
        player_id, places = cells[self._player_at], self._extras_at
        extras = {field: cells[at] for field, at in places.items()} if places else {}
        unused = self._unused(cells) if self._unused_at else ""
        exact = []
        if self._is_ours:
            # An export marks each id that could be misread. Any other is checked as usual.
            texts = {"player_id": player_id, **extras}
            exact = [field for field, cell in texts.items() if unmark(cell) != cell]
            player_id = unmark(player_id)
            extras = {field: unmark(cell) for field, cell in extras.items()}
        row = self._reader.read(player_id, cells[self._score_at], extras, unused, exact)
        if isinstance(row, BadRow):
            # Empty rows, and the header again where files were joined, hold no score.
            is_skipped = not "".join(cells).strip() or _as_names(cells) == self._names
            return None if is_skipped else row
        is_sum = row.score == self._total != 0 and self._count > 1
        if is_sum and _TOTAL.fullmatch(player_id.strip(" :")):
            return BadRow(f"{player_id!r} is the total of the rows above it; delete the row")
        self._total += row.score
        self._count += 1
        return row

    def _is_chosen(self, cells: list[str]) -> bool:
        tested = [cells[at] for at in self._tested_at]
        return self._selection.takes(list(map(unmark, tested)) if self._is_ours else tested)

    def _unused(self, cells: list[str]) -> str:
        return join_unused([(name, cells[at]) for name, at in self._unused_at])


def _is_true(cell: str) -> bool:
    return cell.strip().lower() == "true"


def _as_names(cells: list[str]) -> list[str]:
    names = [cell.removeprefix("\N{BYTE ORDER MARK}") for cell in cells]
    return list(map(unmark, names)) if is_export(names) else names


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
                    yield _Header(_as_names(names), records.line_num, separator, is_padded)
