"""A season with its rules and tiers, between the API's messages and the ledger's records."""

from collections.abc import Sequence
from typing import Any

from rankshard import limits
from rankshard.errors import InvalidArgument
from rankshard.limits import check_at_most
from rankshard.model.season import LEAGUE, Rules, Season, Tiebreak, Tier
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb

_BOUNDS = ("min_score", "max_score", "min_total", "max_total")
# A tie-break's column could not be told from these in a file.
_OTHER_COLUMNS = {
    *("player_id", "score", "rank", "position", "region", "tier", "erased", "metadata"),
    *("event_id", "match_id", "score_version", "completed_at", "achieved_at"),
}
# Nor from these, in a season with groupings.
_GROUP_COLUMNS = {LEAGUE, "group", "groups", "profile_version", "top_percent", "assumed_at"}
# The first three part names and values in reads and commands.
_NOT_IN_GROUPINGS = ':,="\\'


def to_rules(season: pb.Season) -> Rules:
    for name, enum in ("operator", pb.Operator), ("ties", pb.Ties):
        _check_known(name, enum, getattr(season, name))
    check_at_most("regions", len(season.regions), limits.MAX_REGIONS)
    for region in season.regions:
        _check_id("a region's name", region)
    if len(set(season.regions)) != len(season.regions):
        raise InvalidArgument("a region is named twice")
    check_at_most("tie-breaks", len(season.tiebreaks), limits.MAX_TIEBREAKS)
    _check_names("tie-break", [each.name for each in season.tiebreaks])
    _check_groupings(season)
    rules = Rules(
        descending=_is_descending(season.order),
        operator=season.operator or pb.OPERATOR_BEST,
        first_wins=season.ties == pb.TIES_FIRST,
        dense=season.ties == pb.TIES_DENSE,
        regions=tuple(season.regions),
        format_name=format_named(season.score_format).name,
        tiebreaks=tuple(map(_to_tiebreak, season.tiebreaks)),
        details=season.details,
        group_by=tuple(season.group_by),
        league_size=season.league_size,
        **{field.name: value for field, value in season.ListFields() if field.name in _BOUNDS},
    )
    if rules.min_score > rules.max_score:
        raise InvalidArgument("min_score is above max_score")
    if (rules.min_total, rules.max_total) != (None, None) and rules.operator != pb.OPERATOR_SUM:
        raise InvalidArgument("min_total and max_total need the operator sum")
    if rules.total_range[0] > rules.total_range[1]:
        lowest = "min_score" if rules.min_total is None else "min_total"
        highest = "max_score" if rules.max_total is None else "max_total"
        raise InvalidArgument(f"{lowest} is above {highest}")
    return rules


def rule_fields(rules: Rules) -> dict[str, Any]:
    """Those of a Season message."""
    ties = pb.TIES_FIRST if rules.first_wins else pb.TIES_DENSE if rules.dense else pb.TIES_SHARED
    return {
        "order": _order(rules.descending),
        "operator": rules.operator,
        "ties": ties,
        "regions": rules.regions,
        "score_format": rules.format_name,
        "tiebreaks": [
            pb.Tiebreak(name=each.name, order=_order(each.descending), format=each.format_name)
            for each in rules.tiebreaks
        ],
        "details": rules.details,
        "group_by": rules.group_by,
        "league_size": rules.league_size,
        **{name: getattr(rules, name) for name in _BOUNDS},
    }


def from_season(season: Season) -> pb.Season:
    rules, window = season.rules, season.window
    message = pb.Season(
        season_id=season.season_id,
        **rule_fields(rules),
        tiers=[from_tier(rules, tier) for tier in season.tiers],
        state=season.state,
        revision=season.revision,
        problem=season.problem,
        pruned=season.pruned,
        public_top=season.public_top,
    )
    if own := season.in_series:
        message.series_id, message.period = own.series_id, own.period_name
    message.grace.FromMicroseconds(window.grace)
    message.created_at.FromMicroseconds(season.created_at)
    if window.starts_at is not None:
        message.starts_at.FromMicroseconds(window.starts_at)
    if window.ends_at is not None:
        message.ends_at.FromMicroseconds(window.ends_at)
    return message


