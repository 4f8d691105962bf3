"""A season's rules, and how its scores are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import NamedTuple

# A score and its tie-breaks.
Values = tuple[int, ...]
# Groupings and their values, in order of the groupings' names.
Groups = tuple[tuple[str, str], ...]
LEAGUE = "league"


class Tiebreak(NamedTuple):
    name: str
    order: str = "desc"
    format: str = "whole"


class Tier(NamedTuple):
    """One of the three bars is given."""

    name: str
    rank: int | None = None
    percent: float | None = None
    score: int | None = None


Tiers = tuple[Tier, ...]


@dataclass(frozen=True)
class Rules:
    order: str = "desc"
    operator: str = "best"
    ties: str = "shared"
    regions: tuple[str, ...] = ()
    ends_at: int | None = None
    grace: int = 0
    score_format: str = "whole"
    tiebreaks: tuple[Tiebreak, ...] = ()
    min_score: int | None = None
    max_score: int | None = None
    min_total: int | None = None
    max_total: int | None = None
    details: bool = False
    # Those that the season is created with.
    tiers: Tiers = ()
    starts_at: int | None = None
    group_by: tuple[str, ...] = ()
    league_size: int = 0

    @property
    def groupings(self) -> tuple[str, ...]:
        return self.group_by + (LEAGUE,) * bool(self.league_size)

    def badness(self, values: Values) -> Values:
        orders = self.order, *(each.order for each in self.tiebreaks)
        pairs = zip(values, orders, strict=True)
        return tuple(-value if order == "desc" else value for value, order in pairs)

    def is_over(self, now: int) -> bool:
        return self.ends_at is not None and now >= self.ends_at + self.grace

    def holds(self, time: int) -> bool:
        return _is_within(time, self.starts_at, self.ends_at and self.ends_at - 1)

    def allows_score(self, score: int) -> bool:
        return _is_within(score, self.min_score, self.max_score)

    def allows_total(self, total: int) -> bool:
        low = self.min_score if self.min_total is None else self.min_total
        high = self.max_score if self.max_total is None else self.max_total
        return _is_within(total, low, high)

    def score_text(self, score: int | None) -> str:
        is_plain = score is None or self.score_format == "whole"
        return "" if is_plain else spell(score or 0, self.score_format)

    def tiebreak_texts(self, tiebreaks: Values) -> tuple[str, ...]:
        formats = [each.format for each in self.tiebreaks]
        return tuple(map(spell, tiebreaks, formats)) if set(formats) - {"whole"} else ()

    def tier_of(self, tiers: Sequence[Tier], score: int, rank: int, total: int) -> str:
        for tier in tiers:
            if tier.percent is not None:
                # As the decimal that it is written as, which the nearest double is not.
                is_met = rank <= ceil(total * Fraction(repr(tier.percent)) / 100)
            elif tier.score is not None:
                is_met = score >= tier.score if self.order == "desc" else score <= tier.score
            else:
                is_met = rank <= (tier.rank or 0)
            if is_met:
                return tier.name
        return ""


def decimals_of(score_format: str) -> int:
    return int(score_format[-1]) if score_format[-1].isdigit() else 0


def spell(value: int, score_format: str) -> str:
    """The value counts the format's smallest unit."""
    decimals = decimals_of(score_format)
    units, fraction = divmod(abs(value), 10**decimals)
    text = str(units)
    if score_format.startswith("time"):
        hours, minutes, seconds = units // 3_600, units // 60 % 60, units % 60
        text = f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
    return "-" * (value < 0) + text + f".{fraction:0{decimals}}" * bool(decimals)


def _is_within(value: int, low: int | None, high: int | None) -> bool:
    return (low is None or low <= value) and (high is None or value <= high)
