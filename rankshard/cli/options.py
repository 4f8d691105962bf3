"""The arguments and options that several commands share, and the connection that they make."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, TypeVar

import typer

from rankshard.cli.values import parse_duration, parse_time
from rankshard.client.blocking import Client
from rankshard.errors import InvalidArgument, RankshardError
from rankshard.limits import MAX_SCORE

Value = TypeVar("Value")

MAX_INT32 = 2**31 - 1
# Long enough for a gateway to be restarted, and short enough to report a wrong address promptly.
_CONNECT_SECONDS = 3.0
_COMPLETION_SECONDS = 1.0


@dataclass(frozen=True)
class Connection:
    """The options given before the command's name."""

    address: str | None
    timeout: float


def connect(context: typer.Context) -> Client:
    """A client that is closed when the command ends."""
    given: Connection = context.obj
    client = Client(given.address, timeout=given.timeout, connect_timeout=_CONNECT_SECONDS)
    return context.with_resource(client)


def parser(parse: Callable[[str], Value]) -> Callable[[str], Value]:
    """Typer would drop a ValueError's message."""

    def convert(text: str) -> Value:
        try:
            return parse(text)
        except (ValueError, InvalidArgument) as error:
            raise typer.BadParameter(str(error)) from None

    return convert


def time_option(description: str) -> Any:
    return typer.Option(parser=parser(parse_time), metavar="TIME", help=description)


def duration_option(description: str) -> Any:
    return typer.Option(parser=parser(parse_duration), metavar="DURATION", help=description)


def number_option(description: str, highest: int = MAX_SCORE, lowest: int = 1) -> Any:
    """Checked by a parser, since Typer would print the whole range in the help."""
    return typer.Option(parser=_number_parser(lowest, highest), metavar="N", help=description)


def _number_parser(lowest: int, highest: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        with suppress(ValueError):
            if lowest <= int(text) <= highest:
                return int(text)
        raise typer.BadParameter(f"{text!r} is not a whole number from {lowest} to {highest}")

    return number


def _complete_season(incomplete: str) -> list[str]:
    with suppress(RankshardError), Client(timeout=_COMPLETION_SECONDS) as client:
        return [season.season_id for season in client.list_seasons(prefix=incomplete)]
    return []


def _complete_series(incomplete: str) -> list[str]:
    with suppress(RankshardError), Client(timeout=_COMPLETION_SECONDS) as client:
        return [series.series_id for series in client.list_series(prefix=incomplete)]
    return []


def _complete_either(incomplete: str) -> list[str]:
    return _complete_series(incomplete) + _complete_season(incomplete)


def _with_colon(group: str) -> str:
    """A grouping's name has neither sign, so NAME=VALUE can stand for NAME:VALUE."""
    return re.sub("[:=]", ":", group, count=1)


def parse_groups(words: Sequence[str] | None) -> dict[str, str]:
    groups: dict[str, str] = {}
    for word in words or ():
        name, _, value = _with_colon(word).partition(":")
        if not name or not value:
            raise typer.BadParameter(f"{word!r} is not like country:jp", param_hint="--group")
        if groups.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name!r} is given two values", param_hint="--group")
    return groups


SeasonId = Annotated[
    str,
    typer.Argument(
        metavar="SEASON",
        help="A season's id, or one like SERIES.daily or SERIES.daily.previous.",
        autocompletion=_complete_season,
    ),
]
SeriesId = Annotated[
    str, typer.Argument(metavar="ID", help="The series' id.", autocompletion=_complete_series)
]
SeasonOrSeries = Annotated[
    str,
    typer.Argument(
        metavar="SEASON", help="The id of a season or a series.", autocompletion=_complete_either
    ),
]
PlayerId = Annotated[str, typer.Argument(metavar="PLAYER", help="The player's id.")]
PlayerIds = Annotated[list[str], typer.Argument(metavar="PLAYER...", help="The players' ids.")]

Json = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]
Region = Annotated[str, typer.Option(metavar="NAME", help="Read this region's view.")]
Group = Annotated[
    str,
    typer.Option(
        parser=_with_colon,
        metavar="NAME[:VALUE]",
        help="Read a group, as in country:jp. About one player, a name alone means their own.",
    ),
]
Groups = Annotated[
    list[str] | None,
    typer.Option("--group", metavar="NAME:VALUE", help="As in country:jp. Once for each grouping."),
]
Prefix = Annotated[str, typer.Option(metavar="TEXT", help="Only those whose ids begin so.")]
Yes = Annotated[bool, typer.Option("--yes", help="Confirm. There is no way back.")]
Version = Annotated[int | None, number_option("Read this earlier version.")]
Revision = Annotated[int | None, number_option("Read this revision of a FINAL season.", MAX_INT32)]
MaxStaleness = Annotated[
    timedelta | None, duration_option("Fail if the board is further behind than this, as in 2s.")
]
CompletedAt = Annotated[datetime | None, time_option("When the score was reached. Now by default.")]
ScoreVersion = Annotated[
    int | None, typer.Option(metavar="N", help="Counts only if above the player's highest so far.")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. Kept for the audit.")]
Evidence = Annotated[str, typer.Option(metavar="TEXT", help="Needed on a FINAL season.")]
Approver = Annotated[str, typer.Option(metavar="NAME", help="Needed on a FINAL season.")]
RequestId = Annotated[
    str, typer.Option(metavar="ID", help="Makes a repeat harmless. Random by default.")
]
