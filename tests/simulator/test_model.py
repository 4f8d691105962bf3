import ast
from pathlib import Path

import pytest

from chaos.simulator import model
from chaos.simulator.model import Player, Rules, Write, apply, ranking

BOARD = {id: Player(score) for id, score in {"e": 10, "c": 40, "a": 50, "d": 30, "b": 40}.items()}


def shown(entries):
    return " ".join(f"{entry.player_id}#{entry.rank}" for entry in entries)


def test_the_model_imports_nothing_of_the_product():
    tree = ast.parse(Path(model.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    assert not any("rankshard" in ast.unparse(node) for node in imports)


def test_ranks():
    assert shown(ranking(Rules(), BOARD)) == "a#1 b#2 c#2 d#4 e#5"
    assert shown(ranking(Rules(order="asc"), BOARD)) == "e#1 d#2 b#3 c#3 a#5"
    later_b = BOARD | {"b": Player(40, reached_at=1)}
    assert shown(ranking(Rules(ties="first"), later_b)) == "a#1 c#2 b#3 d#4 e#5"
    assert shown(ranking(Rules(), BOARD | {"a": Player(50, is_banned=True)})) == "b#1 c#1 d#3 e#4"
    assert shown(ranking(Rules(), BOARD | {"d": Player(30, region="east")}, "east")) == "d#1"


@pytest.mark.parametrize(
    ("operator", "expected"),
    [("best", (50, "UNCHANGED")), ("latest", (45, "APPLIED")), ("sum", (95, "APPLIED"))],
)
def test_operators(operator, expected):
    player, outcome = apply(Rules(operator=operator), Player(50), Write("a", "1", score=45), 1)
    assert (player.score, outcome) == expected
