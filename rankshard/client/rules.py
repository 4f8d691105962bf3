"""A season's tie-breaks and tiers, from messages or as the commands write them."""

import re
from collections.abc import Iterable

from rankshard.client.arguments import to_enum
from rankshard.client.messages import build, check_all
from rankshard.errors import InvalidArgument
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

_TIEBREAK = re.compile(r"(?P<name>[^:]+):(?P<order>[^:]+)(?::(?P<format>[^:]+))?")
# Both a name and a time may have colons.
_TIER = re.compile(
    r"(?P<name>.+):(?:rank:(?P<rank>\d{1,18})|percent:(?P<percent>\d*\.?\d+)|score:(?P<score>.+))",
    re.ASCII,
)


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
    _check_list("tiebreaks", given)
    tiebreaks = [parse_tiebreak(each) if isinstance(each, str) else each for each in given]
    check_all("tiebreaks", pb.Tiebreak, tiebreaks)
    return tiebreaks


def to_tiers(given: Iterable[pb.Tier | str]) -> list[pb.Tier]:
    _check_list("tiers", given)
    tiers = [parse_tier(each) if isinstance(each, str) else each for each in given]
    check_all("tiers", pb.Tier, tiers)
    return list(map(_with_one_score, tiers))


def _check_list(what: str, given: object) -> None:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InvalidArgument(f"{what} must be a list, even of one")


def _with_one_score(tier: pb.Tier) -> pb.Tier:
    """A tier from a reply has its score twice, and a request may give it only once."""
    if tier.HasField("score") and tier.HasField("score_text"):
        tier = pb.Tier.FromString(tier.SerializeToString())
        tier.ClearField("score")
    return tier
