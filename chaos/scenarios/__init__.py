"""Every scenario in the modules named here, by name."""

from chaos.scenario import Scenario
from chaos.scenarios import coordinators, etcd, gateways, ledger, mix, network, scores, shards

# The ledger's come last, since one of them needs a cluster of its own.
_MODULES = (scores, shards, coordinators, gateways, etcd, network, mix, ledger)

SCENARIOS = {
    found.name: found
    for module in _MODULES
    for found in vars(module).values()
    if isinstance(found, Scenario)
}
