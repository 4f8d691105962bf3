"""How a check says that it has failed. docs/chaos.md says what each one means."""

from typing import Literal

Check = (
    Literal["once", "score", "rank", "pages", "as-of", "final", "lost", "doubled", "outcome"]
    | Literal["text", "details", "tier", "group", "league", "season", "ban"]
    | Literal["complete", "fencing", "order", "reconciliation"]
    | Literal["error", "fault", "traffic", "recovery", "promise", "memory"]
)


class Broken(Exception):
    def __init__(self, check: Check, detail: str) -> None:
        super().__init__(detail)
        self.check = check


def require(condition: object, check: Check, detail: str) -> None:
    if not condition:
        raise Broken(check, detail)
