import numpy as np
import pytest

from rankshard.keys.columns import from_texts
from rankshard.keys.delta import Delta
from rankshard.keys.groups import with_groups
from rankshard.model.manifest import Manifest, Piece
from rankshard.model.ranking import Rows
from rankshard.model.season import Rules
from rankshard_coordinator.verify.tally import Tally


def keys(**scores):
    return Rules().key_format.entries(from_texts(list(scores)), score=list(scores.values()))


def test_entries_come_in_any_order_can_be_taken_back_and_expose_each_wrong_probe():
    def probe(rank, position, **score):
        return Rows(keys(**score), np.array([rank]), np.array([position]))

    right = [probe(1, 1, a=50), probe(2, 3, c=40), probe(4, 4, d=30)]
    wrong = [probe(3, 3, c=40), probe(2, 2, c=40), probe(1, 1, late=99), probe(4, 4, d=31)]
    layout = Manifest(1, Rules(), (), (Piece(False, b"", b""),), (Piece(True, b"", b""),), (9,))
    tally = Tally(layout, right + wrong)
    tally.add(Delta.adding(keys(d=30, late=99, c=40)))
    tally.add(-Delta.adding(keys(late=99)))
    tally.add(Delta.adding(keys(b=40, a=50)))

    assert list(map(tally.count_wrong, right + wrong)) == [0, 0, 0, 1, 1, 1, 1]
    assert (tally.manifest.totals, tally.score_sum) == ((4,), 160)
    assert [piece.count for piece in tally.manifest.pieces] == [4, 4]


@pytest.mark.parametrize(("kept", "wrong"), [(9, [0, 1, 0, 1]), (3, [0, 1, 0, 0])])
def test_dense_ranks_are_worked_out_for_the_first_ties(monkeypatch, kept, wrong):
    monkeypatch.setattr("rankshard_coordinator.tuning.TALLIED_TIES", kept)
    probes = [Rows(keys(c=40), np.array([rank]), np.array([3])) for rank in (2, 3)]
    probes += [Rows(keys(d=30), np.array([rank]), np.array([4])) for rank in (3, 4)]
    pieces = (Piece(False, b"", b""),), (Piece(True, b"", b""),)
    tally = Tally(Manifest(1, Rules(dense=True), (), *pieces, (9,)), probes)
    tally.add(Delta.adding(keys(d=30, late=99, c=40)))
    tally.add(Delta.join([-Delta.adding(keys(late=99)), Delta.adding(keys(b=40, a=50))]))
    assert list(map(tally.count_wrong, probes)) == wrong


@pytest.mark.parametrize("is_dense", [False, True])
def test_a_probe_of_a_group_is_held_to_that_groups_ranks(is_dense):
    rules = Rules(dense=is_dense, group_by=("country",))
    key_format, pieces = rules.key_format, ((Piece(False, b"", b""),), (Piece(True, b"", b""),))

    def probe(country, number):
        prefix = key_format.in_buckets.prefixes(1, from_texts([country]))
        return Rows(key_format.behind(prefix, keys(c=30)), np.array([number]), np.array([number]))

    probes = [probe("jp", 2), probe("jp", 3), probe("fr", 2)]
    tally = Tally(Manifest(1, rules, (), *pieces, (9, 9)), probes)
    groups = from_texts(["jp", "fr", "jp", ""])
    tally.add(Delta.adding(with_groups(keys(a=50, b=40, c=30, d=60), groups)))
    assert (list(map(tally.count_wrong, probes)), tally.manifest.totals) == ([0, 1, 1], (4, 3))
