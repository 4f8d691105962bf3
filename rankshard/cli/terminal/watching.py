"""--watch: shows each update of a board, until Ctrl-C."""

import json
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, TypeVar

import typer
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from rankshard.cli.interruption import until_interrupted
from rankshard.cli.terminal.boards import describe_version
from rankshard.cli.terminal.output import as_json, console, show
from rankshard.cli.terminal.wording import safe
from rankshard.v1.leaderboard_pb2 import WatchRankResponse, WatchTopResponse

Update = TypeVar("Update", WatchTopResponse, WatchRankResponse)

Watch = Annotated[bool, typer.Option("--watch", help="Show each change, until Ctrl-C.")]


def refuse_with_watch(**options: object) -> None:
    if given := [f"--{name.replace('_', '-')}" for name, value in options.items() if value]:
        raise typer.BadParameter(f"--watch shows the newest version, and takes no {given[0]}")


def show_updates(
    updates: Iterable[Update],
    draw: Callable[[Update], RenderableType],
    season: str,
    *,
    is_json: bool,
) -> None:
    def picture(update: Update) -> Group:
        # The version comes first, since a terminal cuts off the end of a long board.
        return Group(Text(safe(describe_version(update, season))), draw(update))

    with until_interrupted():
        if sys.stdout.isatty() and not is_json:
            with Live(console=console(), auto_refresh=False) as live:
                for update in updates:
                    live.update(picture(update), refresh=True)
            return
        for update in updates:
            if is_json:
                print(json.dumps(as_json(update)))
            else:
                show(Group(picture(update), ""))
            sys.stdout.flush()
