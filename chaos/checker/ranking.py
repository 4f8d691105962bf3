"""The true board, ranked the plain way: by sorting everybody."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from chaos.history import Entry, Row


@dataclass(frozen=True)
class Rules:
    order: Literal["desc", "asc"] = "desc"
    operator: Literal["best", "latest", "sum"] = "best"
    ties: Literal["shared", "first"] = "shared"
    regions: tuple[str, ...] = ()

    def cost(self, score: int) -> int:
        """Lower is better."""
        return -score if self.order == "desc" else score


class Ranking:
    def __init__(self, rules: Rules, rows: Iterable[Row], region: str = "") -> None:
        self._rules = rules
        view = rules.regions.index(region) + 1 if region else None
        listed = sorted(
            (
                rules.cost(row.score),
                row.reached_at if rules.ties == "first" else 0,
                row.player_id.encode(),
                row.player_id,
                row.score,
            )
            for row in rows
            if row.score is not None and not row.is_banned and view in (None, row.view)
        )
        self.entries = self._numbered((player_id, score) for *_, player_id, score in listed)
        self.by_player = {entry.player_id: entry for entry in self.entries}

    def among(self, player_ids: Iterable[str]) -> list[Entry]:
        found = [self.by_player[each] for each in set(player_ids) if each in self.by_player]
        found.sort(key=lambda entry: entry.position)
        return self._numbered((entry.player_id, entry.score) for entry in found)

    def rank_of_newcomer(self, score: int) -> int:
        cost, loses_ties = self._rules.cost, self._rules.ties == "first"
        return 1 + sum(
            cost(entry.score) < cost(score) or (loses_ties and entry.score == score)
            for entry in self.entries
        )

    def _numbered(self, in_order: Iterable[tuple[str, int]]) -> list[Entry]:
        entries: list[Entry] = []
        shares = self._rules.ties == "shared"
        for position, (player_id, score) in enumerate(in_order, 1):
            is_tied = shares and entries and entries[-1].score == score
            rank = entries[-1].rank if is_tied else position
            entries.append(Entry(player_id, score, rank, position))
        return entries
