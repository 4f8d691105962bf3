"""top, rank, neighbors, friends, score-rank."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from rankshard.cli import options, scores
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.boards import describe_standing, describe_version, entry_table
from rankshard.cli.terminal.output import say, show, show_json, table, warn
from rankshard.cli.terminal.scores import Legend, describe_rest
from rankshard.cli.terminal.watching import Watch, refuse_with_watch, show_updates
from rankshard.cli.terminal.wording import safe
from rankshard.client.calls.reads import VersionOptions
from rankshard.limits import DEFAULT_PAGE, DEFAULT_RADIUS, MAX_PAGE, MAX_RADIUS
from rankshard.score_formats import format_named
from rankshard.v1 import leaderboard_pb2 as pb

commands = Commands()


@commands.command(rich_help_panel="Read")
def top(
    context: typer.Context,
    season: options.SeasonId,
    limit: Annotated[
        int, options.number_option("How many entries.", options.MAX_INT32)
    ] = DEFAULT_PAGE,
    start: Annotated[int | None, options.number_option("The first position.")] = None,
    from_rank: Annotated[
        int | None, options.number_option("The first rank, ties included.")
    ] = None,
    to_rank: Annotated[int | None, options.number_option("The last rank, ties included.")] = None,
    page_token: Annotated[str, typer.Option(metavar="TOKEN", help="From --json output.")] = "",
    region: options.Region = "",
    group: options.Group = "",
    version: options.Version = None,
    revision: options.Revision = None,
    max_staleness: options.MaxStaleness = None,
    watch: Watch = False,
    json: options.Json = False,
) -> None:
    """Show the top of a board, or any window of it."""
    client = options.connect(context)
    legend = Legend(client, season)
    if watch:
        refuse_with_watch(start=start, from_rank=from_rank, to_rank=to_rank, page_token=page_token)
        refuse_with_watch(version=version, revision=revision, max_staleness=max_staleness)
        updates = client.watch_top(season, limit, region=region, group=group)
        show_updates(updates, lambda update: _table(update.entries, legend), season, is_json=json)
        return
    page = client.top(
        season,
        limit,
        start=start or 0,
        from_rank=from_rank or 0,
        to_rank=to_rank or 0,
        page_token=page_token,
        region=region,
        group=group,
        **_choose(version, revision, max_staleness),
    )
    _show_entries(page, legend, json)
    if to_rank and page.next_page_token and not json:
        warn(f"More players have these ranks than the {limit:,} shown. Raise --limit.")


@commands.command(rich_help_panel="Read")
def rank(
    context: typer.Context,
    season: options.SeasonId,
    player: options.PlayerId,
    region: options.Region = "",
    group: options.Group = "",
    version: options.Version = None,
    revision: options.Revision = None,
    max_staleness: options.MaxStaleness = None,
    watch: Watch = False,
    json: options.Json = False,
) -> None:
    """Show a player's rank and score."""
    client = options.connect(context)
    legend = Legend(client, season)
    if watch:
        refuse_with_watch(version=version, revision=revision, max_staleness=max_staleness)
        updates = client.watch_rank(season, player, region=region, group=group)
        show_updates(updates, partial(_draw_standing, legend), season, is_json=json)
        return
    choice = _choose(version, revision, max_staleness)
    answer = client.rank(season, player, region=region, group=group, **choice)
    if json:
        show_json(answer)
    else:
        say(describe_standing(answer.entry))
        for rest in _rest(answer.entry, legend):
            show(rest)
        say(describe_version(answer, legend.season))


@commands.command(rich_help_panel="Read")
def neighbors(
    context: typer.Context,
    season: options.SeasonId,
    player: options.PlayerId,
    radius: Annotated[
        int, options.number_option("Entries on each side.", MAX_RADIUS, 0)
    ] = DEFAULT_RADIUS,
    top: Annotated[int, options.number_option("Show this many of the top too.", MAX_PAGE, 0)] = 0,
    region: options.Region = "",
    group: options.Group = "",
    version: options.Version = None,
    revision: options.Revision = None,
    max_staleness: options.MaxStaleness = None,
    json: options.Json = False,
) -> None:
    """Show a player and those on each side."""
    choice = _choose(version, revision, max_staleness)
    client = options.connect(context)
    legend = Legend(client, season)
    answer = client.neighbors(season, player, radius, top=top, region=region, group=group, **choice)
    if answer.top_entries and not json:
        show(_table(answer.top_entries, legend, player))
        say("")
    _show_entries(answer, legend, json, player)


@commands.command(rich_help_panel="Read")
def friends(
    context: typer.Context,
    season: options.SeasonId,
    players: options.PlayerIds,
    version: options.Version = None,
    revision: options.Revision = None,
    max_staleness: options.MaxStaleness = None,
    json: options.Json = False,
) -> None:
    """Rank some players among themselves."""
    client = options.connect(context)
    answer = client.friends(season, players, **_choose(version, revision, max_staleness))
    _show_entries(answer, Legend(client, season), json)
    if absent := set(players) - {entry.player_id for entry in answer.entries}:
        warn(f"Not on the board: {', '.join(sorted(absent))}")


@commands.command(rich_help_panel="Read")
def score_rank(
    context: typer.Context,
    season: options.SeasonId,
    score: scores.Score,
    tiebreaks: scores.Tiebreaks = None,
    region: options.Region = "",
    group: options.Group = "",
    version: options.Version = None,
    revision: options.Revision = None,
    max_staleness: options.MaxStaleness = None,
    json: options.Json = False,
) -> None:
    """Show the rank that a score would get."""
    choice = _choose(version, revision, max_staleness)
    client = options.connect(context)
    legend = Legend(client, season)
    if rules := legend.rules:
        count, rest = scores.parse_score(rules, score), scores.parse_tiebreaks(rules, tiebreaks)
        answer = client.score_rank(
            season, count, tiebreaks=rest, region=region, group=group, **choice
        )
        score = format_named(rules.score_format).write(count)
    else:
        # The gateway can read the text, though not a tie-break's name.
        answer = client.score_rank(
            season, score, tiebreaks=tiebreaks or (), region=region, group=group, **choice
        )
    if json:
        show_json(answer)
    else:
        say(f"A score of {score} would be rank {answer.rank}")
        say(describe_version(answer, legend.season))


def _draw_standing(legend: Legend, update: pb.WatchRankResponse) -> RenderableType:
    if not update.HasField("entry"):
        return Text("Not on the board")
    return Group(Text(safe(describe_standing(update.entry))), *_rest(update.entry, legend))


def _rest(entry: pb.Entry, legend: Legend) -> list[Table]:
    """A table of its tie-breaks, tier and details, if it has any."""
    rows = describe_rest(entry, legend.tiebreak_names([entry]))
    return [table(["", ""], [(name, str(value)) for name, value in rows])] if rows else []


def _table(entries: Sequence[pb.Entry], legend: Legend, player_id: str = "") -> Table:
    return entry_table(entries, player_id, legend.tiebreak_names(entries))


def _choose(
    version: int | None, revision: int | None, max_staleness: timedelta | None
) -> VersionOptions:
    return {"version": version or 0, "revision": revision or 0, "max_staleness": max_staleness}


def _show_entries(
    answer: pb.GetTopResponse | pb.GetNeighborsResponse | pb.GetFriendsResponse,
    legend: Legend,
    json: bool,
    player_id: str = "",
) -> None:
    if json:
        show_json(answer)
    else:
        show(_table(answer.entries, legend, player_id))
        say(describe_version(answer, legend.season))
