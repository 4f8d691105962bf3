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


# By the name of the benchmark's measure. A test keeps these at or above both large boards'.
COSTS = {
    "batch_screens": Cost(gateway=3, shard=3.7),
    "batch_ranks": Cost(gateway=0.55, shard=0.5),
    "grpc_screen": Cost(gateway=270, shard=70),
    "grpc_rank": Cost(gateway=340, shard=100),
    "http_top": Cost(gateway=70),
    "changes": Cost(shard=1.4, coordinator=0.45),
    "writes_postgres": Cost(gateway=6.2, database=26),
}
# Those hold for ids up to a UUID's length. Beyond it they are taken to grow with the id.
MEASURED_ID_BYTES = 36

# Memory is as measured for 12-byte ids. Each further byte adds a share, as a random letter would.
SHORT_ID_BYTES = 12
SHARE_PER_ID_BYTE = 0.05
BYTES_AT_REST = 32
# With the runs of recent changes, and the copy that a rewrite makes.
BYTES_UNDER_LOAD = 45
# Old versions: for each change a second.
HISTORY_BYTES = 2_200
# What the rules add at rest. A tie-break is taken to vary over 32 bits, and nobody to tie.
BYTES_PER_TIEBREAK = 8
DENSE_BYTES = 12
# Beside the metadata: an event id of 32 bytes, a time, and the part of the id that is not packed.
DETAILS_BYTES = 70
# Under load they take this share more again, since the copies that a rewrite frees are large.
DETAILS_SLACK = 0.6
# What they add to the CPU time of a screen, as a share of it. All else is taken to grow alike.
SHARE_PER_TIEBREAK = 0.2
DENSE_SHARE = 0.15
SHARE_PER_DETAILS_BYTE = 0.009
# A grouping is one more key for each player, as regions are, and their group's name in each event
# and in the directory.
GROUP_BYTES = 8
# That key begins with the group's label.
GROUP_LABEL_BYTES = 16
# Each further period is one more board, and adds this share of a write at gateways and databases.
# That is more than was measured for a season's own players, to leave room for those who join.
SHARE_PER_PERIOD = 0.5
PROCESS_BYTES = 100_000_000
LEDGER_BYTES_PER_EVENT = 100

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
    tiebreaks: int = 0
    is_dense: bool = False
    # None without details.
    metadata_bytes: int | None = None
    groupings: int = 0
    periods: int = 1

    @property
    def details_bytes(self) -> int:
        return 0 if self.metadata_bytes is None else DETAILS_BYTES + self.metadata_bytes

    @property
    def slowdown(self) -> float:
        """What its rules multiply CPU time by."""
        shares = SHARE_PER_TIEBREAK * self.tiebreaks + DENSE_SHARE * self.is_dense
        return 1 + shares + SHARE_PER_DETAILS_BYTE * self.details_bytes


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
    # A player has two keys, and one more for a region and for each group.
    keys = 1 + (workload.has_regions + workload.groupings) / 2
    players = workload.players * workload.periods
    writes = workload.writes_per_second * workload.periods
    sent = workload.writes_per_second * (1 + SHARE_PER_PERIOD * (workload.periods - 1))
    rates = {**workload.reads, "writes_postgres": sent}

    slower = max(1.0, workload.id_bytes / MEASURED_ID_BYTES) * workload.slowdown
    larger = 1 + SHARE_PER_ID_BYTE * max(0, workload.id_bytes - SHORT_ID_BYTES)
    # The directory has neither of these, and the buckets of a region or a group have both again.
    in_buckets = (DENSE_BYTES * workload.is_dense + workload.details_bytes) * (2 * keys - 1) / keys
    group_names = GROUP_BYTES * workload.groupings
    of_groups = (group_names + GROUP_LABEL_BYTES * workload.groupings) / keys
    larger += (BYTES_PER_TIEBREAK * workload.tiebreaks + in_buckets + of_groups) / BYTES_AT_REST

    def cores(server: str, changes: float = 0.0) -> float:
        each = rates | {"changes": changes}
        used = sum(rate * float(getattr(COSTS[name], server)) for name, rate in each.items())
        return slower * used / 1e6

    def needed(load: float) -> int:
        return max(1, math.ceil(load / BUSY_SHARE))

    held = players * workload.replicas * keys * larger
    working = max(
        needed(cores("shard", writes * workload.replicas * keys)),
        math.ceil(held / PLAYERS_PER_SHARD),
        workload.replicas,
    )
    history = writes * workload.replicas * keys * larger * HISTORY_BYTES
    details = players * workload.replicas * (2 * keys - 1) * workload.details_bytes
    under_load = held * BYTES_UNDER_LOAD + history + DETAILS_SLACK * details
    prepared = writes * keys * (1 + workload.replicas) / 2
    event_bytes = LEDGER_BYTES_PER_EVENT + 8 * workload.tiebreaks + (workload.metadata_bytes or 0)
    event_bytes += group_names
    return Plan(
        gateways=needed(cores("gateway")) + 1,
        shards=working + 1,
        coordinators=2,
        ledger_databases=needed(cores("database") / DATABASE_CORES),
        leader_core_share=round(cores("coordinator", prepared), 2),
        memory_at_rest_bytes=round(held * BYTES_AT_REST),
        memory_per_shard_bytes=PROCESS_BYTES + round(under_load / working),
        ledger_bytes_per_day=writes * 86_400 * event_bytes,
    )
