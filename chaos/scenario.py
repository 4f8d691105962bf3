"""What a scenario is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from chaos.checker.model import Rules
from chaos.rig.cluster import Rig
from chaos.stage import Stage

Script = Callable[[Stage], Awaitable[None]]


@dataclass(frozen=True)
class Scenario:
    script: Script
    # False if the script cannot run twice on one season.
    repeats: bool = True
    rig: Rig = "usual"
    fixed_rules: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.script.__name__.replace("_", "-")

    @property
    def summary(self) -> str:
        return (self.script.__doc__ or "").partition("\n")[0]

    def rules(self, seed: int) -> Rules:
        random = Random(f"{seed} {self.name}")
        drawn = Rules(
            random.choice(("desc", "asc")),
            random.choice(("best", "latest", "sum")),
            random.choice(("shared", "shared", "first")),
            random.choice(((), ("north", "south"))),
        )
        return replace(drawn, **self.fixed_rules)


def scenario(
    *, repeats: bool = True, rig: Rig = "usual", **rules: Any
) -> Callable[[Script], Scenario]:
    """The seed draws those of the season's rules that are not given."""
    return lambda script: Scenario(script, repeats, rig, rules)
