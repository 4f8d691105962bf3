"""correct, set-metadata, remove, ban, unban, move, void, erase."""

from collections.abc import Sequence
from typing import Annotated

import typer

from rankshard.cli import options, scores, unknown_players
from rankshard.cli.destinations import find_destination
from rankshard.cli.options import Approver, Evidence, Reason, RequestId
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import say, show_json
from rankshard.cli.terminal.results import ACCEPTED, report
from rankshard.cli.terminal.wording import counted
from rankshard.cli.unknown_players import Anyway
from rankshard.client.blocking import Client
from rankshard.client.calls.writes import Audit
from rankshard.v1 import scores_pb2 as pb

commands = Commands()


@commands.command(rich_help_panel="Moderate")
def correct(
    context: typer.Context,
    season: options.SeasonOrSeries,
    player: options.PlayerId,
    score: scores.Score,
    reason: Reason,
    tiebreaks: scores.Tiebreaks = None,
    metadata: scores.Metadata = "",
    evidence: Evidence = "",
    approver: Approver = "",
    score_version: options.ScoreVersion = None,
    completed_at: options.CompletedAt = None,
    groups: options.Groups = None,
    request_id: RequestId = "",
    yes: Anyway = False,
    json: options.Json = False,
) -> None:
    """Set a player's score, which may be worse than the one they have."""
    audit = Audit(reason=reason, evidence=evidence, approver=approver, request_id=request_id)
    client = options.connect(context)
    rules = find_destination(client, season)
    value, values = scores.parse_score(rules, score), scores.parse_tiebreaks(rules, tiebreaks)
    named = options.parse_groups(groups)
    if not yes and unknown_players.point_out(client, rules, [player]):
        unknown_players.ask("Add a new player")
    response = client.correct(
        rules.season_id,
        player,
        value,
        tiebreaks=values,
        metadata=metadata,
        score_version=score_version,
        completed_at=completed_at,
        groups=named,
        **audit,
    )
    _finish(client, season, [player], response, json)


@commands.command(rich_help_panel="Moderate")
def set_metadata(
    context: typer.Context,
    season: options.SeasonOrSeries,
    player: options.PlayerId,
    metadata: Annotated[str, typer.Argument(metavar="TEXT", help="May be empty.")],
    reason: Reason,
    evidence: Evidence = "",
    approver: Approver = "",
    request_id: RequestId = "",
    json: options.Json = False,
) -> None:
    """Replace the metadata of a player's entry, and leave their score as it is."""
    audit = Audit(reason=reason, evidence=evidence, approver=approver, request_id=request_id)
    client = options.connect(context)
    _finish(client, season, [player], client.set_metadata(season, player, metadata, **audit), json)


def _add_command(name: str, action: pb.Action.ValueType, description: str) -> None:
    @commands.command(name, help=description, rich_help_panel="Moderate")
    def adjust(
        context: typer.Context,
        season: options.SeasonOrSeries,
        players: options.PlayerIds,
        reason: Reason,
        evidence: Evidence = "",
        approver: Approver = "",
        request_id: RequestId = "",
        yes: Anyway = False,
        json: options.Json = False,
    ) -> None:
        audit = Audit(reason=reason, evidence=evidence, approver=approver, request_id=request_id)
        players = list(dict.fromkeys(players))
        adjustments = [pb.Adjustment(player_id=player, action=action) for player in players]
        client = options.connect(context)
        if not yes and unknown_players.point_out(
            client,
            find_destination(client, season),
            players,
            unless_banned=action == pb.ACTION_UNBAN,
        ):
            # The others put nobody on a board and keep nobody off it, so a script need not stop.
            unknown_players.ask(f"{name.title()} anyway", stops_scripts=action == pb.ACTION_BAN)
        _finish(client, season, players, client.adjust_players(season, adjustments, **audit), json)


_add_command("remove", pb.ACTION_REMOVE, "Take players' scores away. Later events count again.")
_add_command("ban", pb.ACTION_BAN, "Hide players from every view, and refuse their events.")
_add_command("unban", pb.ACTION_UNBAN, "Give banned players back the scores that they had.")


@commands.command(rich_help_panel="Moderate")
def move(
    context: typer.Context,
    season: options.SeasonOrSeries,
    player: options.PlayerId,
    region: Annotated[
        str, typer.Argument(metavar="REGION", help="One of the season's regions.")
    ] = "",
    *,
    groups: options.Groups = None,
    profile_version: Annotated[
        int, typer.Option(metavar="N", help="Must be above the player's highest so far.")
    ],
    reason: Reason = "profile change",
    evidence: Evidence = "",
    approver: Approver = "",
    request_id: RequestId = "",
    yes: Anyway = False,
    json: options.Json = False,
) -> None:
    """Put a player in another region, or in other groups."""
    named = options.parse_groups(groups)
    if not region and not named:
        raise typer.BadParameter("give a REGION, or --group NAME:VALUE")
    audit = Audit(reason=reason, evidence=evidence, approver=approver, request_id=request_id)
    client = options.connect(context)
    if not yes and unknown_players.point_out(client, find_destination(client, season), [player]):
        # A profile may well change before the player's first score.
        unknown_players.ask("Move anyway", stops_scripts=False)
    response = client.move(
        season, player, region, groups=named, profile_version=profile_version, **audit
    )
    _finish(client, season, [player], response, json)


@commands.command(rich_help_panel="Moderate")
def void(
    context: typer.Context,
    season: options.SeasonOrSeries,
    player: options.PlayerId,
    event_id: Annotated[str, typer.Argument(metavar="EVENT_ID", help="As `history` shows it.")],
    reason: Reason,
    evidence: Evidence = "",
    approver: Approver = "",
    request_id: RequestId = "",
    json: options.Json = False,
) -> None:
    """Leave a player as if one of their events had never counted."""
    audit = Audit(reason=reason, evidence=evidence, approver=approver, request_id=request_id)
    client = options.connect(context)
    _finish(client, season, [player], client.void(season, player, event_id, **audit), json)


@commands.command(rich_help_panel="Moderate")
def erase(
    context: typer.Context,
    player: options.PlayerId,
    reason: Reason,
    request_id: RequestId = "",
    json: options.Json = False,
) -> None:
    """Take a player's id out of every season, for good.

    The player leaves open boards. In events and FINAL revisions a random alias replaces the id.
    Every season then refuses the id, until `player readmit`.
    """
    response = options.connect(context).erase(player, reason=reason, request_id=request_id)
    if json:
        show_json(response)
    else:
        say(f"Erased {player} from {counted(response.seasons, 'season')}.")


def _finish(
    client: Client,
    season: str,
    players: Sequence[str],
    response: pb.AdjustPlayersResponse,
    json: bool,
) -> None:
    season = response.season_id or season
    try:
        report(players, response, json)
    finally:
        if any(result.outcome in ACCEPTED for result in response.results):
            client.wait_until_readable(season, response.write_token)
            if response.revision and not json:
                say(f"Season {season} is at revision {response.revision}.")
