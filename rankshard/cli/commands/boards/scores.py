"""submit, history."""

from typing import Annotated

import typer

from rankshard.cli import options
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show, show_json, table
from rankshard.cli.terminal.results import report
from rankshard.cli.terminal.wording import moment, optional, short_name
from rankshard.v1 import scores_pb2 as pb

commands = Commands()


@commands.command(rich_help_panel="Scores")
def submit(
    context: typer.Context,
    season: options.SeasonId,
    player: options.PlayerId,
    score: options.Score,
    event_id: Annotated[
        str, typer.Option(metavar="ID", help="Makes a repeat harmless. Random by default.")
    ] = "",
    match_id: Annotated[str, typer.Option(metavar="ID", help="Kept for the audit.")] = "",
    score_version: options.ScoreVersion = None,
    completed_at: options.CompletedAt = None,
    region: Annotated[
        str, typer.Option(metavar="NAME", help="Places a player who has no region yet.")
    ] = "",
    json: options.Json = False,
) -> None:
    """Send one score, and wait until reads show it."""
    client = options.connect(context)
    response = client.submit(
        season,
        player,
        score,
        event_id=event_id,
        match_id=match_id,
        score_version=score_version,
        completed_at=completed_at,
        region=region,
    )
    # Reported first: if the wait fails, nobody should think that the score was lost.
    report([player], response, json)
    client.wait_until_readable(season, response.write_token)


@commands.command(rich_help_panel="Scores")
def history(
    context: typer.Context,
    season: options.SeasonId,
    player: options.PlayerId,
    newest_first: Annotated[
        bool, typer.Option("--newest-first", help="Begin with the latest.")
    ] = False,
    json: options.Json = False,
) -> None:
    """List a player's events, refused ones too, and admin actions."""
    client = options.connect(context)
    items = list(client.history(season, player, newest_first=newest_first))
    if json:
        show_json(pb.GetHistoryResponse(items=items))
    elif items:
        headers = ["received", "action", "score", "outcome", "score after", "id", "details"]
        show(table(headers, map(_history_row, items)))
    elif client.get_season(season).pruned:
        say(f"Season {season} has been pruned, and has no admin action on {player}.")
    else:
        say(f"Season {season} has received nothing for {player}.")


def _history_row(item: pb.HistoryItem) -> list[object]:
    details = {
        "cause": item.message,
        "match": item.match_id,
        "completed": moment(item.completed_at),
        "no time, ranked as of": moment(item.assumed_at),
        "score version": optional(item, "score_version"),
        "region": item.region,
        "profile version": optional(item, "profile_version"),
        "by": item.actor,
        "reason": item.reason,
        "evidence": item.evidence,
        "approver": item.approver,
        "revision": item.revision or None,
    }
    return [
        moment(item.received_at),
        short_name(pb.Action, item.action).lower(),
        optional(item, "score"),
        short_name(pb.Outcome, item.outcome),
        optional(item, "score_after"),
        item.event_id,
        "; ".join(f"{name}: {value}" for name, value in details.items() if value not in ("", None)),
    ]
