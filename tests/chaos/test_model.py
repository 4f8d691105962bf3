import pytest

from chaos.checker.model import HIGHEST, Board, Player, Season, Write
from chaos.checker.rules import Rules, Tiebreak, Tier, spell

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


def play(season, *writes):
    """One a microsecond from 100 on. Returns each outcome's first letter."""
    first = 100 + len(season.results)
    return "".join(season.submit(each, now).outcome[0] for now, each in enumerate(writes, first))


def event(write_id, score, metadata="", player="a", **fields):
    return Write(player, write_id, score=score, metadata=metadata, **fields)


def test_dense_ranks_skip_nothing():
    rules = Rules(ties="dense")
    assert shown(rules, BOARD) == "a#1 b#2 c#2 d#3 e#4"
    assert shown(rules, BOARD | {"b": Player(60)}) == "b#1 a#2 c#3 d#4 e#5"
    assert shown(rules, BOARD | {"b": Player(60), "c": Player(60)}) == "b#1 c#1 a#2 d#3 e#4"
    board = Board(rules, BOARD)
    assert [board.rank_of_newcomer(score) for score in (51, 40, 35, 30, 9)] == [1, 2, 3, 3, 5]
    assert [entry.rank for entry in board.among("bce")] == [1, 1, 2]


def test_a_score_and_its_tiebreaks_are_one_tuple():
    season = Season(Rules(tiebreaks=(Tiebreak("time", "asc"),)))
    sent = [("a", 10, 95), ("b", 10, 80), ("c", 9, 10), ("b", 9, 5)]
    writes = [event(str(time), score, "", name, tiebreaks=(time,)) for name, score, time in sent]
    assert play(season, *writes) == "AAAU"
    assert shown(season.rules, season.players) == "b#1 a#2 c#3"
    assert season.players["b"].values == (10, 80)
    assert season.board().rank_of_newcomer(10, 90) == 2
    assert play(season, writes[0]._replace(tiebreaks=(96,)), event("x", 1)) == "CI"


def test_a_sum_adds_each_part_within_64_bits():
    season = Season(Rules(operator="sum", tiebreaks=(Tiebreak("goals"),)))
    parts = [(3, 2), (0, 5), (0, 0), (1, HIGHEST)]
    writes = [event(str(goals), score, tiebreaks=(goals,)) for score, goals in parts]
    assert play(season, *writes) == "AAUI"
    assert (season.players["a"].values, season.players["a"].reached_at) == ((3, 7), 101)


def test_totals_are_bounded_apart_from_events():
    season = Season(Rules(operator="sum", min_total=0, max_score=10, max_total=15))
    scores = [-1, 10, -3, -30, 11, 8, 1]
    assert play(season, *(event(str(score), score) for score in scores)) == "IAAIIAI"
    assert play(season, Write("a", "r", "correct", 16), Write("a", "s", "correct", 12)) == "IA"
    capped = Season(Rules(operator="sum", max_score=10))
    assert play(capped, event("1", 10), event("2", 1)) == "AI"


RED = event("m", 10, "red", completed_at=50)


@pytest.mark.parametrize(
    ("rules", "write", "outcome", "details"),
    [
        ({}, event("n", 8, "blue"), "U", ("red", "m", 50)),
        ({}, event("n", 10, "green", completed_at=40), "U", ("red", "m", 50)),
        ({}, event("n", 12, "gold"), "A", ("gold", "n", 101)),
        ({}, event("n", 12, "gold", assumed_at=60), "A", ("gold", "n", 0)),
        ({"ties": "first"}, event("n", 10, "green", completed_at=40), "A", ("green", "n", 40)),
        ({"ties": "first"}, event("n", 10, "green", assumed_at=40), "U", ("red", "m", 50)),
        ({"operator": "latest"}, event("n", 10), "A", ("", "n", 101)),
        ({"operator": "latest"}, event("n", 3, completed_at=49), "U", ("red", "m", 50)),
        ({"operator": "sum"}, event("n", 0, "zero", completed_at=50), "A", ("zero", "n", 50)),
        ({"operator": "sum"}, event("l", 5, "old", completed_at=50), "A", ("red", "m", 50)),
        ({"operator": "sum"}, event("n", 5, "undated", assumed_at=60), "A", ("red", "m", 50)),
        ({}, Write("a", "r", "correct", 9), "A", ("", "", 101)),
        ({}, Write("a", "r", "correct", 10), "A", ("red", "", 50)),
        ({}, Write("a", "r", "correct", 10, None, 7, metadata="fixed"), "A", ("fixed", "", 7)),
        ({}, Write("a", "r", "remove"), "A", ("", "", 0)),
        ({}, Write("a", "r", "set_metadata"), "A", ("", "m", 50)),
        ({}, Write("a", "r", "set_metadata", metadata="red"), "U", ("red", "m", 50)),
        ({}, Write("b", "r", "set_metadata", metadata="x"), "I", ("red", "m", 50)),
        ({}, RED._replace(metadata="blue"), "C", ("red", "m", 50)),
        ({}, event("n", 12, "é" * 512 + "."), "I", ("red", "m", 50)),
        ({}, event("n", 12, "é" * 512), "A", ("é" * 512, "n", 101)),
    ],
)
def test_details_are_of_the_event_that_set_the_score(rules, write, outcome, details):
    season = Season(Rules(details=True, **rules))
    assert play(season, RED, write) == "A" + outcome
    assert season.players["a"].details == details


