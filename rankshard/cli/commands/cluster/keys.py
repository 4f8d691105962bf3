"""key create, list, revoke."""

from typing import Annotated

import typer

from rankshard.cli.options import Json, connect
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show, show_json, table, warn
from rankshard.cli.terminal.wording import moment, short_name
from rankshard.client.arguments import RoleName
from rankshard.v1 import operations_pb2 as pb

commands = Commands(help="Create, list and revoke keys.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The key's name, as audits show it.")]


@commands.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[RoleName, typer.Option(help="Each role may do all that the one before may.")],
    seasons: Annotated[
        str | None,
        typer.Option(metavar="PREFIX", help="Limit it to the seasons and series that begin so."),
    ] = None,
    json: Json = False,
) -> None:
    """Create a key and print its secret, which cannot be shown again."""
    if seasons == "":
        # As from a shell variable that was never set.
        raise typer.BadParameter("an empty prefix would limit nothing", param_hint="--seasons")
    response = connect(context).create_key(name, role, seasons=seasons or "")
    if json:
        show_json(response)
    else:
        limit = f" for the seasons {seasons}*" if seasons else ""
        warn(f"Created the {role} key {name}{limit}. Keep its secret: it cannot be shown again.")
        say(response.secret)


@commands.command("list")
def list_keys(context: typer.Context, json: Json = False) -> None:
    """List the keys, revoked ones too."""
    keys = connect(context).list_keys()
    if json:
        show_json(pb.ListKeysResponse(keys=keys))
    else:
        show(table(["name", "role", "seasons", "created at", "revoked at"], map(_row, keys)))


@commands.command()
def revoke(context: typer.Context, name: Name, json: Json = False) -> None:
    """End a key's access. Its name stays taken."""
    key = connect(context).revoke_key(name)
    if json:
        show_json(pb.RevokeKeyResponse(key=key))
    else:
        say(f"Revoked the key {name}.")


def _row(key: pb.Key) -> list[str]:
    role = short_name(pb.Role, key.role).lower()
    return [key.name, role, f"{key.seasons}*", moment(key.created_at), moment(key.revoked_at)]
