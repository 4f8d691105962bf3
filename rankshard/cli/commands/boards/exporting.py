"""export."""

import hashlib
import sys
from typing import Annotated

import typer

from rankshard.cli.options import Group, Region, Revision, SeasonId, Version, connect
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.output import progress_bar, warn
from rankshard.cli.terminal.wording import counted
from rankshard.cli.transfer.export_formats import Format, encode, needs_rules
from rankshard.errors import SeasonNotFinal, Unavailable
from rankshard.v1.seasons_pb2 import Season

commands = Commands()


@commands.command(rich_help_panel="Scores")
def export(
    context: typer.Context,
    season: SeasonId,
    form: Annotated[
        Format, typer.Option("--format", help="JSON Lines is exact. CSV suits a spreadsheet.")
    ] = "jsonl",
    revision: Revision = None,
    live: Annotated[
        bool, typer.Option("--live", help="Allow a season that is not FINAL: not for rewards.")
    ] = False,
    region: Region = "",
    group: Group = "",
    group_by: Annotated[
        str,
        typer.Option(metavar="NAME", help="List this grouping's groups, each ranked on its own."),
    ] = "",
    version: Version = None,
) -> None:
    """Write a whole board to standard output, one entry a line.

    The count and the output's SHA-256 go to standard error.
    """
    client = connect(context)
    rules = Season()
    runs = client.export(
        season,
        live=live,
        region=region,
        group=group,
        group_by=group_by,
        revision=revision or 0,
        version=version or 0,
    )
    digest = hashlib.sha256()
    entries = 0
    bar = progress_bar()
    bar.disable |= sys.stdout.isatty()
    try:
        with bar:
            task = bar.add_task("Exporting", total=None)
            for number, run in enumerate(runs):
                # A plain board can thus be exported while the ledger is down.
                if not number and needs_rules(run):
                    rules = client.get_season(run.season_id or season)
                data = encode(run, rules, form, is_first=not number, group_by=group_by)
                sys.stdout.buffer.write(data)
                digest.update(data)
                entries += len(run.player_ids)
                bar.update(task, completed=entries, total=run.total)
    except SeasonNotFinal:
        raise SeasonNotFinal(
            f"season {season} is not FINAL, so its ranks may change; --live exports it as it stands"
        ) from None
    sys.stdout.buffer.flush()
    if entries != run.total:
        raise Unavailable(f"the export has {entries:,} of {run.total:,} entries; run it again")
    source = f"revision {run.revision}" if run.revision else f"version {run.leaderboard_version}"
    if not run.revision:
        source += " (not FINAL, and stale)" if run.stale else " (not FINAL)"
    if run.season_id not in ("", season):
        source += f" of season {run.season_id}"
    warn(f"{counted(entries, 'entry', 'entries')} of {source}, sha256 {digest.hexdigest()}")
