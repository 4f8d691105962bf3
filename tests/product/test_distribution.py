import pytest

from rankshard.limits import MAX_SCORE, MIN_SCORE


@pytest.mark.parametrize("order", ["desc", "asc"])
@pytest.mark.parametrize(
    "scores",
    [[], [7, 7], [MIN_SCORE, 0, MAX_SCORE], [10**12, *(n * n % 997 - 300 for n in range(1500))]],
    ids=["empty", "one score", "extremes", "an outlier"],
)
def test_a_distribution_counts_each_player_once(client, new_season, write, scores, order):
    season = new_season({"elsewhere": 5}, order=order, regions=["north"])
    write(season, {f"p{number}": score for number, score in enumerate(scores)}, region="north")
    answer = client.distribution(season, 9, region="north")
    ranges = [(each.low, each.high, each.players) for each in answer.ranges]

    assert len(ranges) <= 9
    assert sum(players for _, _, players in ranges) == len(scores)
    for low, high, players in ranges:
        assert players == sum(low <= score <= high for score in scores)
        assert players <= max(2, len(scores) // 4)
