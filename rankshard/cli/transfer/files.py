"""The lines of a file or of standard input."""

import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from rich.progress import Progress

from rankshard.errors import InvalidArgument

_CHUNK_CHARACTERS = 2**18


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
            for lines in iter(partial(text.readlines, _CHUNK_CHARACTERS), []):
                yield from lines
                if size:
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
