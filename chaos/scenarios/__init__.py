"""Every scenario in the modules named here, by name."""

from dataclasses import replace

from chaos.scenario import UNBOUNDED, Scenario
from chaos.scenarios import (
    coordinators,
    etcd,
    gateways,
    ledger,
    mix,
    network,
    scores,
    series,
    shards,
    ties,
)
from chaos.traffic.drawing import NO_GROUPS

_MODULES = (scores, ties, series, shards, coordinators, gateways, etcd, network, mix, ledger)
_FOUND = [
    each for module in _MODULES for each in vars(module).values() if isinstance(each, Scenario)
]
# Those that need a cluster of their own come last.
SCENARIOS = {each.name: each for each in sorted(_FOUND, key=lambda each: each.rig != "usual")}


def scenario_for(bug: str) -> Scenario:
    """One that exposes a planted bug."""
    if bug == "no-fencing":
        return coordinators.paused_leader
    if bug == "ids-per-season":
        return series.series_reset
    rules = {"operator": "sum", "regions": (), **NO_GROUPS, **UNBOUNDED}
    return replace(scores.corrections, fixed_rules=rules)
