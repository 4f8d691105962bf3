"""A shard's state, read at each scrape."""

from collections.abc import Iterator

from prometheus_client import Metric

from rankshard.runtime.metrics import gauge, gauge_by
from rankshard.shard.store import Store


def shard_state(store: Store) -> Iterator[Metric]:
    replicas = store.replicas.values()
    yield gauge_by(
        "rankshard_shard_bytes",
        "Memory in the replicas' current keys, and in their old versions.",
        "use",
        keys=sum(replica.nbytes for replica in replicas),
        history=sum(replica.history.nbytes for replica in replicas),
    )
    yield gauge("rankshard_shard_replicas", "Replicas held, retired ones too.", len(replicas))
    yield gauge(
        "rankshard_shard_filling_keys",
        "Keys received for replicas that are being built.",
        sum(filling.count for filling in store.fillings.values()),
    )
