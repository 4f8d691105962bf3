"""What a coordinator records as it works."""

from prometheus_client import Counter, Histogram

from rankshard.runtime.metrics import SECONDS_BUCKETS

EVENT_TO_PUBLISH = Histogram(
    "rankshard_event_to_publish_seconds",
    "For each epoch, the longest that one of its events can have waited since its commit.",
    buckets=SECONDS_BUCKETS,
)
TERMS = Counter("rankshard_terms", "How often this coordinator has taken the lead.")
EPOCH_FAILURES = Counter("rankshard_epoch_failures", "Epochs that did not publish.")
BUILD_FAILURES = Counter("rankshard_build_failures", "Loads, splits and repairs that failed.")
SHADOW_DIFFERENCES = Counter(
    "rankshard_shadow_differences", "Entries on which a rebuilt board and the live one differed."
)
_CHECKSUM_ERRORS = Counter(
    "rankshard_checksum_errors", "Counts or checksums that disagreed.", ["found_by"]
)
# Made now, since Prometheus sees no increase in a series that begins at 1.
WRONG_IN_PREPARE = _CHECKSUM_ERRORS.labels("prepare")
WRONG_IN_EPOCH = _CHECKSUM_ERRORS.labels("epoch")
WRONG_IN_BUILD = _CHECKSUM_ERRORS.labels("build")
WRONG_IN_RECONCILE = _CHECKSUM_ERRORS.labels("reconcile")

_PHASE_SECONDS = Histogram(
    "rankshard_epoch_phase_seconds",
    "Time in each phase of an epoch, the epochs of builds too.",
    ["phase"],
    buckets=SECONDS_BUCKETS,
)
EPOCH_READ = _PHASE_SECONDS.labels("read")
EPOCH_PREPARE = _PHASE_SECONDS.labels("prepare")
EPOCH_PUBLISH = _PHASE_SECONDS.labels("publish")
