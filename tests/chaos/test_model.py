import pytest

from chaos.checker.model import Board, Player, Rules, Season, Write

BOARD = {id: Player(score) for id, score in {"e": 10, "c": 40, "a": 50, "d": 30, "b": 40}.items()}


def shown(rules, players, region=""):
    return " ".join(f"{one.player_id}#{one.rank}" for one in Board(rules, players, region).entries)


def test_ranks():
    assert shown(Rules(), BOARD) == "a#1 b#2 c#2 d#4 e#5"
    assert shown(Rules(order="asc"), BOARD) == "e#1 d#2 b#3 c#3 a#5"
    later_b = BOARD | {"b": Player(40, reached_at=1)}
    assert shown(Rules(ties="first"), later_b) == "a#1 c#2 b#3 d#4 e#5"
    assert shown(Rules(), BOARD | {"a": Player(50, is_banned=True)}) == "b#1 c#1 d#3 e#4"
    assert shown(Rules(), BOARD | {"d": Player(30, region="east")}, "east") == "d#1"


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("best", (50, "UNCHANGED")), ("latest", (45, "APPLIED")), ("sum", (95, "APPLIED"))],
)
def test_operators(operator, expected):
    season = Season(Rules(operator=operator))
    season.submit(Write("a", "1", score=50), 1)
    assert season.submit(Write("a", "2", score=45), 2)[1::-1] == expected
