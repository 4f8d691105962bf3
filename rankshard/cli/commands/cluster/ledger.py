"""ledger admin-key, backup, move. They open the ledger itself, and need no gateway.

Each imports the ledger as it runs, so that other commands start without the database drivers.
"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from rankshard.cli.local.folder import claim
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, warn
from rankshard.client.target import default_data_folder
from rankshard.limits import check_name
from rankshard.settings import variable_name
from rankshard.v1.operations_pb2 import ROLE_ADMIN

commands = Commands(help="Back up or move the ledger, or make a first key.", no_args_is_help=True)

Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="The folder of the SQLite ledger.",
        show_default="$RANKSHARD_DATA, or ~/.local/share/rankshard",
    ),
]
_DATABASES = typer.Option(
    metavar="DSN",
    envvar=variable_name("ledger"),
    help="The PostgreSQL database. Of several, the first is used.",
)


@commands.command("admin-key")
def admin_key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The key's name.")],
    data: Data = None,
    ledger: Annotated[list[str] | None, _DATABASES] = None,
) -> None:
    """Create an admin key without having one: for a new cluster, or when all are lost."""
    from rankshard.ledger import open_ledger
    from rankshard.ledger.relocation import ledger_file

    check_name("key name", name)
    folder = "" if ledger else str(ledger_file(data or default_data_folder()).parent)

    async def create() -> str:
        opened = await open_ledger(folder, (ledger or [])[:1], warn)
        try:
            return (await opened.api_keys.create(name, ROLE_ADMIN))[1]
        finally:
            await opened.close()

    secret = asyncio.run(create())
    warn(f"Created the admin key {name}. Keep its secret: it cannot be shown again.")
    say(secret)


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new file.")], data: Data = None
) -> None:
    """Copy the SQLite ledger, which may be in use. For PostgreSQL, use its own tools."""
    from rankshard.ledger.relocation import back_up

    back_up(data or default_data_folder(), file)
    say(f"Wrote {file}.")


@commands.command()
def move(ledger: Annotated[list[str], _DATABASES], data: Data = None) -> None:
    """Copy the SQLite ledger of a stopped cluster into an empty PostgreSQL database."""
    from rankshard.ledger import relocation

    folder = relocation.ledger_file(data or default_data_folder()).parent
    with claim(folder):
        asyncio.run(
            relocation.move(folder, ledger[0], lambda table, rows: warn(f"{table}: {rows:,} rows"))
        )
    say("Moved the ledger. From now on, give the cluster --ledger or RANKSHARD_LEDGER.")
