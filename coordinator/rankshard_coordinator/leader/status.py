"""The leader's account of the cluster's health."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from rankshard.limits import STALE_AFTER_SECONDS
from rankshard.model.season import SECOND
from rankshard.v1.operations_pb2 import GetStatusResponse
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN
from rankshard_coordinator import tuning
from rankshard_coordinator.leader.leader import Leader


def status_of(leader: Leader) -> GetStatusResponse:
    pieces: Counter[int] = Counter()
    keys: Counter[int] = Counter()
    for piece in leader.boards.pieces():
        for replica in piece.replicas:
            pieces[replica.incarnation] += 1
            keys[replica.incarnation] += piece.count
    states = leader.catalog.count_states()
    problems = list(islice(_problems(leader), tuning.STATUS_LINES))
    builds = (
        f"{each.board.label}: {build.description} ({build.progress or 'under way'})"
        for each in leader.boards
        if (build := each.builder.build)
    )
    status = GetStatusResponse(
        healthy=not problems,
        problems=problems,
        leader=leader.term.claim.leader.name,
        open_seasons=states[STATE_OPEN],
        closing_seasons=states[STATE_CLOSING],
        final_seasons=states[STATE_FINAL],
        loaded_boards=sum(1 for each in leader.boards if each.board.manifest),
        builds=islice(builds, tuning.STATUS_LINES),
        jobs=leader.jobs.progress[: tuning.STATUS_LINES],
    )
    for key, member in leader.shards.members.items():
        shard = status.shards.add(name=member.name, address=member.address, pieces=pieces[key])
        shard.draining, shard.keys = member.draining, keys[key]
        shard.memory_bytes = leader.shards.memory_bytes.get(key, 0)
    status.as_of.FromMicroseconds(leader.heart.latest.as_of)
    return status


def _problems(leader: Leader) -> Iterator[str]:
    shards, now = leader.shards, leader.catalog.now()
    yield from leader.problems
    for member in shards.members.values():
        if member not in shards.reachable:
            yield f"shard {member.name} does not answer"
    if len(shards.members) < (replicas := leader.settings.replicas):
        yield f"{len(shards.members)} shards are running, and each piece should be on {replicas}"
    for loaded in leader.boards:
        board, season, manifest = loaded.board, loaded.board.season, loaded.board.manifest
        is_new = now - season.created_at < STALE_AFTER_SECONDS * SECOND
        lag_seconds = (now - board.as_of) / SECOND
        if season.problem:
            yield f"{board.label} stays CLOSING: {season.problem}"
        elif loaded.builder.backoff.problem:
            yield loaded.builder.backoff.problem
        elif not manifest and (is_new or season.is_final):
            continue
        elif not manifest or board.why_load():
            yield f"{board.label} is being loaded: {board.why_load()}"
        elif not season.is_final and lag_seconds > STALE_AFTER_SECONDS:
            yield f"{board.label} is {lag_seconds:.0f} s behind: {board.problem or 'a backlog'}"
        elif any(shards.count_live(piece) < replicas for piece in manifest.pieces):
            yield f"{board.label} has a piece with fewer than {replicas} replicas"
