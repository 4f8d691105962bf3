"""Scores, tie-breaks, tiers and details as people read them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain

from rankshard.cli.terminal.wording import Number, moment
from rankshard.client.blocking import Client
from rankshard.errors import DeadlineExceeded, PermissionDenied, Unauthenticated, Unavailable
from rankshard.limits import MAX_TIEBREAKS
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.scores_pb2 import HistoryItem, Result, SeasonResult
from rankshard.v1.seasons_pb2 import Season

_RULES_SECONDS = 2.0


class Legend:
    """A season's rules, which say how to show its entries. They are read once, if at all."""

    def __init__(self, client: Client, season: str) -> None:
        self._client = client
        self.season = season

    @cached_property
    def rules(self) -> Season | None:
        """None while the ledger is down, or with no key. A board may still be read then."""
        with suppress(Unavailable, DeadlineExceeded, Unauthenticated, PermissionDenied):
            return self._client.get_season(self.season, timeout=_RULES_SECONDS)
        return None

    def tiebreak_names(self, entries: Iterable[Entry]) -> list[str]:
        if not any(each.tiebreaks or each.tiebreak_texts for each in entries) or not self.rules:
            return []
        return [rule.name for rule in self.rules.tiebreaks]


def score_of(holder: Entry | Result | SeasonResult) -> Number:
    return Number(holder.score_text or holder.score)


def tiebreaks_of(holder: Entry | HistoryItem, names: Sequence[str]) -> list[tuple[str, Number]]:
    """With a number for a name where there is none, as when the rules cannot be read."""
    numbered = (f"tie-break {n}" for n in range(len(names) + 1, MAX_TIEBREAKS + 1))
    values = map(Number, holder.tiebreak_texts or holder.tiebreaks)
    return list(zip(chain(names, numbered), values, strict=False))


def extras_of(entry: Entry) -> dict[str, str]:
    """Its tier and details. Those that it lacks are empty."""
    return {
        "tier": entry.tier,
        "achieved at": moment(entry.achieved_at),
        "event": entry.event_id,
        "metadata": entry.metadata,
    }


def describe_rest(entry: Entry, names: Sequence[str]) -> list[tuple[str, str]]:
    """All that an entry has beyond its place and score."""
    extras = (each for each in extras_of(entry).items() if each[1])
    return [*tiebreaks_of(entry, names), *extras, *sorted(entry.groups.items())]


def describe_groups(groups: Mapping[str, str]) -> str:
    """As a read names them."""
    return ", ".join(f"{name}:{value}" for name, value in sorted(groups.items()))
