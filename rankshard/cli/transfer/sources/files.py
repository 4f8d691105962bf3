"""The lines of a file or of standard input."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

from rich.progress import Progress

from rankshard.cli.transfer.sources.batches import in_batches
from rankshard.cli.transfer.tuning import LONGEST_DOCUMENT_CHARACTERS, LONGEST_LINE_CHARACTERS
from rankshard.errors import InvalidArgument

_PROGRESS_LINES = 10_000
_SAVE_AS_CSV = "save the sheet as CSV in UTF-8, and import that"
# How files that are not text begin.
_SIGNATURES = {
    b"PK\x03\x04": f"an .xlsx or .ods workbook, or a ZIP archive; {_SAVE_AS_CSV}, or unpack it",
    b"\xd0\xcf\x11\xe0": f"an .xls workbook, or an encrypted one; {_SAVE_AS_CSV}",
    b"\x1f\x8b": "compressed with gzip; use `gunzip -c FILE | rankshard import SEASON -`",
    b"SQLite format 3\0": "an SQLite database; write a query's rows with `sqlite3 -csv -header`",
    **dict.fromkeys(
        (b"REDIS00", b"VALKEY0"),
        "a Redis or Valkey dump; start a server on it, and import its URL with --redis-key",
    ),
}
_SIGNATURE_BYTES = max(map(len, _SIGNATURES))


def read_lines(source: str, encoding: str, bar: Progress) -> Iterator[str]:
    """`source` is a path, or - for standard input. Lines keep their ends, whichever those are."""
    return chain.from_iterable(_read_batches(source, encoding, bar))


def _read_batches(source: str, encoding: str, bar: Progress) -> Iterator[list[str]]:
    with ExitStack() as stack:
        raw = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
        size = 0 if source == "-" else Path(source).stat().st_size
        task = bar.add_task("Checking", total=size or None)
        if isinstance(raw, io.BufferedReader):
            _refuse_other_kinds(raw.peek(_SIGNATURE_BYTES))
        try:
            text = io.TextIOWrapper(raw, encoding, newline="")
        except LookupError:
            raise InvalidArgument(f"--encoding {encoding} is not a known encoding") from None
        stack.callback(text.detach)
        try:
            first = _first_line(text)
            yield [first] if first else []
            before = 1
            for lines in in_batches(iter(partial(text.readline, LONGEST_LINE_CHARACTERS), "")):
                if LONGEST_LINE_CHARACTERS in (lengths := list(map(len, lines))):
                    at = lengths.index(LONGEST_LINE_CHARACTERS)
                    yield lines[:at]
                    raise _too_long(before + at + 1, lines[at], LONGEST_LINE_CHARACTERS)
                yield lines
                before += len(lines)
                if size and before % _PROGRESS_LINES < len(lines):
                    bar.update(task, completed=raw.tell())
        except UnicodeError as error:
            raise InvalidArgument(
                f"the input is not {encoding.removesuffix('-sig')} text{_describe_place(error)}; "
                "save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
            ) from None
        bar.remove_task(task)


def _refuse_other_kinds(start: bytes) -> None:
    for signature, what in _SIGNATURES.items():
        if start.startswith(signature):
            raise InvalidArgument(f"the input is {what}")


def _first_line(text: io.TextIOWrapper) -> str:
    """It may be a whole JSON document."""
    line = text.readline(limit := LONGEST_LINE_CHARACTERS)
    if len(line) == limit and line.lstrip().startswith(("[", "{")):
        line += text.readline((limit := LONGEST_DOCUMENT_CHARACTERS) - len(line))
    if len(line) == limit:
        raise _too_long(1, line, limit)
    return line


def _too_long(number: int, line: str, limit: int) -> InvalidArgument:
    advice = "put each row on a line of its own, as `jq -c '.[]'` does"
    if line.startswith('"'):
        advice = "if it is from `redis-cli --csv`, import the server's URL with --redis-key"
    return InvalidArgument(f"line {number} is over the limit of {limit:,} characters; {advice}")


def _describe_place(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" at {error.object[max(0, error.start - 12) : error.end + 12]!r}"
