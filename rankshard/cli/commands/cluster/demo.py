"""demo."""

import random
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Annotated

from rich.console import Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from rankshard.cli.interruption import until_interrupted
from rankshard.cli.local.cluster import LocalCluster
from rankshard.cli.options import number_option
from rankshard.cli.parsing import Commands
from rankshard.cli.terminal.boards import describe_standing, describe_version, entry_table
from rankshard.cli.terminal.output import console, say, show
from rankshard.client.blocking import Client
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.scores_pb2 import ScoreEvent

commands = Commands()

_SERIES = "demo"
# The first is short enough to be seen to reset.
_PERIODS = ("30s", "daily", "all-time")
_SPRINT, _ALL_TIME = f"{_SERIES}.{_PERIODS[0]}", f"{_SERIES}.{_PERIODS[-1]}"
_COUNTRIES = ("br", "de", "jp", "ng", "us")
_PLAYERS = 5_000
_FOLLOWED = 42
_ROUNDS_WITHOUT_TERMINAL = 3
_RADIUS = 2


@commands.command(rich_help_panel="Run")
def demo(
    rounds: Annotated[
        int | None,
        number_option("End after this many. By default at Ctrl-C, or after 3 with no terminal."),
    ] = None,
) -> None:
    """Start a throw-away cluster, and watch a series being played on it."""
    is_watched = sys.stdout.isatty()
    if not is_watched:
        rounds = rounds or _ROUNDS_WITHOUT_TERMINAL
    say("Starting a gateway, a coordinator and two shards...")
    with (
        until_interrupted(),
        tempfile.TemporaryDirectory(prefix="rankshard-demo-") as folder,
        LocalCluster(Path(folder)) as cluster,
        cluster.client() as client,
    ):
        client.create_series(
            _SERIES,
            periods=_PERIODS,
            starts_at=datetime.now(UTC),
            keep=2,
            grace=5,
            operator="sum",
            group_by=["country"],
            league_size=30,
        )
        # The key is safe to print, since it dies with the demo.
        say("Console: {RANKSHARD_HTTP}/console#key={RANKSHARD_KEY}".format(**cluster.variables))
        pictures = islice(_play(client), rounds)
        if is_watched:
            say("Ctrl-C ends the demo. Meanwhile, in another terminal:")
            say(f"  export RANKSHARD_DATA={shlex.quote(folder)}")
            say(f"  rankshard top {_SERIES}.daily --group country:jp")
            say(f"  rankshard player show {_handle(_FOLLOWED)}")
            with Live(console=console(), auto_refresh=False) as live:
                for picture in pictures:
                    live.update(picture, refresh=True)
        else:
            for picture in pictures:
                show(picture)
        client.close_season(_ALL_TIME)
        final = client.top(_ALL_TIME, 1)
        print()
        say(f"Closed {_ALL_TIME}, and reconciled it: {describe_version(final)}")
    say("The demo's cluster is gone. `rankshard up` runs one that keeps its scores.")


def _play(client: Client) -> Iterator[Group]:
    chance = random.Random(0)
    for number in count(1):
        # Everyone plays in the first round, and a fifth of the players in each later one.
        others = range(_PLAYERS) if number == 1 else chance.sample(range(_PLAYERS), _PLAYERS // 5)
        events = [
            ScoreEvent(
                player_id=_handle(player),
                score=max(1, round(chance.gauss(500, 150))),
                groups={"country": _COUNTRIES[player % len(_COUNTRIES)]},
            )
            for player in sorted({*others, _FOLLOWED})
        ]
        token = client.apply_scores(_SERIES, events).write_token
        yield _picture(client, f"Round {number}: {len(events):,} results", token)


def _picture(client: Client, title: str, token: str) -> Group:
    followed, rows = _handle(_FOLLOWED), 2 * _RADIUS + 1
    top = client.top(_ALL_TIME, rows, after=token)
    version = top.leaderboard_version
    own = client.rank(_ALL_TIME, followed, version=version)
    country, league = (
        client.neighbors(_ALL_TIME, followed, _RADIUS, group=grouping, version=version)
        for grouping in ("country", "league")
    )
    sprint = client.top(_SPRINT, rows, after=token)
    return Group(
        "",
        Text(f"{title}. {describe_version(top)}", style="bold"),
        _side_by_side({top.season_id: top.entries, sprint.season_id: sprint.entries}),
        _side_by_side(
            {f"{each.group}, of {each.total:,}": each.entries for each in (country, league)}
        ),
        Text(describe_standing(own.entry), style="cyan"),
    )


def _side_by_side(boards: Mapping[str, Sequence[Entry]]) -> Table:
    both = Table(*boards, box=None, pad_edge=False, padding=(0, 3))
    both.add_row(*(entry_table(entries, _handle(_FOLLOWED)) for entries in boards.values()))
    return both


def _handle(player: int) -> str:
    return f"player-{player:04}"
