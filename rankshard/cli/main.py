"""Puts the commands together, and turns errors into messages."""

import io
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated, NoReturn

import typer

from rankshard.cli.commands.boards import (
    exporting,
    importing,
    moderation,
    players,
    reads,
    revisions,
    scores,
    seasons,
    series,
)
from rankshard.cli.commands.cluster import checks, demo, keys, ledger, plan, status, up
from rankshard.cli.options import Connection
from rankshard.cli.parsing import Program
from rankshard.cli.terminal.advice import advice_for
from rankshard.cli.terminal.output import say, warn
from rankshard.errors import RankshardError, without_secrets

_A_DAY_SECONDS = 86_400

app = typer.Typer(
    name="rankshard", cls=Program, no_args_is_help=True, pretty_exceptions_enable=False
)
for group in (demo, up, scores, importing, exporting, reads, moderation, status, checks, plan):
    app.add_typer(group.commands)
seasons.commands.add_typer(revisions.commands)
app.add_typer(seasons.commands, name="season", rich_help_panel="Manage")
app.add_typer(series.commands, name="series", rich_help_panel="Manage")
app.add_typer(players.commands, name="player", rich_help_panel="Moderate")
app.add_typer(keys.commands, name="key", rich_help_panel="Manage")
app.add_typer(ledger.commands, name="ledger", rich_help_panel="Manage")


def _print_version(asked: bool) -> None:
    if asked:
        say(f"rankshard {metadata.version('rankshard')}")
        raise typer.Exit


@app.callback()
def _before_command(
    context: typer.Context,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The gateway's gRPC address.")
    ] = None,
    timeout: Annotated[
        float,
        typer.Option(min=0.1, max=_A_DAY_SECONDS, metavar="SECONDS", help="Each call's deadline."),
    ] = 30,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Exact leaderboards for tens of millions of players. Try `rankshard demo` first.

    Commands use RANKSHARD_ADDRESS and RANKSHARD_KEY, or else the cluster of `rankshard up`.
    """
    context.obj = Connection(address, timeout)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="rankshard")
    except RankshardError as error:
        _fail(f"{error} [{error.reason}]", advice_for(error))
    except OSError as error:
        _fail(
            f"{without_secrets(str(error.filename))}: {error.strerror}"
            if error.filename
            else str(error)
        )
    except UnicodeEncodeError as error:
        _fail(
            f"{without_secrets(error.object)!r} is not valid UTF-8", "Check the terminal's locale."
        )


def _fail(message: str, advice: str = "") -> NoReturn:
    warn(f"error: {message}")
    if advice:
        warn(advice)
    sys.exit(1)


if __name__ == "__main__":
    main()
