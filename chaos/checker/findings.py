"""How a check says that it has failed."""

from chaos.history import Check


class Broken(Exception):
    def __init__(self, check: Check, detail: str) -> None:
        super().__init__(detail)
        self.check = check


def require(condition: object, check: Check, detail: str) -> None:
    if not condition:
        raise Broken(check, detail)
