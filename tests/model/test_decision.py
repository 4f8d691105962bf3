"""The write decision, with no ledger: every outcome by name, and random play against the model."""

from random import Random

import pytest

from chaos.checker import model
from chaos.witness import outcome_name
from rankshard import Action, Operator
from rankshard.model.decision import KEPT_ATTEMPTS, Decision, Excluded, Occasion
from rankshard.model.events import WriteRequest
from rankshard.model.season import SECOND, PlayWindow, Rules

NOW, SUM, LATEST = 100 * SECOND, Operator.OPERATOR_SUM, Operator.OPERATOR_LATEST
WINDOW = PlayWindow(10, NOW + 10)


def event(event_id, score=5, **fields):
    return WriteRequest("a", event_id, score=score, **fields)


def action(name):
    return WriteRequest("a", "request", Action.Value(f"ACTION_{name}"))


@pytest.mark.parametrize(
    ("rules", "requests", "expected"),
    [
        ({}, [event("1"), event("2", 6)], "APPLIED 6"),
        ({}, [event("1"), event("2", 4)], "UNCHANGED 5"),
        ({}, [event("1"), event("2", 6), event("1")], "APPLIED 5 again"),
        ({}, [event("1"), event("1", 6)], "CONFLICT 5"),
        ({}, [event("request"), action("REMOVE")], "APPLIED None"),
        ({}, [action("BAN"), event("1")], "BANNED None"),
        ({}, [event("1", score_version=2), event("2", 9, score_version=2)], "SUPERSEDED 5"),
        ({}, [action("REMOVE"), event("1", completed_at=NOW - 1)], "SUPERSEDED None"),
        ({}, [action("REMOVE"), event("1", assumed_at=NOW)], "SUPERSEDED None"),
        ({"operator": LATEST}, [event("1"), event("2", 1, assumed_at=NOW + 1)], "SUPERSEDED 5"),
        (
            {"operator": LATEST},
            [event("1", assumed_at=20), event("2", 1, assumed_at=21)],
            "APPLIED 1",
        ),
        ({"operator": LATEST}, [event("1", completed_at=20), event("2")], "UNCHANGED 5"),
        (
            {"operator": LATEST, "first_wins": True},
            [event("1", completed_at=20), event("2")],
            "APPLIED 5",
        ),
        (
            {"operator": LATEST},
            [event("1", assumed_at=30), event("2", 1, completed_at=20)],
            "APPLIED 1",
        ),
        ({"max_score": 4}, [event("1")], "INVALID None"),
        ({"operator": SUM, "max_score": 9}, [event("1"), event("2")], "INVALID 5"),
        ({"operator": SUM}, [event("1", score_version=1)], "INVALID None"),
        ({}, [event("1", region="moon")], "INVALID None"),
        ({}, [event("1", completed_at=NOW + 400 * SECOND)], "INVALID None"),
        ({}, [event("1", completed_at=WINDOW.starts_at)], "APPLIED 5"),
        ({}, [event("1", completed_at=WINDOW.starts_at - 1)], "OUT_OF_SEASON None"),
        ({}, [event("1", completed_at=WINDOW.ends_at)], "OUT_OF_SEASON None"),
    ],
)
def test_every_outcome(rules, requests, expected):
    *_, last = map(Decision(Occasion(Rules(**rules), WINDOW, False, NOW)).decide, requests)
    again = " again" * last.is_duplicate
    assert f"{outcome_name(last.outcome)} {last.score_after}{again}" == expected


def test_a_sender_stuck_on_one_event_id_cannot_make_writes_ever_slower():
    decision = Decision(Occasion(Rules(), WINDOW, False, NOW))
    answers = [outcome_name(decision.decide(event("stuck", n)).outcome) for n in range(500)]
    assert (answers, len(decision.kept)) == (["APPLIED", *["CONFLICT"] * 499], KEPT_ATTEMPTS)


@pytest.mark.parametrize(
    ("erased", "expected", "kept"),
    [
        (Excluded(True, 50), ["SUPERSEDED"] * 4, 0),
        (
            Excluded(False, 50, old_event_ids=frozenset({"old"})),
            ["SUPERSEDED"] * 3 + ["APPLIED"],
            4,
        ),
        (Excluded(False), ["APPLIED"] + ["UNCHANGED"] * 3, 4),
        (Excluded(False, is_banned=True), ["BANNED"] * 4, 5),
    ],
)
def test_an_erased_id_counts_only_once_it_is_readmitted(erased, expected, kept):
    decision = Decision(Occasion(Rules(), WINDOW, False, NOW), erased={"a": erased})
    sent = [event("old"), event("1", completed_at=49), event("2", assumed_at=NOW), event("new")]
    answers = [outcome_name(decision.decide(each).outcome) for each in sent]
    assert (answers, len(decision.kept)) == (expected, kept)


@pytest.mark.parametrize("operator", ["best", "latest", "sum"])
@pytest.mark.parametrize("ties", ["shared", "first"])
def test_random_play_gets_the_models_answers_and_board(operator, ties):
    random, season = Random(operator + ties), model.Season(model.Rules("desc", operator, ties))
    rules = Rules(
        operator=Operator.Value(f"OPERATOR_{operator.upper()}"), first_wins=ties == "first"
    )
    decision = Decision(Occasion(rules, PlayWindow(), False, NOW))
    for now in range(NOW, NOW + 3_000):
        decision.occasion = Occasion(rules, PlayWindow(), False, now)
        name, score = f"p{random.randrange(200)}", random.randrange(4)
        kind = random.choice(["score"] * 20 + ["correct", "remove", "ban", "unban", "unban"])
        timing = random.choice([[], ["completed_at"], ["assumed_at"]]) * (kind == "score")
        times = {field: now - random.randrange(999) for field in timing}
        code = Action.Value(f"ACTION_{kind.upper()}")
        answer = decision.decide(WriteRequest(name, str(now), code, score, **times))
        right = season.submit(model.Write(name, str(now), kind, score, **times), now)
        assert (outcome_name(answer.outcome), answer.score_after) == right[:2]
    listed = rules.key_format.player_ids(decision.delta().folded().keys).tolist()
    assert listed == [entry.player_id.encode() for entry in season.board().entries]
