"""The options for the rules that seasons and series share."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Annotated, Any

import typer

from rankshard.cli.options import MAX_INT32, duration_option, number_option, parser
from rankshard.cli.scores import bound_option
from rankshard.cli.terminal.output import warn
from rankshard.cli.terminal.wording import optional
from rankshard.client.arguments import OperatorName, OrderName, TiesName
from rankshard.client.rules import Rules, parse_tiebreak, parse_tier
from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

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
ClearTiers = Annotated[bool, typer.Option("--clear-tiers", help="Have no tiers.")]
PublicTop = Annotated[
    int | None,
    number_option("Anyone may read so many of the first entries. 0 for nobody.", MAX_INT32, 0),
]


def _to_rules(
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
    group_by: Annotated[
        str,
        typer.Option(
            metavar="A,B", help="Up to 4 groupings, such as country. Each group is a view."
        ),
    ] = "",
    league_size: Annotated[
        int | None, number_option("Place players in leagues of up to so many.", MAX_INT32)
    ] = None,
    public_top: PublicTop = None,
    grace: Grace = None,
) -> Rules:
    return Rules(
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
        regions=split_names(regions),
        group_by=split_names(group_by),
        league_size=league_size or 0,
        public_top=public_top or 0,
        grace=grace,
    )


def with_rule_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer all those options in place of the command's parameter `rules`."""
    options = inspect.signature(_to_rules).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        rules = _to_rules(**{name: given.pop(name) for name in options})
        command(rules=rules, **given)

    parameters = [
        each.replace(kind=each.KEYWORD_ONLY)
        for own in inspect.signature(command).parameters.values()
        for each in (options.values() if own.name == "rules" else [own])
    ]
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")] if text else []


def new_tiers(tiers: list[pb.Tier] | None, clear_tiers: bool) -> list[pb.Tier] | None:
    """For an update. None leaves them as they are."""
    if tiers and clear_tiers:
        raise InvalidArgument("give --tier or --clear-tiers, not both")
    return [] if clear_tiers else tiers or None


def warn_of_empty_tiers(season: pb.Season) -> None:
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
