"""series create, list, show, update, stop, delete."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from rankshard.cli import options
from rankshard.cli.parsing import Commands
from rankshard.cli.rule_options import (
    ClearTiers,
    Grace,
    PublicTop,
    Tiers,
    new_tiers,
    split_names,
    warn_of_empty_tiers,
    with_rule_options,
)
from rankshard.cli.terminal.output import say, show, show_fields, show_json
from rankshard.cli.terminal.seasons import current_table, series_fields, series_table
from rankshard.client.rules import Rules
from rankshard.errors import InvalidArgument, SeasonNotFound
from rankshard.limits import MAX_SERIES_ID
from rankshard.v1 import series_pb2 as pb

commands = Commands(help="Run boards that make their own seasons.", no_args_is_help=True)

Keep = Annotated[
    int | None,
    options.number_option(
        "Delete all but so many earlier seasons of each period.", options.MAX_INT32
    ),
]


@commands.command()
@with_rule_options
def create(
    context: typer.Context,
    series: Annotated[
        str, typer.Argument(metavar="ID", help=f"1 to {MAX_SERIES_ID} of a-z 0-9 _ - .")
    ],
    *,
    periods: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Of daily, weekly, monthly, all-time, and durations such as 14d."
        ),
    ],
    reset: Annotated[
        str, typer.Option(metavar="HH:MM", help="When a day begins.", show_default="00:00")
    ] = "",
    time_zone: Annotated[
        str, typer.Option(metavar="ZONE", help="As in Asia/Tokyo.", show_default="UTC")
    ] = "",
    week_starts: Annotated[
        str, typer.Option(metavar="DAY", help="mon to sun.", show_default="mon")
    ] = "",
    starts_at: Annotated[
        datetime | None,
        options.time_option("Earlier results do not count, and durations run from it."),
    ] = None,
    keep: Keep = None,
    rules: Rules,
    json: options.Json = False,
) -> None:
    """Create a series. Repeating an identical create succeeds."""
    client = options.connect(context)
    created = client.create_series(
        series,
        periods=split_names(periods),
        reset=reset,
        time_zone=time_zone,
        week_starts=week_starts,
        starts_at=starts_at,
        keep=keep,
        **rules,
    )
    for season in created.current:
        # A very short one may be gone already.
        with suppress(SeasonNotFound):
            client.top(season.season_id, 1)
    _show_series(created, json)
    warn_of_empty_tiers(created.rules)


@commands.command("list")
def list_series(
    context: typer.Context, prefix: options.Prefix = "", json: options.Json = False
) -> None:
    """List the series."""
    found = list(options.connect(context).list_series(prefix=prefix))
    if json:
        show_json(pb.ListSeriesResponse(series=found))
    elif found:
        show(series_table(found))
    elif prefix:
        say("No series matches.")
    else:
        say("There are no series. `rankshard series create ID --periods daily` makes one.")


@commands.command("show")
def show_series(
    context: typer.Context, series: options.SeriesId, json: options.Json = False
) -> None:
    """Show a series' schedule and rules, and the seasons under way."""
    _show_series(options.connect(context).get_series(series), json)


@commands.command()
def update(
    context: typer.Context,
    series: options.SeriesId,
    keep: Keep = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Delete no more seasons.")] = False,
    grace: Grace = None,
    tiers: Tiers = None,
    clear_tiers: ClearTiers = False,
    public_top: PublicTop = None,
    json: options.Json = False,
) -> None:
    """Change what is kept, the public top, or the grace or tiers of OPEN and later seasons."""
    if (keep, grace, public_top) == (None, None, None) and not (keep_all or tiers or clear_tiers):
        raise InvalidArgument(
            "nothing to change; give --keep, --keep-all, --grace, --tier, --clear-tiers "
            "or --public-top"
        )
    if keep and keep_all:
        raise InvalidArgument("give --keep or --keep-all, not both")
    wanted_tiers = new_tiers(tiers, clear_tiers)
    updated = options.connect(context).update_series(
        series,
        keep=keep,
        clear_keep=keep_all,
        grace=grace,
        tiers=wanted_tiers,
        public_top=public_top,
    )
    _show_series(updated, json)
    if tiers:
        warn_of_empty_tiers(updated.rules)


@commands.command()
def stop(context: typer.Context, series: options.SeriesId, json: options.Json = False) -> None:
    """Begin no more seasons. Those under way run to their end."""
    _show_series(options.connect(context).stop_series(series), json)


@commands.command()
def delete(
    context: typer.Context,
    series: options.SeriesId,
    yes: options.Yes = False,
    json: options.Json = False,
) -> None:
    """Delete a series with all its seasons."""
    if not yes:
        raise InvalidArgument(
            f"this deletes series {series} and all its seasons for good; add --yes to confirm"
        )
    options.connect(context).delete_series(series)
    if json:
        show_json(pb.DeleteSeriesResponse())
    else:
        say(f"Deleted series {series}.")


def _show_series(series: pb.Series, json: bool) -> None:
    if json:
        # The create, get, update and stop responses all have this shape.
        show_json(pb.GetSeriesResponse(series=series))
        return
    show_fields(series_fields(series))
    if series.current:
        print()
        show(current_table(series.current))
