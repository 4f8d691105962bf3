"""season create, list, show, update, close, prune, delete, layout."""

from datetime import datetime, timedelta
from typing import Annotated

import typer

from rankshard.cli.options import Json, SeasonId, connect, duration_option, parser, time_option
from rankshard.cli.parsing import Commands
from rankshard.cli.scores import bound_option
from rankshard.cli.terminal.output import (
    progress_bar,
    say,
    show,
    show_fields,
    show_json,
    table,
    warn,
)
from rankshard.cli.terminal.scores import Legend
from rankshard.cli.terminal.seasons import season_fields, season_table
from rankshard.cli.terminal.wording import Number, counted, optional
from rankshard.client.arguments import OperatorName, OrderName, TiesName
from rankshard.client.rules import parse_tiebreak, parse_tier
from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

commands = Commands(help="Create seasons and take them through their life.", no_args_is_help=True)

EndsAt = Annotated[datetime | None, time_option("Results completed from then on do not count.")]
Grace = Annotated[
    timedelta | None, duration_option("How long after the end results may arrive. 5m at first.")
]
Tiers = Annotated[
    list[pb.Tier] | None,
    typer.Option(
        "--tier",
        parser=parser(parse_tier),
        metavar="NAME:KIND:VALUE",
        help="As in gold:rank:10, silver:percent:5 or bronze:score:1200. Up to 16, best first.",
    ),
]


@commands.command()
def create(
    context: typer.Context,
    season: Annotated[str, typer.Argument(metavar="ID", help="1 to 64 of a-z 0-9 _ - .")],
    order: Annotated[OrderName, typer.Option(help="With asc, lower is better.")] = "desc",
    operator: Annotated[
        OperatorName, typer.Option(help="How a player's events make their score.")
    ] = "best",
    ties: Annotated[
        TiesName,
        typer.Option(help="Equals rank 1 2 2 4 (shared), 1 2 2 3 (dense), or by who came first."),
    ] = "shared",
    score_format: Annotated[
        str,
        typer.Option(
            parser=parser(lambda name: format_named(name, "the format").name),
            metavar="FORMAT",
            help="whole, decimal1 to decimal9, time, or time1 to time6.",
        ),
    ] = "whole",
    tiebreaks: Annotated[
        list[pb.Tiebreak] | None,
        typer.Option(
            "--tiebreak",
            parser=parser(parse_tiebreak),
            metavar="NAME:ORDER[:FORMAT]",
            help="Parts equal scores, as in fouls:asc or q2:asc:time3. Up to 4, in order.",
        ),
    ] = None,
    min_score: Annotated[str | None, bound_option("Refuse lower scores.")] = None,
    max_score: Annotated[str | None, bound_option("Refuse higher scores.")] = None,
    min_total: Annotated[str | None, bound_option("Under sum, refuse a lower total.")] = None,
    max_total: Annotated[str | None, bound_option("Under sum, refuse a higher total.")] = None,
    details: Annotated[
        bool,
        typer.Option("--details", help="Keep the metadata, id and time of each entry's event."),
    ] = False,
    tiers: Tiers = None,
    regions: Annotated[str, typer.Option(metavar="A,B", help="Each gets a view of its own.")] = "",
    starts_at: Annotated[
        datetime | None, time_option("Earlier results do not count. As in 2030-01-31T18:00:00Z.")
    ] = None,
    ends_at: EndsAt = None,
    grace: Grace = None,
    json: Json = False,
) -> None:
    """Create a season. Repeating an identical create succeeds."""
    client = connect(context)
    created = client.create_season(
        season,
        order=order,
        operator=operator,
        ties=ties,
        score_format=score_format,
        tiebreaks=tiebreaks or (),
        min_score=min_score,
        max_score=max_score,
        min_total=min_total,
        max_total=max_total,
        details=details,
        tiers=tiers or (),
        regions=[name.strip() for name in regions.split(",")] if regions else [],
        starts_at=starts_at,
        ends_at=ends_at,
        grace=grace,
    )
    client.top(season, 1)
    _show_season(created, json)
    _warn_of_empty_tiers(created)


@commands.command("list")
def list_seasons(context: typer.Context, json: Json = False) -> None:
    """List the seasons."""
    seasons = list(connect(context).list_seasons())
    if json:
        show_json(pb.ListSeasonsResponse(seasons=seasons))
    elif seasons:
        show(season_table(seasons))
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
    clear_tiers: Annotated[bool, typer.Option("--clear-tiers", help="Have no tiers.")] = False,
    json: Json = False,
) -> None:
    """Change the end, the grace or the tiers of an OPEN season. New tiers replace all the old."""
    if ends_at is None and grace is None and not (no_end or tiers or clear_tiers):
        raise InvalidArgument(
            "nothing to change; give --ends-at, --no-end, --grace, --tier or --clear-tiers"
        )
    if ends_at and no_end:
        raise InvalidArgument("give --ends-at or --no-end, not both")
    if tiers and clear_tiers:
        raise InvalidArgument("give --tier or --clear-tiers, not both")
    updated = connect(context).update_season(
        season,
        ends_at=ends_at,
        grace=grace,
        clear_ends_at=no_end,
        tiers=[] if clear_tiers else tiers or None,
    )
    _show_season(updated, json)
    if tiers:
        _warn_of_empty_tiers(updated)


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
    yes: Annotated[bool, typer.Option("--yes", help="Confirm. There is no way back.")] = False,
    json: Json = False,
) -> None:
    """Delete a season with all its scores, events and revisions."""
    if not yes:
        raise InvalidArgument(f"this deletes season {season} for good; add --yes to confirm")
    connect(context).delete_season(season)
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
            start = piece.first_region, None if score is None else Number(write(score))
            rows.append((f"{kind} {number}", piece.members, *start, ", ".join(piece.shards)))
    show(table(["piece", "members", "from region", "from score", "shards"], rows))
    say(f"{counted(answer.total, 'player')}, version {answer.leaderboard_version}")


def _warn_of_empty_tiers(season: pb.Season) -> None:
    # The more that a tier takes, the higher its bound times this.
    signs = {"rank": 1, "percent": 1, "score": 1 if season.order == pb.ORDER_ASC else -1}
    for kind, sign in signs.items():
        widest = None
        for tier in (each for each in season.tiers if optional(each, kind) is not None):
            if widest is None or sign * getattr(tier, kind) > sign * getattr(widest, kind):
                widest = tier
            else:
                warn(
                    f"warning: nobody can be in tier {tier.name}, since {widest.name} comes first "
                    "and takes them all; give the best tier first"
                )


def _show_season(season: pb.Season, json: bool) -> None:
    if json:
        # The create, get, update and close responses all have this shape.
        show_json(pb.GetSeasonResponse(season=season))
    else:
        show_fields(season_fields(season))
