"""Turns a workload into counts of servers, from the figures in docs/performance.md. No I/O."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """CPU microseconds for one operation."""

    gateway: float = 0.0
    shard: float = 0.0
    coordinator: float = 0.0
    database: float = 0.0


# By the name of the benchmark's measure. A test keeps these at or above what was measured.
COSTS = {
    "batch_ranks": Cost(gateway=0.7, shard=0.8),
    "grpc_rank": Cost(gateway=240, shard=70),
    "http_top": Cost(gateway=100),
    "neighbors_together": Cost(gateway=650, shard=250),
    "changes": Cost(shard=4.5, coordinator=0.75),
    "writes_postgres": Cost(gateway=18, database=27),
}
BYTES_AT_REST = 49
BYTES_UNDER_LOAD = 109
# Old versions, which outweigh a small board: for each change a second.
HISTORY_BYTES = 6_000
PROCESS_BYTES = 100_000_000
LEDGER_BYTES_PER_EVENT = 264

# The figures above are for 12-byte ids. These are how much more the run with 36-byte ones took.
LONG_ID_MEMORY = 1.2
LONG_ID_HISTORY = 1.7
LONG_ID_SHARD = 0.35
LONG_ID_COORDINATOR = 1.6

# No server is planned to be busier than this, even while another is down.
BUSY_SHARE = 0.7
# A season's partitions in one database, and so the cores that its writes can keep busy there.
DATABASE_CORES = 2
PLAYERS_PER_SHARD = 50_000_000


@dataclass(frozen=True)
class Workload:
    players: int
    writes_per_second: int
    # Each second, by the name of their cost.
    reads: dict[str, float]
    replicas: int = 2
    has_regions: bool = False
    id_bytes: int = 12


@dataclass(frozen=True)
class Plan:
    gateways: int
    shards: int
    coordinators: int
    ledger_databases: int
    # The leader cannot be scaled out, so a share near 1 means that one cluster is not enough.
    leader_core_share: float
    memory_at_rest_bytes: int
    memory_per_shard_bytes: int
    ledger_bytes_per_day: int


def plan(workload: Workload) -> Plan:
    """The coordinator and the shards are planned for every event changing a score."""
    # A player in a region has three keys rather than two.
    keys = 1.5 if workload.has_regions else 1.0
    writes = workload.writes_per_second
    rates = {**workload.reads, "writes_postgres": writes}

    def keys_with(long_id_extra: float) -> float:
        return keys * (1 + long_id_extra * max(0, workload.id_bytes - 12) / 24)

    def cores(server: str, changes: float = 0.0) -> float:
        each = rates | {"changes": changes}
        return sum(rate * float(getattr(COSTS[name], server)) for name, rate in each.items()) / 1e6

    def needed(load: float) -> int:
        return max(1, math.ceil(load / BUSY_SHARE))

    held = workload.players * workload.replicas * keys_with(LONG_ID_MEMORY)
    working = max(
        needed(cores("shard", writes * workload.replicas * keys_with(LONG_ID_SHARD))),
        math.ceil(held / PLAYERS_PER_SHARD),
        workload.replicas,
    )
    history = writes * workload.replicas * keys_with(LONG_ID_HISTORY) * HISTORY_BYTES
    under_load = max(held * BYTES_UNDER_LOAD, held * BYTES_AT_REST + history)
    return Plan(
        gateways=needed(cores("gateway")) + 1,
        shards=working + 1,
        coordinators=2,
        ledger_databases=needed(cores("database") / DATABASE_CORES),
        leader_core_share=round(
            cores(
                "coordinator", writes * keys_with(LONG_ID_COORDINATOR) * (1 + workload.replicas) / 2
            ),
            2,
        ),
        memory_at_rest_bytes=round(held * BYTES_AT_REST),
        memory_per_shard_bytes=PROCESS_BYTES + round(under_load / working),
        ledger_bytes_per_day=writes * 86_400 * LEDGER_BYTES_PER_EVENT,
    )
