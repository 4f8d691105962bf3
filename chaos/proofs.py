"""For each planted bug: a scenario that exposes it, and the checks that must then fail."""

from dataclasses import dataclass, replace
from pathlib import Path

from chaos.history import Check
from chaos.launcher.orders import Bug
from chaos.run import Plan, Report
from chaos.scenario import Scenario
from chaos.scenarios import coordinators, scores


@dataclass(frozen=True)
class Proof:
    bug: Bug
    scenario: Scenario
    checks: tuple[Check, ...]

    def plan(self, seed: int, folder: Path) -> Plan:
        return Plan(self.scenario, seed, 0, folder / f"{self.bug}-{seed}", self.bug)

    def holds(self, report: Report) -> bool:
        return any(violation.check in self.checks for violation in report.violations)


_PLAIN = replace(scores.corrections, fixed_rules={"operator": "sum", "regions": ()})
PROOFS = (
    Proof("no-fencing", coordinators.paused_leader, ("fencing",)),
    Proof("early-publish", _PLAIN, ("complete",)),
    Proof("mixed-versions", _PLAIN, ("score", "rank", "once")),
    Proof("skipped-outbox", _PLAIN, ("score", "rank", "once", "pages")),
    Proof("early-close", _PLAIN, ("final",)),
)
