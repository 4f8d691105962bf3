"""The leader's jobs, its heartbeat, and what it keeps and says for boards that are in trouble."""

import asyncio
from types import SimpleNamespace

import pytest

from rankshard import Unavailable
from rankshard.control.store import Member
from rankshard.internal.v2.cluster_pb2 import Filling
from rankshard.model import manifest
from rankshard.model.season import SECOND, PlayWindow, Rules, Season, Watermark
from rankshard.runtime import tasks
from rankshard.runtime.tasks import Background
from rankshard.settings import CoordinatorSettings, ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard_coordinator.epochs.board import Board
from rankshard_coordinator.leader.heartbeat import Heart
from rankshard_coordinator.leader.jobs import Jobs
from rankshard_coordinator.placement.shards import Shards
from rankshard_coordinator.tuning import SHORT_TERM_SECONDS, STRANDED_KEYS, TOO_MANY_SHORT_TERMS


@pytest.mark.parametrize(
    ("error", "fewest", "most"), [(KeyError("bug"), 8, 12), (Unavailable("down"), 55, 65)]
)
async def test_a_job_that_fails_is_logged_once_shown_and_tried_ever_less_often(
    monkeypatch, caplog, error, fewest, most
):
    jobs, attempts, now = Jobs(SimpleNamespace(tasks=Background()), 1), [], 0.0
    monkeypatch.setattr(tasks, "clock", lambda: now)

    async def job(_):
        attempts.append(now)
        raise error

    for tick in range(2 * 120):
        now = tick / 2
        jobs.start_due({"closing": job})
        await asyncio.sleep(0)
    assert fewest <= len(attempts) <= most
    assert jobs.problems == {"closing": f"closing fails: {error}"}
    [logged] = caplog.records
    assert bool(logged.exc_info) == isinstance(error, KeyError)
    jobs.start_due({})
    assert not jobs.problems


def test_short_terms_are_a_problem_until_one_lasts():
    now, heart = 10**15, Heart(None, None, manifest.Heartbeat(), 10**14)
    for _ in range(TOO_MANY_SHORT_TERMS + 1):
        assert not heart.problems(now)
        now += 7 * SECOND
        heart = Heart(None, None, heart.latest, now)
    assert heart.problems(now)
    later = now + SHORT_TERM_SECONDS * SECOND
    assert not heart.problems(later)
    assert not Heart(None, None, heart.latest, later).problems(later)


def test_a_heartbeat_fits_in_etcd_and_claims_no_more_than_is_true():
    truth = {
        manifest.board_name(2**47 + number): 10**15 + number
        for number in range(10 * manifest.MOST_BEHIND)
    }
    heartbeat = manifest.bounded(manifest.Heartbeat(2 * 10**15, truth))
    assert len(manifest.encode(heartbeat)) < 500_000
    assert all(heartbeat.as_of_board(name) <= as_of for name, as_of in truth.items())
    assert heartbeat.as_of == 10**15 + manifest.MOST_BEHIND


async def test_a_board_that_cannot_be_loaded_keeps_only_so_much_of_the_outbox():
    season = Season(1, "s", Rules(), PlayWindow(), (0,), 0)
    board, head = Board(season, 0, *[None] * 4), Watermark(5 * STRANDED_KEYS)
    assert board.trim_position(0, Watermark(100)) == 0
    assert board.trim_position(0, head) == 4 * STRANDED_KEYS
    with board.pinned((Watermark(7),)):
        assert board.trim_position(0, head) == 7


async def test_a_new_shard_is_not_ready_while_a_piece_lacks_a_replica():
    shards = Shards(None, CoordinatorSettings(replicas=2), 1)
    shards.update([Member(f"shard-{number}", number, "") for number in range(2)])
    replicas = tuple(
        manifest.ReplicaRef(f"shard-{number}", "", number, number, 0) for number in range(2)
    )
    new = ShardService(Store(ShardSettings()))
    for count, is_ready in ((1, False), (2, True), (1, True)):
        piece = manifest.Piece(False, b"", b"", replicas=replicas[:count])
        await new.assign(shards.assignments([piece])[1][1])
        assert new.has_joined == is_ready


async def test_a_shard_that_restarts_at_its_address_takes_no_replica_meant_for_its_past_self():
    """The leader would drop it on hearing of the restart, with the one it replaced gone too."""
    shard = ShardService(Store(ShardSettings()))
    network = SimpleNamespace(call=lambda _, request, *__: shard.fill(request))
    shards = Shards(network, CoordinatorSettings(), 1)
    past, present = (manifest.ReplicaRef("s", "s:1", n, 7, 0) for n in (1, shard.incarnation))
    with pytest.raises(Unavailable, match="restarted"):
        await shards.fill(past, Filling(replica=1, version=5), 0)
    await shards.fill(present, Filling(replica=2, version=5), 0)
    assert list(shard.store.replicas) == [2]
