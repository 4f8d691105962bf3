"""The leader's state, read at each scrape."""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest

from prometheus_client import Metric

from rankshard.metrics import gauge, gauges
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN
from rankshard_coordinator.leader import Leader

# These bound the labels: only so many seasons are named, each with so many buckets.
NAMED_SEASONS = 10
NAMED_BUCKETS = 64

_STATES = {STATE_OPEN: "open", STATE_CLOSING: "closing", STATE_FINAL: "final"}


def coordinator_state(leader: Leader | None) -> Iterator[Metric]:
    yield gauge("rankshard_leader", "1 on the coordinator that leads.", leader is not None)
    if leader:
        for part in (_seasons, _replicas, _buckets, _builds):
            yield from part(leader)


def _seasons(leader: Leader) -> Iterator[Metric]:
    seasons = leader.term.catalog.by_uid.values()
    states = Counter(season.state for season in seasons)
    counts: dict[tuple[str, ...], float] = {(name,): states[key] for key, name in _STATES.items()}
    yield gauges("rankshard_seasons", "Seasons in each state.", ["state"], counts)
    yield gauge(
        "rankshard_failed_closes",
        "Seasons that stay CLOSING because a check failed.",
        sum(bool(season.problem) for season in seasons),
    )
    yield gauge(
        "rankshard_leader_troubles", "The leader's loops that are failing.", len(leader.troubles)
    )


def _replicas(leader: Leader) -> Iterator[Metric]:
    shards, wanted = leader.term.shards, leader.term.settings.replicas
    live = Counter(sum(map(shards.is_live, piece.holders)) for piece in leader.pieces())
    yield gauges(
        "rankshard_pieces",
        "Published pieces, by whether they have all their replicas, some, or none.",
        ["health"],
        {
            ("whole",): sum(count for held, count in live.items() if held >= wanted),
            ("degraded",): sum(count for held, count in live.items() if 0 < held < wanted),
            ("lost",): live[0],
        },
    )
    reachable = shards.reachable
    draining = sum(member.draining for member in reachable)
    yield gauges(
        "rankshard_shards",
        "Registered shards.",
        ["state"],
        {
            ("serving",): len(reachable) - draining,
            ("draining",): draining,
            ("silent",): len(shards.members) - len(reachable),
        },
    )


def _buckets(leader: Leader) -> Iterator[Metric]:
    boards = (each.board for each in leader.loaded.values() if not each.board.earlier_revision)
    published = [(board.season.season_id, board.manifest) for board in boards if board.manifest]
    # By id, which a season that is being deleted may share with its successor.
    largest = dict(nlargest(NAMED_SEASONS, published, key=lambda pair: pair[1].totals[0]))
    rate_of = leader.term.shards.thermometer.changes_per_second
    players: dict[tuple[str, ...], float] = {}
    members: dict[tuple[str, ...], float] = {}
    rates: dict[tuple[str, ...], float] = {}
    skews: dict[tuple[str, ...], float] = {}
    for season, manifest in largest.items():
        counts = [bucket.count for bucket in manifest.buckets]
        changes = [rate_of(bucket) for bucket in manifest.buckets]
        players[season,] = manifest.totals[0]
        skews[season, "members"], skews[season, "changes"] = _skew(counts), _skew(changes)
        for number in range(min(len(counts), NAMED_BUCKETS)):
            members[season, str(number)] = counts[number]
            rates[season, str(number)] = changes[number]
    bucket = ["season", "bucket"]
    yield gauges("rankshard_season_players", "Players of the largest seasons.", ["season"], players)
    yield gauges("rankshard_bucket_members", "Entries in a bucket.", bucket, members)
    yield gauges(
        "rankshard_bucket_changes_per_second", "Keys added and removed lately.", bucket, rates
    )
    yield gauges(
        "rankshard_bucket_skew", "The highest bucket over the mean.", ["season", "of"], skews
    )


def _builds(leader: Leader) -> Iterator[Metric]:
    builders = [each.builder for each in leader.loaded.values() if each.builder.doing]
    yield gauge("rankshard_builds", "Builds that are running or waiting.", len(builders))
    reporting = [builder for builder in builders if builder.progress][:NAMED_SEASONS]
    yield gauges(
        "rankshard_build_progress_ratio",
        "How much of its present phase a load or a rebuild has done.",
        ["season"],
        {(builder.board.season.season_id,): builder.share_done for builder in reporting},
    )


def _skew(values: list[int] | list[float]) -> float:
    total = sum(values)
    return max(values) * len(values) / total if total else 1.0
