"""What a scenario is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from chaos.checker.rules import Rules
from chaos.rig.cluster import Rig
from chaos.stage import Stage
from chaos.traffic import drawing
from chaos.traffic.crowd import HIGHEST_SCORE, LARGEST_STEP

Script = Callable[[Stage], Awaitable[None]]
# For a scenario that corrects players to scores far from the crowd's.
UNBOUNDED: dict[str, Any] = {"min_total": None, "max_total": None}


@dataclass(frozen=True)
class Scenario:
    script: Script
    # False if the script cannot run twice on one season.
    repeats: bool = True
    rig: Rig = "usual"
    fixed_rules: dict[str, Any] = field(default_factory=dict)
    # If it is played on a series. One of them is "all-time".
    periods: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.script.__name__.replace("_", "-")

    @property
    def summary(self) -> str:
        return (self.script.__doc__ or "").partition("\n")[0]

    def rules(self, seed: int) -> Rules:
        random = Random(f"{seed} {self.name}")
        rules = drawing.rules(random, ("north", "south"), HIGHEST_SCORE, **self.fixed_rules)
        if rules.operator == "sum":
            # Any first event and any of the moderator's corrections is within them.
            low, high = random.choice((None, -LARGEST_STEP)), random.choice((None, HIGHEST_SCORE))
            rules = replace(rules, min_total=low, max_total=high)
        return replace(rules, **self.fixed_rules)


def scenario(
    *, repeats: bool = True, rig: Rig = "usual", periods: tuple[str, ...] = (), **rules: Any
) -> Callable[[Script], Scenario]:
    """The seed draws those of the season's rules that are not given."""
    return lambda script: Scenario(script, repeats, rig, rules, periods)