def test_an_entry_has_the_first_tier_that_it_meets():
    halves = Tier("first", percent=25.0), Tier("second", percent=50.0)
    assert [Rules().tier_of(halves, 0, rank, 4) for rank in (1, 2, 4)] == ["first", "second", ""]
    # In doubles, 1,000 * 16.1 / 100 is a little over 161.
    assert Rules().tier_of([Tier("x", percent=16.1)], 0, 162, 1_000) == ""
    mixed = Tier("podium", rank=3), Tier("quick", score=60)
    laps = [(70, 3), (60, 4), (61, 5)]
    assert [Rules("asc").tier_of(mixed, *lap, 9) for lap in laps] == ["podium", "quick", ""]


@pytest.mark.parametrize(
    ("value", "score_format", "text"),
    [
        (-7, "whole", "-7"),
        (7_200, "decimal3", "7.200"),
        (-3, "decimal2", "-0.03"),
        (59_900, "time3", "0:59.900"),
        (-89_179, "time3", "-1:29.179"),
        (3_599, "time", "59:59"),
        (8_139, "time", "2:15:39"),
        (36_000, "time1", "1:00:00.0"),
    ],
)
def test_how_scores_are_written(value, score_format, text):
    assert spell(value, score_format) == text


def country(name):
    return (("country", name),)


def test_the_first_group_named_stays_until_a_move_or_a_newer_profile():
    season = Season(Rules(group_by=("country",)))
    steps = [
        (event("1", 5), "A", ()),
        (event("2", 1, groups=country("jp")), "A", country("jp")),
        (event("3", 1, groups=country("de")), "U", country("jp")),
        (event("4", 1, groups=country("de"), profile_version=2), "A", country("de")),
        (event("5", 1, groups=country("fr"), profile_version=2), "U", country("de")),
        (Write("a", "r", "move", version=2, groups=country("fr")), "S", country("de")),
        (Write("a", "s", "move", version=3, groups=country("fr")), "A", country("fr")),
        (event("6", 9, groups=(("planet", "mars"),)), "I", country("fr")),
    ]
    for write, outcome, groups in steps:
        assert (play(season, write), season.players["a"].groups) == (outcome, groups), write
    assert season.board().within("country:fr").entries == [("a", 5, 1, 1)]
    assert season.board().within("country:jp").entries == []


def void(event_id):
    return Write("a", f"void {event_id}", "void", voided=event_id)


@pytest.mark.parametrize(
    ("rules", "writes", "outcomes", "score"),
    [
        ({}, [event("1", 5), event("2", 9), void("2")], "AAA", 5),
        ({}, [event("1", 5), event("2", 9), void("1")], "AAU", 9),
        ({}, [event("1", 5), void("1"), event("1", 5)], "AAA", None),
        ({}, [event("1", 5), void("2")], "AI", 5),
        ({}, [event("1", 5), Write("a", "r", "correct", 3), void("1")], "AAU", 3),
        ({}, [Write("a", "r", "ban"), event("1", 5), void("1")], "ABI", None),
        ({}, [event("1", 5, version=2), event("2", 3, version=1), void("1")], "ASA", 3),
        ({"operator": "sum", "max_total": 9}, [event("1", 5), event("2", 7), void("1")], "AIA", 7),
    ],
)
def test_a_void_decides_the_other_events_again(rules, writes, outcomes, score):
    season = Season(Rules(**rules))
    assert (play(season, *writes), season.players["a"].score) == (outcomes, score)


def test_a_void_takes_back_a_group_and_leaves_the_league():
    season = Season(Rules(group_by=("country",), league_size=2))
    season.submit(event("1", 5, groups=country("jp")), 1, league="main/1")
    assert play(season, event("2", 3, groups=country("de")), void("1")) == "UA"
    assert season.players["a"].groups == (*country("de"), ("league", "main/1"))


def test_a_void_is_right_after_earlier_writes_are_forgotten():
    season = Season(Rules(operator="sum"))
    play(season, event("1", 1), event("2", 10), event("3", 100), void("1"))
    season.forget(event("2", 10))
    assert len(season.pasts["a"].writes) == 1
    assert (play(season, void("3")), season.players["a"].score) == ("A", 10)
