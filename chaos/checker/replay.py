"""Works out each player's score from the ledger's events, and holds the ledger's rows to it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from chaos.checker.findings import require
from chaos.checker.ranking import Rules
from chaos.history import Commit, LedgerEvent, Row

COUNTED = ("APPLIED", "UNCHANGED")


@dataclass
class _Player:
    score: int | None = None
    is_banned: bool = False
    score_version: int | None = None
    corrected_at: int = 0
    latest: tuple[int, str] = (0, "")


class Replay:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._players: defaultdict[str, _Player] = defaultdict(_Player)
        self._rows: dict[str, Row] = {}
        # The season's end, and that plus its grace, in microseconds.
        self.cut_off: tuple[int, int] | None = None
        # Once a close has been asked for, any result may be refused.
        self.is_closing = False

    def apply(self, commit: Commit) -> None:
        self._rows.update((row.player_id, row) for row in commit.rows)
        for event in commit.events:
            player = self._players[event.player_id]
            refusal = self._refusal(player, event)
            given = "" if event.outcome in COUNTED else event.outcome
            require(
                given == refusal or (self.is_closing and given == "OUT_OF_SEASON"),
                "outcome",
                f"{event} should have been {refusal or 'counted'}",
            )
            if not given:
                self._count(player, event)
            require(
                event.score_after == player.score,
                "doubled",
                f"counting each event once gives {player.score} after {event}",
            )
        touched = {each.player_id for each in commit.events} | {
            row.player_id for row in commit.rows
        }
        self._compare(self._rows.get(each, Row(each, None)) for each in touched)

    def check_table(self, rows: list[Row]) -> None:
        """Takes the whole table of players, once nothing is being written."""
        stored = {row.player_id: row for row in rows}
        self._compare(stored.get(each, Row(each, None)) for each in {*stored, *self._players})

    def _compare(self, rows: Iterable[Row]) -> None:
        for row in rows:
            player = self._players[row.player_id]
            require(
                (row.score, row.is_banned) == (player.score, player.is_banned),
                "lost",
                f"the ledger has {row}, and its events give {player}",
            )

    def _refusal(self, player: _Player, event: LedgerEvent) -> str:
        if event.action != "SCORE":
            return ""
        time, cut_off = _time_of(event), self.cut_off
        if cut_off and (time >= cut_off[0] or event.received_at >= cut_off[1]):
            return "OUT_OF_SEASON"
        if player.is_banned:
            return "BANNED"
        sent, highest = event.score_version, player.score_version
        is_outdated = sent is not None and highest is not None and sent <= highest
        return "SUPERSEDED" if is_outdated or time < player.corrected_at else ""

    def _count(self, player: _Player, event: LedgerEvent) -> None:
        if event.score_version is not None:
            player.score_version = event.score_version
        if event.action in ("BAN", "UNBAN"):
            player.is_banned = event.action == "BAN"
        elif event.action in ("CORRECT", "REMOVE"):
            player.score, player.corrected_at = event.score, event.received_at
            player.latest = (0, "")
        elif self._rules.operator == "latest":
            if (order := (_time_of(event), event.event_id)) > player.latest:
                player.score, player.latest = event.score, order
        else:
            scores = [score for score in (player.score, event.score) if score is not None]
            is_sum = self._rules.operator == "sum"
            player.score = sum(scores) if is_sum else min(scores, key=self._rules.cost)


def _time_of(event: LedgerEvent) -> int:
    return event.received_at if event.completed_at is None else event.completed_at
