"""season create, list, show, update, close, prune, delete, layout."""

from datetime import datetime, timedelta
from typing import Annotated

import typer

from rankshard.cli.options import Json, SeasonId, connect, duration_option, time_option
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, say, show, show_fields, show_json, table
from rankshard.cli.terminal.wording import counted, moment, optional, short_name
from rankshard.client.arguments import OperatorName, OrderName, TiesName
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.v1 import seasons_pb2 as pb

commands = Commands(help="Create seasons and take them through their life.", no_args_is_help=True)

EndsAt = Annotated[datetime | None, time_option("Results completed from then on do not count.")]
Grace = Annotated[
    timedelta | None, duration_option("How long after the end results may arrive. 5m at first.")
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
        TiesName, typer.Option(help="Equals share a rank, or the first to the score wins.")
    ] = "shared",
    min_score: Annotated[int | None, typer.Option(metavar="N", help="Refuse lower scores.")] = None,
    max_score: Annotated[
        int | None, typer.Option(metavar="N", help="Refuse higher scores.")
    ] = None,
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
        min_score=min_score,
        max_score=max_score,
        regions=[name.strip() for name in regions.split(",")] if regions else [],
        starts_at=starts_at,
        ends_at=ends_at,
        grace=grace,
    )
    client.top(season, 1)
    _show_season(created, json)


@commands.command("list")
def list_seasons(context: typer.Context, json: Json = False) -> None:
    """List the seasons."""
    seasons = list(connect(context).list_seasons())
    if json:
        show_json(pb.ListSeasonsResponse(seasons=seasons))
    elif seasons:
        headers = ["season", "state", "revision", "order", "operator", "ties", "ends at"]
        show(
            table(headers, [[fields[name] for name in headers] for fields in map(_fields, seasons)])
        )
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
    json: Json = False,
) -> None:
    """Change the end or the grace of an OPEN season."""
    if ends_at is None and grace is None and not no_end:
        raise InvalidArgument("nothing to change; give --ends-at, --no-end or --grace")
    if ends_at and no_end:
        raise InvalidArgument("give --ends-at or --no-end, not both")
    client = connect(context)
    updated = client.update_season(season, ends_at=ends_at, grace=grace, clear_ends_at=no_end)
    _show_season(updated, json)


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
    answer = connect(context).layout(season)
    if json:
        show_json(answer)
        return
    rows = []
    for kind, pieces in (("bucket", answer.buckets), ("directory", answer.directory)):
        for number, piece in enumerate(pieces):
            start = piece.first_region, optional(piece, "first_score")
            rows.append((f"{kind} {number}", piece.members, *start, ", ".join(piece.shards)))
    show(table(["piece", "members", "from region", "from score", "shards"], rows))
    say(f"{counted(answer.total, 'player')}, version {answer.leaderboard_version}")


def _show_season(season: pb.Season, json: bool) -> None:
    if json:
        # The create, get, update and close responses all have this shape.
        show_json(pb.GetSeasonResponse(season=season))
    else:
        show_fields(_fields(season))


def _fields(season: pb.Season) -> dict[str, object]:
    lowest, highest = optional(season, "min_score"), optional(season, "max_score")
    return {
        "season": season.season_id,
        "state": short_name(pb.State, season.state),
        "problem": season.problem,
        "revision": season.revision or "",
        "order": short_name(pb.Order, season.order).lower(),
        "operator": short_name(pb.Operator, season.operator).lower(),
        "ties": short_name(pb.Ties, season.ties).lower(),
        "min score": "" if lowest in (None, MIN_SCORE) else lowest,
        "max score": "" if highest in (None, MAX_SCORE) else highest,
        "regions": ", ".join(season.regions),
        "starts at": moment(season.starts_at),
        "ends at": moment(season.ends_at),
        "grace": season.grace.ToJsonString(),
        "created at": moment(season.created_at),
        "events": "pruned" if season.pruned else "",
    }
