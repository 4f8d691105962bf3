"""The leader's account of the cluster's health."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from rankshard.limits import STALE_AFTER_SECONDS
from rankshard.season import SECOND
from rankshard.v1.operations_pb2 import GetStatusResponse, ShardStatus
from rankshard.v1.seasons_pb2 import STATE_CLOSING, STATE_FINAL, STATE_OPEN
from rankshard_coordinator.leader import Leader

MOST_LINES = 50


def status_of(leader: Leader) -> GetStatusResponse:
    term = leader.term
    pieces: Counter[int] = Counter()
    keys: Counter[int] = Counter()
    for piece in leader.pieces():
        for holder in piece.holders:
            pieces[holder.incarnation] += 1
            keys[holder.incarnation] += piece.count
    states = Counter(season.state for season in term.catalog.by_uid.values())
    problems = list(islice(_problems(leader), MOST_LINES))
    builds = (
        f"{each.board.label}: {each.builder.doing} ({each.builder.progress or 'under way'})"
        for each in leader.loaded.values()
        if each.builder.doing
    )
    status = GetStatusResponse(
        healthy=not problems,
        problems=problems,
        leader=term.claim.leader.name,
        shards=[
            ShardStatus(
                name=member.name,
                address=member.address,
                draining=member.draining,
                pieces=pieces[key],
                keys=keys[key],
                memory_bytes=term.shards.memory_bytes.get(key, 0),
            )
            for key, member in term.shards.members.items()
        ],
        open_seasons=states[STATE_OPEN],
        closing_seasons=states[STATE_CLOSING],
        final_seasons=states[STATE_FINAL],
        loaded_boards=sum(1 for each in leader.loaded.values() if each.board.manifest),
        builds=islice(builds, MOST_LINES),
    )
    status.as_of.FromMicroseconds(leader.as_of)
    return status


def _problems(leader: Leader) -> Iterator[str]:
    term = leader.term
    shards, now = term.shards, term.catalog.now()
    yield from leader.troubles.values()
    for member in shards.members.values():
        if member not in shards.reachable:
            yield f"shard {member.name} does not answer"
    if len(shards.members) < (replicas := term.settings.replicas):
        yield f"{len(shards.members)} shards are running, and each piece should be on {replicas}"
    for loaded in leader.loaded.values():
        board, season, manifest = loaded.board, loaded.board.season, loaded.board.manifest
        is_new = now - season.created_at < STALE_AFTER_SECONDS * SECOND
        lag_seconds = (now - board.as_of) / SECOND
        if season.problem:
            yield f"{board.label} stays CLOSING: {season.problem}"
        elif loaded.builder.problem:
            yield f"{board.label}: {loaded.builder.problem}"
        elif not manifest and (is_new or season.revision):
            continue
        elif not manifest or board.why_rebuild():
            yield f"{board.label} is being loaded: {board.why_rebuild()}"
        elif not season.revision and lag_seconds > STALE_AFTER_SECONDS:
            yield f"{board.label} is {lag_seconds:.0f} s behind: {board.problem or 'a backlog'}"
        elif any(sum(map(shards.is_live, piece.holders)) < replicas for piece in manifest.pieces):
            yield f"{board.label} has a piece with fewer than {replicas} replicas"
