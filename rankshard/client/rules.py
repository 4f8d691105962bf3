"""The rules of a season or a series, with tie-breaks and tiers as the commands write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from rankshard.client import arguments
from rankshard.client.arguments import check_list, to_enum
from rankshard.client.messages import build, check_all
from rankshard.client.scores import Score, to_count
from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

_TIEBREAK = re.compile(r"(?P<name>[^:]+):(?P<order>[^:]+)(?::(?P<format>[^:]+))?")
# Both a name and a time may have colons.
_TIER = re.compile(
    r"(?P<name>.+):(?:rank:(?P<rank>\d{1,18})|percent:(?P<percent>\d*\.?\d+)|score:(?P<score>.+))",
    re.ASCII,
)


class Rules(TypedDict, total=False):
    """A tie-break may be written as "q2:asc:time3", and a tier as "gold:percent:1"."""

    order: arguments.OrderName
    operator: arguments.OperatorName
    ties: arguments.TiesName
    score_format: str
    tiebreaks: Sequence[pb.Tiebreak | str]
    min_score: Score | None
    max_score: Score | None
    min_total: Score | None
    max_total: Score | None
    details: bool
    tiers: Sequence[pb.Tier | str]
    regions: Sequence[str]
    group_by: Sequence[str]
    league_size: int
    public_top: int
    grace: float | timedelta | None


def to_season(rules: Rules, **other_fields: Any) -> pb.Season:
    arguments.check_keywords(rules, Rules)
    score_format = rules.get("score_format", "whole")
    arguments.check_type("score_format", score_format, str, "text")
    written_as = format_named(score_format)
    for name in ("regions", "group_by"):
        if isinstance(rules.get(name), str):
            raise InvalidArgument(f"{name} must be a list of names, not one name")
    fields: dict[str, Any] = {
        **rules,
        "order": to_enum(pb.Order, rules.get("order", "desc")),
        "operator": to_enum(pb.Operator, rules.get("operator", "best")),
        "ties": to_enum(pb.Ties, rules.get("ties", "shared")),
        "score_format": score_format,
        "tiebreaks": to_tiebreaks(rules.get("tiebreaks", ())),
        "tiers": to_tiers(rules.get("tiers", ())),
        "grace": arguments.to_duration("grace", rules.get("grace")),
    }
    for bound in ("min_score", "max_score", "min_total", "max_total"):
        fields[bound] = to_count(bound, fields.get(bound), written_as)
    return build(pb.Season, **fields, **other_fields)


def changeable_fields(
    grace: float | timedelta | None, tiers: Iterable[pb.Tier | str] | None, public_top: int | None
) -> dict[str, Any]:
    """For an update of a season or a series. None leaves a rule as it is."""
    new_tiers = None if tiers is None else to_tiers(tiers)
    return {
        "grace": arguments.to_duration("grace", grace),
        "tiers": new_tiers,
        "clear_tiers": new_tiers == [],
        "public_top": public_top,
    }


def parse_tiebreak(text: str) -> pb.Tiebreak:
    if not (written := _TIEBREAK.fullmatch(text)):
        raise InvalidArgument(
            f"tie-break {text[:80]!r} is not NAME:ORDER[:FORMAT], as in fouls:asc or q2:asc:time3"
        )
    name, order, score_format = written.groups("")
    return build(
        pb.Tiebreak,
        name=name,
        order=to_enum(pb.Order, order),
        format=format_named(score_format, "format").name,
    )


def parse_tier(text: str) -> pb.Tier:
    if not (written := _TIER.fullmatch(text)):
        raise InvalidArgument(
            f"tier {text[:80]!r} is none of NAME:rank:N, NAME:percent:P and NAME:score:S, "
            "as in gold:percent:1"
        )
    name, rank, percent, score = written.groups()
    return build(
        pb.Tier,
        name=name,
        rank=int(rank) if rank else None,
        percent=float(percent) if percent else None,
        score_text=score,
    )


def to_tiebreaks(given: Iterable[pb.Tiebreak | str]) -> list[pb.Tiebreak]:
    check_list("tiebreaks", given)
    tiebreaks = [parse_tiebreak(each) if isinstance(each, str) else each for each in given]
    check_all("tiebreaks", pb.Tiebreak, tiebreaks)
    return tiebreaks


def to_tiers(given: Iterable[pb.Tier | str]) -> list[pb.Tier]:
    check_list("tiers", given)
    tiers = [parse_tier(each) if isinstance(each, str) else each for each in given]
    check_all("tiers", pb.Tier, tiers)
    return list(map(_with_one_score, tiers))


def _with_one_score(tier: pb.Tier) -> pb.Tier:
    """A tier from a reply has its score twice, and a request may give it only once."""
    if tier.HasField("score") and tier.HasField("score_text"):
        tier = pb.Tier.FromString(tier.SerializeToString())
        tier.ClearField("score")
    return tier