def to_tiers(rules: Rules, sent: Sequence[pb.Tier]) -> tuple[Tier, ...]:
    check_at_most("tiers", len(sent), limits.MAX_TIERS)
    _check_names("tier", [each.name for each in sent])
    return tuple(_to_tier(rules, each) for each in sent)


def from_tier(rules: Rules, tier: Tier) -> pb.Tier:
    text = rules.score_text(tier.score)
    return pb.Tier(
        name=tier.name, rank=tier.rank, percent=tier.percent, score=tier.score, score_text=text
    )


def _to_tier(rules: Rules, sent: pb.Tier) -> Tier:
    given, what = {field.name: value for field, value in sent.ListFields()}, f"tier {sent.name}"
    if "score_text" in given:
        # A reply has both forms, and may be sent back as it is.
        score = rules.format.parse(given.pop("score_text"), f"{what}: the score")
        if given.setdefault("score", score) != score:
            raise InvalidArgument(f"{what}: score and score_text differ")
    if len(given.keys() - {"name"}) != 1:
        raise InvalidArgument(f"{what} needs exactly one of rank, percent and score")
    if given.get("rank", 1) < 1:
        raise InvalidArgument(f"{what}: the rank must be 1 or more")
    if not 0 < given.get("percent", 100) <= 100:
        raise InvalidArgument(f"{what}: the percent must be above 0, and up to 100")
    return Tier(**given)


def _to_tiebreak(sent: pb.Tiebreak) -> Tiebreak:
    if sent.name.casefold() in _OTHER_COLUMNS:
        raise InvalidArgument(f"a tie-break cannot be named {sent.name}, as another column is")
    if ":" in sent.name or sent.name != sent.name.strip():
        raise InvalidArgument(f"the tie-break {sent.name!r} has a colon, or spaces at its ends")
    score_format = format_named(sent.format, f"tie-break {sent.name}: the format")
    return Tiebreak(sent.name, _is_descending(sent.order), score_format.name)


def _check_groupings(season: pb.Season) -> None:
    check_at_most("groupings", len(season.group_by), limits.MAX_GROUPINGS)
    _check_names("grouping", season.group_by)
    if season.league_size < 0:
        raise InvalidArgument("league_size cannot be negative")
    check_at_most("league_size", season.league_size, limits.MAX_LEAGUE_SIZE)
    tiebreaks = {each.name.casefold() for each in season.tiebreaks}
    for name in season.group_by:
        if name.casefold() == LEAGUE:
            raise InvalidArgument(f"a grouping cannot be named {name}: league_size adds that one")
        if name.casefold() in _OTHER_COLUMNS | _GROUP_COLUMNS | tiebreaks:
            raise InvalidArgument(f"a grouping cannot be named {name}, as another column is")
        if name != name.strip() or any(each in name for each in _NOT_IN_GROUPINGS):
            raise InvalidArgument(
                f"the grouping {name!r} has one of {' '.join(_NOT_IN_GROUPINGS)}, "
                "or spaces at its ends"
            )
    if (season.group_by or season.league_size) and (clash := tiebreaks & _GROUP_COLUMNS):
        raise InvalidArgument(f"a tie-break cannot be named {min(clash)}, as another column is")


def _check_names(what: str, names: Sequence[str]) -> None:
    for name in names:
        check_at_most(f"bytes of a {what}'s name", len(name.encode()), limits.MAX_LABEL_BYTES)
        _check_id(f"a {what}'s name", name)
    if len({name.casefold() for name in names}) != len(names):
        raise InvalidArgument(f"a {what} is named twice")


def _check_id(what: str, text: str) -> None:
    if fault := limits.id_fault(what, text):
        raise InvalidArgument(fault)


def _check_known(name: str, enum: Any, value: int) -> None:
    if value not in enum.values():
        raise InvalidArgument(f"{name} {value} is unknown")


def _is_descending(order: pb.Order.ValueType) -> bool:
    _check_known("order", pb.Order, order)
    return order != pb.ORDER_ASC


def _order(descending: bool) -> pb.Order.ValueType:
    return pb.ORDER_DESC if descending else pb.ORDER_ASC
