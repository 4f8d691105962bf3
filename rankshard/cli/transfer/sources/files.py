"""The lines of a file or of standard input."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rich.progress import Progress

from rankshard.errors import InvalidArgument

LONGEST_LINE_CHARACTERS = 2**20
_PROGRESS_LINES = 10_000


def read_lines(source: str, encoding: str, bar: Progress) -> Iterator[str]:
    """`source` is a path, or - for standard input. Lines keep their ends, whichever those are."""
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
            lines = iter(partial(text.readline, LONGEST_LINE_CHARACTERS), "")
            for number, line in enumerate(lines, 1):
                if len(line) == LONGEST_LINE_CHARACTERS:
                    raise InvalidArgument(
                        f"line {number} is over the limit of {LONGEST_LINE_CHARACTERS:,} "
                        "characters; put each row on a line of its own, as `jq -c '.[]'` does"
                    )
                yield line
                if size and not number % _PROGRESS_LINES:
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
