import numpy as np
import pytest

from rankshard.model.ranking import tier_names
from rankshard.model.season import Tier


@pytest.mark.parametrize(
    ("percent", "total", "last"), [(0.07, 10_000, 7), (7, 100, 7), (1, 43_354, 434), (1e-9, 5, 1)]
)
def test_a_percent_is_rounded_up_to_a_rank_from_its_exact_decimals(percent, total, last):
    ranks = np.array([last, last + 1])
    assert tier_names([Tier("t", percent=percent)], True, total, ranks, ranks).tolist() == [
        b"t",
        b"",
    ]


def test_a_score_is_met_by_a_lower_one_where_lower_is_better():
    tiers, scores = [Tier("par", score=0), Tier("all", rank=3)], np.array([-1, 0, 1])
    assert tier_names(tiers, False, 3, scores, scores + 2).tolist() == [b"par", b"par", b"all"]
