"""The leader's jobs, its heartbeat, and what it keeps and says for boards that are in trouble."""

import asyncio
from types import SimpleNamespace

import pytest

from rankshard import Unavailable, tasks
from rankshard.control.store import Member
from rankshard.manifest import MOST_BEHIND, Heartbeat, Holder, Piece, board_name, bounded, encode
from rankshard.season import SECOND, Mark, Rules, Season, Window
from rankshard.settings import CoordinatorSettings, ShardSettings
from rankshard.shard.service import ShardService
from rankshard.shard.store import Store
from rankshard.tasks import Background
from rankshard_coordinator.board import STRANDED_KEYS, Board
from rankshard_coordinator.jobs import Jobs
from rankshard_coordinator.shards import Shards
from rankshard_coordinator.succession import SHORT_TERM_SECONDS, TOO_MANY_SHORT_TERMS, Succession


@pytest.mark.parametrize(
    ("error", "fewest", "most"), [(KeyError("bug"), 8, 12), (Unavailable("down"), 55, 65)]
)
async def test_a_job_that_fails_is_logged_once_shown_and_tried_ever_less_often(
    monkeypatch, caplog, error, fewest, most
):
    jobs, attempts, now = Jobs(SimpleNamespace(background=Background()), 1), [], 0.0
    monkeypatch.setattr(tasks, "clock", lambda: now)

    async def job():
        attempts.append(now)
        raise error

    for tick in range(2 * 120):
        now = tick / 2
        jobs.keep_up({"closing": job})
        await asyncio.sleep(0)
    assert fewest <= len(attempts) <= most
    assert jobs.troubles == {"closing": f"closing fails: {error}"}
    [logged] = caplog.records
    assert bool(logged.exc_info) == isinstance(error, KeyError)
    jobs.keep_up({})
    assert not jobs.troubles


def test_short_terms_are_a_trouble_until_one_lasts():
    now, succession = 10**15, Succession()
    for _ in range(TOO_MANY_SHORT_TERMS + 1):
        assert not succession.troubles(now)
        now += 7 * SECOND
        succession = Succession.after(Heartbeat(now, {}, *succession), now)
    assert succession.troubles(now)
    later = now + SHORT_TERM_SECONDS * SECOND
    assert not succession.troubles(later)
    assert not Succession.after(Heartbeat(later, {}, *succession), later).troubles(later)


def test_a_heartbeat_fits_in_etcd_and_claims_no_more_than_is_true():
    truth = {board_name(2**47 + number): 10**15 + number for number in range(10 * MOST_BEHIND)}
    heartbeat = bounded(Heartbeat(2 * 10**15, truth))
    assert len(encode(heartbeat)) < 500_000
    assert all(heartbeat.as_of_board(name) <= as_of for name, as_of in truth.items())
    assert heartbeat.as_of == 10**15 + MOST_BEHIND


async def test_a_board_that_cannot_be_loaded_keeps_only_so_much_of_the_outbox():
    season = Season(1, "s", Rules(), Window(), (0,), 0)
    board, head = Board(SimpleNamespace(shards=None), season, 0, None), Mark(5 * STRANDED_KEYS)
    assert board.trim_position(0, Mark(100)) == 0
    assert board.trim_position(0, head) == 4 * STRANDED_KEYS
    with board.pinned((Mark(7),)):
        assert board.trim_position(0, head) == 7


async def test_a_new_shard_is_not_ready_while_a_piece_lacks_a_replica():
    shards = Shards(None, CoordinatorSettings(replicas=2), 1)
    shards.update([Member(f"shard-{number}", number, "") for number in range(2)])
    holders = tuple(Holder(f"shard-{number}", "", number, number, 0) for number in range(2))
    new = ShardService(Store(ShardSettings()))
    for count, is_ready in ((1, False), (2, True), (1, True)):
        await new.settle(
            shards.settlements([Piece(False, b"", b"", holders=holders[:count])])[1][1]
        )
        assert new.has_joined == is_ready
