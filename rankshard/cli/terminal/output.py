"""What commands print. Text from users or servers never acts on the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from rankshard.cli.terminal.wording import Number, safe
from rankshard.v1.leaderboard_pb2 import Entry

# In a pipe, a row stays on one line however long it is.
_PIPE_COLUMNS = 100_000


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _PIPE_COLUMNS
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    print(safe(text), flush=True)


def warn(text: str) -> None:
    """For all that is not the command's result."""
    print(safe(text), file=sys.stderr, flush=True)


def show(renderable: RenderableType) -> None:
    screen = console()
    with screen.capture() as capture:
        screen.print(renderable)
    for line in capture.get().splitlines():
        print(line.rstrip(" "))


def table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], *, marked_row: int | None = None
) -> Table:
    """Columns of numbers are set to the right. None is an empty cell."""
    rows = list(rows)
    result = Table(box=None, pad_edge=False, show_header=any(headers))
    for index, header in enumerate(headers):
        is_numeric = any(isinstance(row[index], int | Number) for row in rows)
        # A header may be the name of a tie-break.
        title = Text(safe(header))
        result.add_column(title, justify="right" if is_numeric else "left", overflow="fold")
    for index, row in enumerate(rows):
        cells = [Text("" if cell is None else safe(str(cell))) for cell in row]
        result.add_row(*cells, style="bold cyan" if index == marked_row else None)
    return result


def fields_table(
    rows: Sequence[dict[str, object]], headers: Sequence[str], rarer: Iterable[str] = ()
) -> Table:
    """A rarer column is left out if it is empty in every row."""
    headers = [*headers, *(name for name in rarer if any(row[name] for row in rows))]
    return table(headers, [[row[name] for name in headers] for row in rows])


def show_fields(fields: dict[str, object]) -> None:
    show(table(["", ""], [(name, str(value)) for name, value in fields.items() if value != ""]))


def as_json(message: Message) -> dict[str, Any]:
    """The message as the HTTP API sends it."""
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )
    _drop_unused(message.DESCRIPTOR, fields)
    return fields


def _drop_unused(kind: Any, fields: dict[str, Any]) -> None:
    """An entry leaves out the lists and the groups that its season does not use."""
    for name, value in list(fields.items()):
        if value in ([], {}) and kind is Entry.DESCRIPTOR:
            del fields[name]
        elif (inner := kind.fields_by_name[name].message_type) and not inner.GetOptions().map_entry:
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, dict):
                    _drop_unused(inner, each)


def show_json(value: Message | dict[str, Any]) -> None:
    print(json.dumps(as_json(value) if isinstance(value, Message) else value, indent=2))


def progress_bar() -> Progress:
    """On standard error, and only if that is a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
