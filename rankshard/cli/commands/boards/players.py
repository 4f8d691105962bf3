"""player show, ban, unban, readmit."""

import time
from collections.abc import Callable
from contextlib import suppress

import typer

from rankshard.cli import unknown_players
from rankshard.cli.options import Json, PlayerId, Prefix, Reason, RequestId, connect
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show, show_json
from rankshard.cli.terminal.players import describe_status, profile_table
from rankshard.cli.terminal.wording import counted
from rankshard.cli.unknown_players import Anyway
from rankshard.client.blocking import Client
from rankshard.errors import RankshardError
from rankshard.limits import STALE_AFTER_SECONDS

commands = Commands(help="Act on one player in every season.", no_args_is_help=True)

_POLL_SECONDS = 0.1


@commands.command("show")
def show_player(
    context: typer.Context, player: PlayerId, prefix: Prefix = "", json: Json = False
) -> None:
    """Show a player's entry in each open season, and their status."""
    profile = connect(context).player(player, prefix=prefix)
    if json:
        show_json(profile)
        return
    if profile.seasons:
        show(profile_table(profile.seasons))
    for line in describe_status(player, profile):
        say(line)


@commands.command()
def ban(
    context: typer.Context,
    player: PlayerId,
    reason: Reason,
    request_id: RequestId = "",
    yes: Anyway = False,
    json: Json = False,
) -> None:
    """Ban a player in every open season, present and future."""
    client = connect(context)
    if not yes and unknown_players.point_out_everywhere(client, player):
        unknown_players.ask("Ban anyway")
    response = client.ban_player(player, reason=reason, request_id=request_id)
    if json:
        show_json(response)
    else:
        say(f"Banned {player} everywhere. {_held(response.seasons)}")
    _wait_for_boards(client, player, lambda boards: not boards)


@commands.command()
def unban(
    context: typer.Context,
    player: PlayerId,
    reason: Reason,
    request_id: RequestId = "",
    json: Json = False,
) -> None:
    """Lift a ban everywhere, and the player's ban in each open season."""
    client = connect(context)
    response = client.unban_player(player, reason=reason, request_id=request_id)
    if json:
        show_json(response)
    else:
        say(f"Unbanned {player} everywhere. {_held(response.seasons)}")
    _wait_for_boards(client, player, lambda boards: boards >= response.seasons)


@commands.command()
def readmit(
    context: typer.Context,
    player: PlayerId,
    reason: Reason,
    request_id: RequestId = "",
    json: Json = False,
) -> None:
    """Let an erased id play again. It gets nothing back, and a ban stays."""
    response = connect(context).readmit(player, reason=reason, request_id=request_id)
    if json:
        show_json(response)
    elif response.was_erased:
        say(f"Readmitted {player}.")
    else:
        say(f"{player} has never been erased, so nothing has changed.")


def _wait_for_boards(client: Client, player: str, is_done: Callable[[int], bool]) -> None:
    """These writes have no token. They stand whatever reads say, so a failure here is no error."""
    deadline = time.monotonic() + STALE_AFTER_SECONDS
    with suppress(RankshardError):
        while (left := deadline - time.monotonic()) > 0:
            if is_done(len(client.player(player, timeout=left).seasons)):
                return
            time.sleep(_POLL_SECONDS)


def _held(seasons: int) -> str:
    if not seasons:
        return "No open season holds this id: ids are exact, letter case included."
    return f"They have played in {counted(seasons, 'open season')}."
