"""The outcomes of events, and a gateway's state as read at each scrape."""

from collections.abc import Iterator

import numpy as np
from prometheus_client import Counter, Metric

from rankshard.keys.columns import Ints
from rankshard.limits import STALE_AFTER_SECONDS
from rankshard.model.season import SECOND
from rankshard.runtime.metrics import gauge
from rankshard.runtime.rpc.budget import Budget
from rankshard.v1.scores_pb2 import Outcome
from rankshard_gateway.cluster import Cluster

_EVENTS = Counter(
    "rankshard_events", "Score events answered. A retry counts as its first answer.", ["outcome"]
)
_BY_OUTCOME: dict[int, Counter] = {
    number: _EVENTS.labels(name.removeprefix("OUTCOME_").lower())
    for name, number in Outcome.items()
    if number
}


def count_outcomes(outcomes: Ints) -> None:
    for outcome, count in enumerate(np.bincount(outcomes).tolist()):
        if count:
            _BY_OUTCOME[outcome].inc(count)


def gateway_state(cluster: Cluster, budget: Budget) -> Iterator[Metric]:
    yield gauge("rankshard_request_bytes", "Bytes of the requests in progress.", budget.used_bytes)
    if not cluster.is_ready:
        return
    catalog, manifests, now = cluster.catalog, cluster.manifests, cluster.catalog.now()
    ages = [
        (now - manifests.as_of(board, reader)) / SECOND
        for board, reader in manifests.newest.items()
        if not reader.manifest.is_final and reader.manifest.season_uid in catalog.by_uid
    ]
    yield gauge(
        "rankshard_version_age_seconds",
        "How far behind the most delayed season is, as this gateway serves it.",
        max([0.0, *ages]),
    )
    yield gauge(
        "rankshard_stale_seasons",
        "Seasons whose reads are marked stale.",
        sum(age > STALE_AFTER_SECONDS for age in ages),
    )
    yield gauge(
        "rankshard_catalog_age_seconds",
        "Time since the seasons and keys were last read from the ledger.",
        (now - catalog.read_at) / SECOND,
    )
