"""When a player was surely banned everywhere, or surely not, and what every season owes to that.

Such a player is never banned or unbanned in one season, and their calls do not overlap.
"""

from dataclasses import dataclass
from math import inf

from chaos.checker.findings import require
from chaos.checker.history import BanSent, BanSet, Stored
from chaos.checker.model import Board, Player, Write


@dataclass
class _Spell:
    """From the answer to a ban or an unban, until the opposite is sent."""

    is_banned: bool
    began_at: float = inf
    ended_at: float = inf


class Bans:
    def __init__(self) -> None:
        self._spells: dict[str, list[_Spell]] = {}

    def send(self, sent: BanSent) -> None:
        spells = self._spells.setdefault(sent.write.player_id, [_Spell(False, 0.0)])
        if spells[-1].is_banned != (sent.write.action == "ban"):
            spells[-1].ended_at = sent.at
            spells.append(_Spell(not spells[-1].is_banned))

    def acknowledge(self, call: BanSet) -> None:
        spell = self._spells[call.write.player_id][-1]
        spell.began_at = min(spell.began_at, call.at)

    def explains(self, write: Write) -> bool:
        """Whether the servers may have written it in a season by themselves."""
        return write.action in ("ban", "unban") and write.player_id in self._spells

    def check_event(self, event: Stored, committed_at: float) -> None:
        write, result, received_at, _ = event
        is_banned = self._is_banned(write.player_id, received_at / 1e6, committed_at)
        if write.action == "score" and is_banned is not None:
            is_right = not result.is_counted if is_banned else result.outcome != "BANNED"
            require(is_right, "ban", f"{event} is of a player whose ban everywhere is {is_banned}")

    def check_board(self, board: Board, as_of: float, read_at: float) -> None:
        """Of a season that is still OPEN."""
        for player_id in self._spells:
            player = board.players.get(player_id, Player())
            is_banned = self._is_banned(player_id, as_of, read_at)
            if player.values and is_banned is not None:
                detail = f"the ban everywhere of {player_id} is {is_banned}, and here it is not"
                require(player.is_banned == is_banned, "ban", detail)

    def _is_banned(self, player_id: str, first: float, last: float) -> bool | None:
        """None unless it was certain all that time."""
        spells = self._spells.get(player_id, ())
        certain = (each for each in spells if each.began_at < first and last < each.ended_at)
        return next((each.is_banned for each in certain), None)
