"""The shape of one run's cluster, drawn from its seed."""

from dataclasses import dataclass
from random import Random

from rankshard.settings import CoordinatorSettings, GatewaySettings, ShardSettings

LEASE_SECONDS = 1


@dataclass(frozen=True)
class Shape:
    shards: int
    coordinators: int
    gateways: int
    databases: int
    lanes: int
    shard: ShardSettings
    coordinator: CoordinatorSettings
    gateway: GatewaySettings
    # Production constants, made small enough for tiny boards to reach the code behind them.
    constants: dict[str, int]


def draw_shape(random: Random) -> Shape:
    choose = random.choice
    shards = choose([1, 2, 2, 3])
    piece_members = choose([6, 10, 10, 16, 100])
    history_seconds = choose([30.0, 300.0])
    return Shape(
        shards=shards,
        coordinators=choose([1, 2, 2]),
        gateways=choose([1, 1, 2]),
        databases=choose([1, 1, 2]),
        lanes=choose([1, 2]),
        shard=ShardSettings(
            lease_seconds=choose([2, 3]), drain_seconds=3, history_seconds=history_seconds
        ),
        coordinator=CoordinatorSettings(
            lease_seconds=LEASE_SECONDS,
            replicas=min(shards, choose([1, 2])),
            epoch_seconds=choose([0.25, 0.5]),
            epoch_changes=choose([3, 1_000, 1_000]),
            history_seconds=history_seconds,
            piece_members=piece_members,
            min_piece_members=piece_members // 3,
            hot_changes_per_second=choose([2, 100_000]),
            # Busy time is measured on the real clock, so it must decide nothing.
            hot_busy_share=float("inf"),
            cold_seconds=0.3,
            idle_seconds=choose([1.0, 300.0]),
        ),
        gateway=GatewaySettings(partitions=choose([1, 2])),
        constants={
            "rankshard.runtime.tuning.INLINE_KEYS": choose([0, 4_000]),
            "rankshard.ledger.tuning.SCAN_ROWS": choose([7, 1_000]),
            "rankshard.ledger.tuning.RECENT_EVENTS": choose([2, 6, 64]),
            "rankshard.ledger.tuning.STEP_ROWS": choose([2, 2_000]),
            "rankshard.ledger.formats.entries.CHUNK_ENTRIES": choose([2, 64]),
            "rankshard_gateway.tuning.COLUMN_EVENTS": choose([1, 1, 3]),
            "rankshard_coordinator.tuning.COPY_KEYS": choose([5, 1_000]),
            "rankshard_gateway.tuning.EXPORT_ENTRIES": choose([7, 1_000]),
        },
    )
