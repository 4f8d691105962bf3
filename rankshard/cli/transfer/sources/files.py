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
from rankshard.errors import InvalidArgument

LONGEST_LINE_CHARACTERS = 2**20
_PROGRESS_LINES = 10_000


def read_lines(source: str, encoding: str, bar: Progress) -> Iterator[str]:
    """`source` is a path, or - for standard input. Lines keep their ends, whichever those are."""
    return chain.from_iterable(_read_batches(source, encoding, bar))


def _read_batches(source: str, encoding: str, bar: Progress) -> Iterator[list[str]]:
    with ExitStack() as stack:
        raw = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
        size = 0 if source == "-" else Path(source).stat().st_size
        task = bar.add_task("Checking", total=size or None)
        try:
            text = io.TextIOWrapper(raw, encoding, newline="")
        except LookupError:
            raise InvalidArgument(f"--encoding {encoding} is not a known encoding") from None
        stack.callback(text.detach)
        try:
            before = 0
            for lines in in_batches(iter(partial(text.readline, LONGEST_LINE_CHARACTERS), "")):
                if LONGEST_LINE_CHARACTERS in (lengths := list(map(len, lines))):
                    at = lengths.index(LONGEST_LINE_CHARACTERS)
                    yield lines[:at]
                    raise InvalidArgument(
                        f"line {before + at + 1} is over the limit of {LONGEST_LINE_CHARACTERS:,} "
                        "characters; put each row on a line of its own, as `jq -c '.[]'` does"
                    )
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


def _describe_place(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    return f" at {error.object[max(0, error.start - 12) : error.end + 12]!r}"
