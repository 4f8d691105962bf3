"""The leader's state, read at each scrape."""

from collections import Counter
from collections.abc import Iterator
from heapq import nlargest

from prometheus_client import Metric

from rankshard.runtime.metrics import gauge, gauge_by, gauges
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.leader import Leader

_STATES = {STATE_OPEN: "open", STATE_CLOSING: "closing", STATE_FINAL: "final"}


def coordinator_state(leader: Leader | None) -> Iterator[Metric]:
    yield gauge("rankshard_leader", "1 on the coordinator that leads.", leader is not None)
    if leader:
        for part in (_seasons, _replicas, _buckets, _builds):
            yield from part(leader)


def _seasons(leader: Leader) -> Iterator[Metric]:
    seasons = leader.catalog.unsettled.values()
    states = leader.catalog.count_states()
    counts = {name: states[key] for key, name in _STATES.items()}
    yield gauge_by("rankshard_seasons", "Seasons in each state.", "state", **counts)
    yield gauge(
        "rankshard_failed_closes",
        "Seasons that stay CLOSING because a check failed.",
        sum(bool(season.problem) for season in seasons),
    )
    yield gauge(
        "rankshard_leader_troubles", "The leader's failing loops and jobs.", len(leader.problems)
    )


def _replicas(leader: Leader) -> Iterator[Metric]:
    shards, wanted = leader.shards, leader.settings.replicas
    live = Counter(map(shards.count_live, leader.boards.pieces()))
    yield gauge_by(
        "rankshard_pieces",
        "Published pieces, by whether they have all their replicas, some, or none.",
        "health",
        whole=sum(count for held, count in live.items() if held >= wanted),
        degraded=sum(count for held, count in live.items() if 0 < held < wanted),
        lost=live[0],
    )
    reachable = len(shards.reachable)
    draining = sum(member.draining for member in shards.reachable)
    silent = len(shards.members) - reachable
    states = {"serving": reachable - draining, "draining": draining, "silent": silent}
    yield gauge_by("rankshard_shards", "Registered shards.", "state", **states)


def _buckets(leader: Leader) -> Iterator[Metric]:
    boards = (each.board for each in leader.boards if not each.board.earlier_revision)
    published = [(board.season.season_id, board.manifest) for board in boards if board.manifest]
    # By id, which a season that is being deleted may share with its successor.
    largest = dict(nlargest(tuning.NAMED_SEASONS, published, key=lambda pair: pair[1].totals[0]))
    rate_of = leader.shards.usage.changes_per_second
    players: dict[tuple[str, ...], float] = {}
    members: dict[tuple[str, ...], float] = {}
    rates: dict[tuple[str, ...], float] = {}
    skews: dict[tuple[str, ...], float] = {}
    for season, manifest in largest.items():
        counts = [bucket.count for bucket in manifest.buckets]
        changes = [rate_of(bucket) for bucket in manifest.buckets]
        players[season,] = manifest.totals[0]
        skews[season, "members"], skews[season, "changes"] = _skew(counts), _skew(changes)
        for number in range(min(len(counts), tuning.NAMED_BUCKETS)):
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
    builds = [(each.board, build) for each in leader.boards if (build := each.builder.build)]
    yield gauge("rankshard_builds", "Builds that are running or waiting.", len(builds))
    named = [(board, build) for board, build in builds if build.progress][: tuning.NAMED_SEASONS]
    yield gauges(
        "rankshard_build_progress_ratio",
        "How much of its present phase a load or a rebuild has done.",
        ["season"],
        {(board.season.season_id,): build.share_done for board, build in named},
    )


def _skew(values: list[int] | list[float]) -> float:
    total = sum(values)
    return max(values) * len(values) / total if total else 1.0
