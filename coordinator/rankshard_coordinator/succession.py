"""Tells when one leader after another loses the lead. Each hands the count on in its heartbeat."""

from typing import NamedTuple, Self

from rankshard.manifest import Heartbeat
from rankshard.season import SECOND

SHORT_TERM_SECONDS = 60
# A rolling restart makes fewer.
TOO_MANY_SHORT_TERMS = 4
UNSTEADY = "the lead keeps changing hands"


class Succession(NamedTuple):
    leading_since: int = 0
    short_terms: int = 0

    @classmethod
    def after(cls, last: Heartbeat, now: int) -> Self:
        was_short = now - last.leading_since < SHORT_TERM_SECONDS * SECOND
        return cls(now, last.short_terms + 1 if was_short else 0)

    def troubles(self, now: int) -> dict[str, str]:
        is_settled = now - self.leading_since >= SHORT_TERM_SECONDS * SECOND
        if is_settled or self.short_terms < TOO_MANY_SHORT_TERMS:
            return {}
        return {
            "leading": f"{UNSTEADY}: the last {self.short_terms} leaders each lost their lease "
            f"or stopped within {SHORT_TERM_SECONDS} s; their logs say why"
        }
