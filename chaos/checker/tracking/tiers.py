"""The tiers that a season has had, and which of them each gateway may still show.

A gateway hears of a change when it next reads the catalog, which a fault may put off.
"""

from collections import defaultdict

from chaos.checker.answers import has_tiers
from chaos.checker.findings import require
from chaos.checker.history import Answer, Commit, Read, TiersSent, TiersSet
from chaos.checker.model import Board
from chaos.checker.rules import Tiers


class TierHistory:
    def __init__(self, first: Tiers) -> None:
        # In the ledger's order, each with the time at which its commit was seen.
        self.stored: list[tuple[float, Tiers]] = [(0.0, first)]
        self._sent = {first}
        # For each gateway: times, and the place in `stored` that it had reached by then.
        self._reached: defaultdict[str, list[tuple[float, int]]] = defaultdict(lambda: [(0.0, 0)])

    @property
    def present(self) -> Tiers:
        return self.stored[-1][1]

    def send(self, sent: TiersSent) -> None:
        self._sent.add(sent.tiers)

    def store(self, commit: Commit, is_final: bool) -> None:
        if commit.tiers is not None and commit.tiers != self.present:
            self.stored.append((commit.at, commit.tiers))
            require(commit.tiers in self._sent, "outcome", f"nobody sent {commit.tiers}")
            require(not is_final, "final", "the tiers of a FINAL season have changed")

    def acknowledge(self, call: TiersSet) -> None:
        """The gateway that has made a change shows it at once."""
        first = max(place for place, (at, _) in enumerate(self.stored) if at < call.sent_at)
        places = [at for at in range(first, len(self.stored)) if self.stored[at][1] == call.tiers]
        require(places, "lost", f"{call.tiers} was answered, and is not in the ledger")
        self._reach(call.gateway, call.at, places[0])

    def for_read(self, read: Read, answer: Answer, truth: Board) -> Tiers:
        """The oldest that the gateway may show and that fit the answer, or else the present."""
        first = max(place for at, place in self._reached[read.gateway] if at < read.sent_at)
        for place, (_, tiers) in enumerate(self.stored[first:], first):
            if has_tiers(read.question, answer, truth, tiers):
                self._reach(read.gateway, read.at, place)
                return tiers
        return self.present

    def _reach(self, gateway: str, at: float, place: int) -> None:
        if place > self._reached[gateway][-1][1]:
            self._reached[gateway].append((at, place))
