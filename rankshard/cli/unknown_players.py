"""Catches a mistyped id before an admin's write makes a player of it."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from rankshard.cli.destinations import is_series
from rankshard.cli.terminal.output import warn
from rankshard.client.blocking import Client
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import Season

Anyway = Annotated[bool, typer.Option("--yes", help="Do not check that somebody has the id.")]

_EXACT = "Ids are exact, spaces and letter case included."
# A history takes a call for each id, and a board one for all.
_FEW_IDS = 20


def point_out(
    client: Client, destination: Season, players: Sequence[str], *, unless_banned: bool = False
) -> bool:
    """Says which ids have not played in the season, or in any open season of the series."""
    seasons = [destination]
    if is_series(destination):
        seasons = list(client.list_seasons(series=destination.series_id, state="open"))
    unknown = players
    for season in seasons:
        unknown = _unknown_to(client, season, unknown, unless_banned)
    for player in unknown:
        warn(f'Nobody in {destination.season_id} has the id "{player}". {_EXACT}')
    return bool(unknown)


def point_out_everywhere(client: Client, player: str) -> bool:
    profile = client.player(player)
    if is_unknown := not (profile.seasons or profile.banned or profile.erased):
        caveat = "Seasons in which the id is banned were not searched."
        warn(f'Nobody on an open board has the id "{player}". {_EXACT} {caveat}')
    return is_unknown


def ask(question: str, *, stops_scripts: bool = True) -> None:
    """Ends the command unless the answer is yes. With no terminal there is nobody to answer."""
    if sys.stdin and sys.stdin.isatty():
        print(f"{question}? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            return
    elif not stops_scripts:
        return
    warn("Nothing was changed. If the id is right, add --yes.")
    raise typer.Exit(1)


def _unknown_to(
    client: Client, season: Season, players: Sequence[str], unless_banned: bool
) -> Sequence[str]:
    """A history also tells of those who are banned or removed, and needs no board to be loaded."""
    if len(players) > _FEW_IDS or season.pruned:
        ranks = client.ranks(season.season_id, players).ranks
        players = [player for player, rank in zip(players, ranks, strict=True) if not rank]

    def is_known(player: str) -> bool:
        return any(
            _shows_a_player(item) or (unless_banned and item.action == pb.ACTION_BAN)
            for item in client.history(season.season_id, player)
        )

    return [player for player in players if not is_known(player)]


def _shows_a_player(item: pb.HistoryItem) -> bool:
    """An admin's write to a mistyped id leaves a history too."""
    took_a_score = (item.action, item.outcome) == (pb.ACTION_REMOVE, pb.OUTCOME_APPLIED)
    return item.action == pb.ACTION_SCORE or item.HasField("score_after") or took_a_score
