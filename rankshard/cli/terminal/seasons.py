"""Seasons laid out for people."""

from collections.abc import Sequence
from decimal import Decimal

from rich.table import Table

from rankshard.cli.terminal.output import table
from rankshard.cli.terminal.wording import moment, optional, short_name
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb


def season_table(seasons: Sequence[pb.Season]) -> Table:
    described = list(map(season_fields, seasons))
    headers = ["season", "state", "revision", "order", "operator", "ties", "ends at"]
    rarer = ("score format", "tie-breaks", "details")
    headers += [name for name in rarer if any(fields[name] for fields in described)]
    return table(headers, [[fields[name] for name in headers] for fields in described])


def season_fields(season: pb.Season) -> dict[str, object]:
    """Those that do not apply are empty. Tie-breaks and tiers are as the options take them."""
    score_format = format_named(season.score_format)

    def bound(field: str, *unsaid: int) -> str:
        value = optional(season, field)
        return "" if value in (None, *unsaid) else score_format.write(value)

    return {
        "season": season.season_id,
        "state": short_name(pb.State, season.state),
        "problem": season.problem,
        "revision": season.revision or "",
        "order": short_name(pb.Order, season.order).lower(),
        "operator": short_name(pb.Operator, season.operator).lower(),
        "ties": short_name(pb.Ties, season.ties).lower(),
        "score format": "" if score_format.is_whole else score_format.name,
        "tie-breaks": ", ".join(map(_describe_tiebreak, season.tiebreaks)),
        "min score": bound("min_score", MIN_SCORE),
        "max score": bound("max_score", MAX_SCORE),
        "min total": bound("min_total"),
        "max total": bound("max_total"),
        "details": "on" if season.details else "",
        "tiers": ", ".join(map(_describe_tier, season.tiers)),
        "regions": ", ".join(season.regions),
        "starts at": moment(season.starts_at),
        "ends at": moment(season.ends_at),
        "grace": season.grace.ToJsonString(),
        "created at": moment(season.created_at),
        "events": "pruned" if season.pruned else "",
    }


def _describe_tiebreak(rule: pb.Tiebreak) -> str:
    suffix = "" if format_named(rule.format).is_whole else f":{rule.format}"
    return f"{rule.name}:{short_name(pb.Order, rule.order).lower()}{suffix}"


def _describe_tier(tier: pb.Tier) -> str:
    if tier.HasField("rank"):
        return f"{tier.name}:rank:{tier.rank}"
    if tier.HasField("percent"):
        return f"{tier.name}:percent:{Decimal(repr(tier.percent)).normalize():f}"
    return f"{tier.name}:score:{tier.score_text or tier.score}"
