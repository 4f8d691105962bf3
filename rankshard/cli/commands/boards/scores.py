"""submit, history."""

from collections.abc import Sequence
from typing import Annotated

import typer

from rankshard.cli import options, scores
from rankshard.cli.destinations import find_destination
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show, show_json, table
from rankshard.cli.terminal.results import ACCEPTED, report
from rankshard.cli.terminal.scores import describe_groups, tiebreaks_of
from rankshard.cli.terminal.wording import Number, moment, optional, short_name
from rankshard.v1 import scores_pb2 as pb

commands = Commands()


@commands.command(rich_help_panel="Scores")
def submit(
    context: typer.Context,
    season: options.SeasonOrSeries,
    player: options.PlayerId,
    score: scores.Score,
    tiebreaks: scores.Tiebreaks = None,
    metadata: scores.Metadata = "",
    event_id: Annotated[
        str, typer.Option(metavar="ID", help="Makes a repeat harmless. Random by default.")
    ] = "",
    match_id: Annotated[str, typer.Option(metavar="ID", help="Kept for the audit.")] = "",
    score_version: options.ScoreVersion = None,
    completed_at: options.CompletedAt = None,
    region: Annotated[
        str, typer.Option(metavar="NAME", help="Places a player who has no region yet.")
    ] = "",
    groups: options.Groups = None,
    profile_version: Annotated[
        int | None,
        typer.Option(metavar="N", help="If above the player's, the region and groups move them."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Send one score, and wait until reads show it."""
    named = options.parse_groups(groups)
    client = options.connect(context)
    rules = find_destination(client, season)
    response = client.submit(
        rules.season_id,
        player,
        scores.parse_score(rules, score),
        tiebreaks=scores.parse_tiebreaks(rules, tiebreaks),
        metadata=metadata,
        event_id=event_id,
        match_id=match_id,
        score_version=score_version,
        completed_at=completed_at,
        region=region,
        groups=named,
        profile_version=profile_version,
    )
    # Reported first: if the wait fails, nobody should think that the score was lost.
    report([player], response, json)
    client.wait_until_readable(rules.season_id, response.write_token)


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
    rules = client.get_season(season)
    season = rules.season_id
    items = list(client.history(season, player, newest_first=newest_first))
    if json:
        show_json(pb.GetHistoryResponse(items=items, season_id=season))
    elif items:
        headers = ["received", "action", "score", "outcome", "score after", "id", "details"]
        names = [rule.name for rule in rules.tiebreaks]
        show(table(headers, [_history_row(item, names) for item in items]))
    elif rules.pruned:
        say(f"Season {season} has been pruned, and has no admin action on {player}.")
    else:
        say(f"Season {season} has received nothing for {player}.")


def _history_row(item: pb.HistoryItem, tiebreak_names: Sequence[str]) -> list[object]:
    details = {
        "note" if item.outcome in ACCEPTED else "cause": item.message,
        "event": item.voided_event_id,
        "metadata": item.metadata,
        "match": item.match_id,
        "completed": moment(item.completed_at),
        "no time, ranked as of": moment(item.assumed_at),
        "score version": optional(item, "score_version"),
        "region": item.region,
        "groups": describe_groups(item.groups),
        "profile version": optional(item, "profile_version"),
        "by": item.actor,
        "reason": item.reason,
        "evidence": item.evidence,
        "approver": item.approver,
        "revision": item.revision or None,
    }
    notes = [*tiebreaks_of(item, tiebreak_names), *details.items()]
    return [
        moment(item.received_at),
        short_name(pb.Action, item.action).lower().replace("_", "-"),
        Number(item.score_text) or optional(item, "score"),
        short_name(pb.Outcome, item.outcome),
        Number(item.score_after_text) or optional(item, "score_after"),
        item.event_id,
        "; ".join(f"{name}: {value}" for name, value in notes if value not in ("", None)),
    ]
