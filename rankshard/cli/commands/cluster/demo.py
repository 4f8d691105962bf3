"""demo."""

import random
import shlex
import sys
import tempfile
from collections.abc import Iterator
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
from rankshard.v1.scores_pb2 import ScoreEvent

commands = Commands()

_SEASON = "demo"
_REGIONS = ("americas", "asia", "europe")
_PLAYERS = 5_000
_FOLLOWED = 42
_ROUNDS_WITHOUT_TERMINAL = 3
_RADIUS = 3


@commands.command(rich_help_panel="Run")
def demo(
    rounds: Annotated[
        int | None,
        number_option("End after this many. By default at Ctrl-C, or after 3 with no terminal."),
    ] = None,
) -> None:
    """Start a throw-away cluster, and watch a season being played on it."""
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
        client.create_season(_SEASON, operator="sum", regions=_REGIONS)
        # The key is safe to print, since it dies with the demo.
        say("Console: {RANKSHARD_HTTP}/console#key={RANKSHARD_KEY}".format(**cluster.variables))
        pictures = islice(_play(client), rounds)
        if is_watched:
            say("Ctrl-C ends the demo. Meanwhile, in another terminal:")
            say(f"  RANKSHARD_DATA={shlex.quote(folder)} rankshard top {_SEASON} --region asia")
            with Live(console=console(), auto_refresh=False) as live:
                for picture in pictures:
                    live.update(picture, refresh=True)
        else:
            for picture in pictures:
                show(picture)
        client.close_season(_SEASON)
        final = client.top(_SEASON, 1)
        print()
        say(f"Closed and reconciled against the ledger: {describe_version(final)}")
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
                region=_REGIONS[player % len(_REGIONS)],
            )
            for player in sorted({*others, _FOLLOWED})
        ]
        token = client.apply_scores(_SEASON, events).write_token
        yield _picture(client, f"Round {number}: {len(events):,} results", token)


def _picture(client: Client, title: str, token: str) -> Group:
    followed = _handle(_FOLLOWED)
    top = client.top(_SEASON, 2 * _RADIUS + 1, after=token)
    own = client.rank(_SEASON, followed, version=top.leaderboard_version)
    around = client.neighbors(_SEASON, followed, _RADIUS, version=top.leaderboard_version)
    boards = Table("The top", f"Around {followed}", box=None, pad_edge=False, padding=(0, 3))
    boards.add_row(entry_table(top.entries, followed), entry_table(around.entries, followed))
    heading = Text(f"{title}. {describe_version(top)}", style="bold")
    return Group("", heading, boards, Text(describe_standing(own.entry), style="cyan"))


def _handle(player: int) -> str:
    return f"player-{player:04}"
