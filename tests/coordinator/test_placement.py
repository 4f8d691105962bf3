import pytest

from rankshard.control.store import Member
from rankshard.model.manifest import Manifest, Piece, ReplicaRef
from rankshard.model.season import Rules
from rankshard.settings import CoordinatorSettings
from rankshard_coordinator.epochs.routing import Mismatch, check_whole
from rankshard_coordinator.placement.plan import Heat, Placement

COLD = Heat(level=0, age_seconds=999)


def piece(number, count, *shards):
    replicas = tuple(ReplicaRef(str(shard), "", shard, 100 * number + shard, 1) for shard in shards)
    return Piece(False, bytes([number]), bytes([number + 1]), count, 0, replicas)


def plan(pieces, shards=(1, 2), heat=COLD, replicas=1, draining=(), may_move=False):
    settings = CoordinatorSettings(replicas=replicas, piece_members=100_000, min_piece_members=100)
    members = [Member(str(shard), shard, "", shard in draining) for shard in shards]
    manifest = Manifest(1, Rules(), (), tuple(pieces), (), (0,))
    placement = Placement(settings)
    placement.survey(members, pieces)
    return placement.plan(manifest, lambda one: one.incarnation in shards, lambda _: heat, may_move)


EVEN = [piece(number, 10_000, 1 + number % 2) for number in range(4)]


def test_an_even_layout_is_left_alone():
    assert plan(EVEN, may_move=True) == []


def test_a_large_piece_is_split_and_its_parts_do_not_merge_back():
    [split] = plan([piece(0, 450_000, 1)])
    parts = [piece(number, 450_000 // split.parts, 1 + number % 2) for number in range(split.parts)]
    assert (split.verb, plan(parts)) == ("split", [])


def test_a_hot_piece_is_split_only_if_another_shard_can_take_part():
    assert {each.verb for each in plan(EVEN, heat=Heat(level=1.5))} == {"split"}
    assert plan([piece(0, 10_000, 1)], shards=[1], heat=Heat(level=1.5)) == []


@pytest.mark.parametrize(
    ("heat", "verbs"), [(COLD, ["merge"]), (Heat(0.4, 999), []), (Heat(0, 1), [])]
)
def test_small_neighbours_merge_only_when_cold_and_old_enough(heat, verbs):
    pieces = [piece(0, 500, 1), piece(1, 500, 2), *(piece(n, 10_000, 1) for n in range(2, 6))]
    assert [each.verb for each in plan(pieces, heat=heat)] == verbs


def test_a_new_shard_is_given_a_piece():
    [move] = plan([piece(n, 10_000, 1 + n % 2) for n in range(6)], shards=(1, 2, 3), may_move=True)
    assert (move.verb, move.target.name, move.kept) == ("move", "3", ())


@pytest.mark.parametrize("problem", [{"shards": (1, 3)}, {"shards": (1, 2, 3), "draining": [2]}])
def test_a_replica_on_a_lost_or_draining_shard_is_replaced(problem):
    [repair] = plan([piece(0, 50, 1, 2)], replicas=2, **problem)
    assert (repair.verb, [replica.shard for replica in repair.kept]) == ("repair", ["1"])


def test_a_manifest_that_disagrees_with_the_ledger_is_not_whole():
    with pytest.raises(Mismatch):
        check_whole(Manifest(1, Rules(), (), (piece(0, 1, 1),), (piece(0, 1, 1),), (1,)))
