"""Scores and tie-breaks on the command line, where they are always in their text form."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1.seasons_pb2 import Season

_LIKE_A_SCORE = re.compile(r"[-+]?[.:\d]*\d[.:\d]*", re.ASCII)


def _written(text: str) -> str:
    """All that can be checked without the season's format."""
    if not _LIKE_A_SCORE.fullmatch(text := text.strip()):
        raise typer.BadParameter(f"{text!r} is not a score such as 1200, 7.587 or 1:29.179")
    return text


def bound_option(description: str) -> Any:
    return typer.Option(parser=_written, metavar="SCORE", help=description)


Score = Annotated[
    str,
    typer.Argument(
        metavar="SCORE",
        parser=_written,
        help="In the season's format, such as 1200, 7.587 or 1:29.179; may be negative.",
    ),
]
Tiebreaks = Annotated[
    list[str] | None,
    typer.Option(
        "--tiebreak",
        metavar="[NAME=]VALUE",
        help="One for each of the season's tie-breaks: by name, or in their order.",
    ),
]
Metadata = Annotated[
    str, typer.Option(metavar="TEXT", help="Kept with the entry, in a season with details.")
]


def parse_score(season: Season, text: str) -> int:
    try:
        return format_named(season.score_format).parse(text)
    except InvalidArgument as error:
        raise typer.BadParameter(str(error)) from None


def parse_tiebreaks(season: Season, words: Sequence[str] | None) -> list[int]:
    try:
        texts = _in_order(season, words or ())
        return [
            format_named(rule.format).parse(text.strip(), rule.name)
            for rule, text in zip(season.tiebreaks, texts, strict=True)
        ]
    except InvalidArgument as error:
        raise typer.BadParameter(str(error), param_hint="--tiebreak") from None


def _in_order(season: Season, words: Sequence[str]) -> list[str]:
    names = [rule.name for rule in season.tiebreaks]
    has = f"season {season.season_id} has " + (
        f"the tie-breaks {names}" if names else "no tie-breaks"
    )
    if len(words) != len(names):
        raise InvalidArgument(f"{has}, and the command gives {len(words)}")
    if not any("=" in word for word in words):
        return list(words)
    # A name may have "=" in it, and a value cannot.
    by_name = dict(word.rpartition("=")[::2] for word in words)
    if by_name.keys() != set(names):
        raise InvalidArgument(f"{has}: name each of them once, or name none")
    return [by_name[name] for name in names]
