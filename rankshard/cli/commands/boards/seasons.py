"""season create, list, show, update, close, prune, delete, layout."""

from datetime import datetime
from typing import Annotated

import typer

from rankshard.cli.options import Json, Prefix, SeasonId, Yes, connect, time_option
from rankshard.cli.parsing import Commands
from rankshard.cli.rule_options import (
    ClearTiers,
    Grace,
    PublicTop,
    Tiers,
    new_tiers,
    warn_of_empty_tiers,
    with_rule_options,
)
from rankshard.cli.terminal.output import (
    progress_bar,
    say,
    show,
    show_fields,
    show_json,
    table,
)
from rankshard.cli.terminal.scores import Legend
from rankshard.cli.terminal.seasons import season_fields, season_table
from rankshard.cli.terminal.wording import Number, counted, optional
from rankshard.client.arguments import StateName
from rankshard.client.rules import Rules
from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

commands = Commands(help="Create seasons and take them through their life.", no_args_is_help=True)

EndsAt = Annotated[datetime | None, time_option("Results completed from then on do not count.")]


@commands.command()
@with_rule_options
def create(
    context: typer.Context,
    season: Annotated[str, typer.Argument(metavar="ID", help="1 to 64 of a-z 0-9 _ - .")],
    rules: Rules,
    starts_at: Annotated[
        datetime | None, time_option("Earlier results do not count. As in 2030-01-31T18:00:00Z.")
    ] = None,
    ends_at: EndsAt = None,
    json: Json = False,
) -> None:
    """Create a season. Repeating an identical create succeeds."""
    client = connect(context)
    created = client.create_season(season, starts_at=starts_at, ends_at=ends_at, **rules)
    client.top(season, 1)
    _show_season(created, json)
    warn_of_empty_tiers(created)


@commands.command("list")
def list_seasons(
    context: typer.Context,
    prefix: Prefix = "",
    state: Annotated[
        StateName | None, typer.Option(case_sensitive=False, help="Only those in this state.")
    ] = None,
    series: Annotated[str, typer.Option(metavar="ID", help="Only those of this series.")] = "",
    json: Json = False,
) -> None:
    """List the seasons."""
    seasons = list(connect(context).list_seasons(prefix=prefix, state=state, series=series))
    if json:
        show_json(pb.ListSeasonsResponse(seasons=seasons))
    elif seasons:
        show(season_table(seasons))
    elif prefix or state or series:
        say("No season matches.")
    else:
        say("There are no seasons. `rankshard season create ID` makes one.")


@commands.command("show")
def show_season(context: typer.Context, season: SeasonId, json: Json = False) -> None:
    """Show a season's rules and state."""
    _show_season(connect(context).get_season(season), json)


@commands.command()
def update(
    context: typer.Context,
    season: SeasonId,
    ends_at: EndsAt = None,
    no_end: Annotated[bool, typer.Option("--no-end", help="Close only by hand.")] = False,
    grace: Grace = None,
    tiers: Tiers = None,
    clear_tiers: ClearTiers = False,
    public_top: PublicTop = None,
    json: Json = False,
) -> None:
    """Change the end, the grace or the tiers of an OPEN season, or the public top of any.

    New tiers replace all the old.
    """
    if (ends_at, grace, public_top) == (None, None, None) and not (no_end or tiers or clear_tiers):
        raise InvalidArgument(
            "nothing to change; give --ends-at, --no-end, --grace, --tier, --clear-tiers "
            "or --public-top"
        )
    if ends_at and no_end:
        raise InvalidArgument("give --ends-at or --no-end, not both")
    wanted_tiers = new_tiers(tiers, clear_tiers)
    updated = connect(context).update_season(
        season,
        ends_at=ends_at,
        grace=grace,
        clear_ends_at=no_end,
        tiers=wanted_tiers,
        public_top=public_top,
    )
    _show_season(updated, json)
    if tiers:
        warn_of_empty_tiers(updated)


@commands.command()
def close(
    context: typer.Context,
    season: SeasonId,
    wait: Annotated[bool, typer.Option(help="Return at FINAL, not at CLOSING.")] = True,
    json: Json = False,
) -> None:
    """Stop all writes, reconcile the board against the ledger, and make it FINAL."""
    with progress_bar() as bar:
        bar.add_task("Reconciling", total=None)
        closed = connect(context).close_season(season, wait=wait)
    _show_season(closed, json)


@commands.command()
def prune(context: typer.Context, season: SeasonId, json: Json = False) -> None:
    """Drop a FINAL season's score events. Its revisions and admin audit stay."""
    response = connect(context).prune_season(season)
    if json:
        show_json(response)
    else:
        say(f"Dropped {counted(response.events_dropped, 'event')} of season {season}.")


@commands.command()
def delete(
    context: typer.Context,
    season: SeasonId,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Delete a season with all its scores, events and revisions."""
    if not yes:
        raise InvalidArgument(f"this deletes season {season} for good; add --yes to confirm")
    client = connect(context)
    # By its own id, since an alias may come to stand for another season.
    client.delete_season(season := client.get_season(season).season_id)
    if json:
        show_json(pb.DeleteSeasonResponse())
    else:
        say(f"Deleted season {season}.")


@commands.command()
def layout(context: typer.Context, season: SeasonId, json: Json = False) -> None:
    """Show a season's buckets and directory, and the shards that hold them."""
    client = connect(context)
    answer = client.layout(season)
    if json:
        show_json(answer)
        return
    rules = Legend(client, season).rules
    write = format_named(rules.score_format if rules else "").write
    rows = []
    for kind, pieces in (("bucket", answer.buckets), ("directory", answer.directory)):
        for number, piece in enumerate(pieces):
            score = optional(piece, "first_score")
            grouping = piece.first_grouping
            view = f"a group of {grouping}" if grouping else piece.first_region
            start = view, None if score is None else Number(write(score))
            rows.append((f"{kind} {number}", piece.members, *start, ", ".join(piece.shards)))
    show(table(["piece", "members", "from view", "from score", "shards"], rows))
    say(f"{counted(answer.total, 'player')}, version {answer.leaderboard_version}")


def _show_season(season: pb.Season, json: bool) -> None:
    if json:
        # The create, get, update and close responses all have this shape.
        show_json(pb.GetSeasonResponse(season=season))
    else:
        show_fields(season_fields(season))
