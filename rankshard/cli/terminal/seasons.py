"""Seasons and series laid out for people."""

from collections.abc import Sequence
from decimal import Decimal

from rich.table import Table

from rankshard.cli.terminal.output import fields_table
from rankshard.cli.terminal.wording import moment, optional, short_name
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb
from rankshard.v1.series_pb2 import Series

_RARER_RULES = ("score format", "tie-breaks", "details", "group by", "league size", "public top")


def season_table(seasons: Sequence[pb.Season]) -> Table:
    described = list(map(season_fields, seasons))
    headers = ["season", "state", "revision", "order", "operator", "ties", "ends at"]
    return fields_table(described, headers, _RARER_RULES)


def current_table(seasons: Sequence[pb.Season]) -> Table:
    headers = ["period", "season", "state", "starts at", "ends at"]
    return fields_table(list(map(season_fields, seasons)), headers)


def series_table(series: Sequence[Series]) -> Table:
    headers = ["series", "periods", "reset", "time zone", "order", "operator", "ties"]
    rarer = "keep", "stopped at", *_RARER_RULES
    return fields_table(list(map(series_fields, series)), headers, rarer)


def series_fields(series: Series) -> dict[str, object]:
    return {
        "series": series.series_id,
        "periods": ", ".join(series.periods),
        "reset": series.reset,
        "time zone": series.time_zone,
        "week starts": series.week_starts if "weekly" in series.periods else "",
        "keep": series.keep or "",
        **_rule_fields(series.rules),
        "starts at": moment(series.starts_at),
        "grace": series.rules.grace.ToJsonString(),
        "created at": moment(series.created_at),
        "stopped at": moment(series.stopped_at),
    }


def season_fields(season: pb.Season) -> dict[str, object]:
    """Those that do not apply are empty."""
    return {
        "season": season.season_id,
        "series": season.series_id,
        "period": season.period,
        "state": short_name(pb.State, season.state),
        "problem": season.problem,
        "revision": season.revision or "",
        **_rule_fields(season),
        "starts at": moment(season.starts_at),
        "ends at": moment(season.ends_at),
        "grace": season.grace.ToJsonString(),
        "created at": moment(season.created_at),
        "events": "pruned" if season.pruned else "",
    }


def _rule_fields(season: pb.Season) -> dict[str, object]:
    """Tie-breaks and tiers are as the options take them."""
    score_format = format_named(season.score_format)

    def bound(field: str, *unsaid: int) -> str:
        value = optional(season, field)
        return "" if value in (None, *unsaid) else score_format.write(value)

    return {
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
        "group by": ", ".join(season.group_by),
        "league size": season.league_size or "",
        "public top": season.public_top or "",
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
