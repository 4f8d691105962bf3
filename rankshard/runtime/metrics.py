"""What the metrics of all three servers have in common. Recording needs no listener.

No label holds a caller's text, and none grows with the number of seasons.
"""

from collections.abc import Iterable, Mapping
from time import perf_counter

from prometheus_client import Counter, Histogram
from prometheus_client.core import GaugeMetricFamily

# 0.1 and 5 are the promised bounds of a read and of a score's delay.
SECONDS_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

_CALL_SECONDS = Histogram(
    "rankshard_call_seconds",
    "How long calls took, failed ones too. A stream counts when it ends.",
    ["protocol", "method"],
    buckets=SECONDS_BUCKETS,
)
_CALL_ERRORS = Counter(
    "rankshard_call_errors", "Calls that failed, by gRPC status.", ["protocol", "method", "code"]
)


class CallMeter:
    """For one method. Its labels are looked up once, and not at each call."""

    def __init__(self, protocol: str, method: str) -> None:
        self._labels = protocol, method
        self._observe = _CALL_SECONDS.labels(protocol, method).observe

    def ended(self, started: float) -> None:
        self._observe(perf_counter() - started)

    def failed(self, code: str) -> None:
        _CALL_ERRORS.labels(*self._labels, code).inc()


def gauge(name: str, description: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, description, value)


def gauge_by(name: str, description: str, label: str, **values: float) -> GaugeMetricFamily:
    return gauges(name, description, [label], {(key,): value for key, value in values.items()})


def gauges(
    name: str, description: str, labels: Iterable[str], values: Mapping[tuple[str, ...], float]
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, description, labels=list(labels))
    for key, value in values.items():
        family.add_metric(key, value)
    return family
