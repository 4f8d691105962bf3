import pytest

from rankshard import Action, Operator, Outcome
from rankshard.model.decision import Decision, Occasion
from rankshard.model.events import WriteRequest
from rankshard.model.groups import Seats
from rankshard.model.replay import Replay
from rankshard.model.season import PlayWindow, Rules
from rankshard.model.standing import Standing

SUM, LATEST = Operator.OPERATOR_SUM, Operator.OPERATOR_LATEST


def event(event_id, score, **fields):
    return WriteRequest("a", event_id, score=score, **{"completed_at": 50} | fields)


def act(action, **fields):
    return WriteRequest("a", f"{action}{fields}", Action.Value(f"ACTION_{action}"), **fields)


def void(event_id="x"):
    return act("VOID", voided_event_id=event_id)


def decided(rules, *requests):
    occasion = Occasion(rules, PlayWindow(), False, 100, Seats(taken={"main": 0, "gold": 0}))
    decision = Decision(occasion, pasts={"a": []})
    answers = list(map(decision.decide, requests))
    replay = Replay(rules, Standing("a"))
    for each in decision.kept:
        replay.add(each)
    assert replay.standing == decision.standings.get("a", Standing("a"))
    return replay.standing, answers


@pytest.mark.parametrize(
    ("rules", "requests"),
    [
        (
            Rules(details=True),
            [event("1", 5), event("x", 99, metadata="forged"), event("2", 7, metadata="run")],
        ),
        (
            Rules(operator=SUM),
            [event("1", 5), event("x", 99), act("BAN"), event("2", 7), act("UNBAN")],
        ),
        (Rules(operator=SUM, max_total=100), [event("x", 99), event("1", 5), event("2", 200)]),
        (Rules(operator=SUM, min_total=0), [event("x", 9), event("1", -5), event("2", 1)]),
        (
            Rules(operator=LATEST),
            [event("x", 9, score_version=999), event("1", 5, score_version=1)],
        ),
        (Rules(first_wins=True), [event("x", 5, completed_at=10), event("1", 5)]),
        (Rules(), [event("x", 99), act("CORRECT", score=3), event("1", 5)]),
        (
            Rules(group_by=("country",)),
            [
                event("x", 9, groups="jp", profile_version=9),
                act("MOVE", groups="de", profile_version=2),
                event("1", 5),
            ],
        ),
        (Rules(), [event("x", 9)]),
    ],
)
def test_a_void_leaves_the_player_as_if_the_event_had_never_been_sent(rules, requests):
    never_sent = [each for each in requests if each.event_id != "x"]
    assert decided(rules, *requests, void())[0] == decided(rules, *never_sent)[0]


def test_a_voided_event_stays_void_and_its_retry_does_not_count():
    requests = event("x", 9), event("y", 5), event("z", 1), void(), event("x", 9), void("y")
    standing, answers = decided(
        Rules(operator=SUM), *requests, act("VOID", voided_event_id="x", note="again")
    )
    assert (standing.score, answers[-1].outcome) == (1, Outcome.OUTCOME_UNCHANGED)


def test_a_void_leaves_the_player_their_league():
    standing, _ = decided(Rules(league_size=2), event("x", 9, groups="gold"), void(), event("1", 1))
    assert (standing.score, standing.groups) == (1, "gold/1")


@pytest.mark.parametrize("before", [[], [act("BAN"), event("x", 9)], [event("x", 10**6)]])
def test_an_event_that_could_not_count_cannot_be_voided(before):
    _, answers = decided(Rules(max_score=100), *before, void())
    assert (answers[-1].outcome, "no event with that id" in answers[-1].message) == (
        Outcome.OUTCOME_INVALID,
        True,
    )


def test_past_the_limit_a_void_is_refused_and_the_score_stays(monkeypatch):
    monkeypatch.setattr("rankshard.model.replay.MAX_REPLAYED_EVENTS", 2)
    standing, answers = decided(Rules(), event("x", 9), event("1", 1), event("2", 2), void())
    assert (standing.score, "over the limit of 2" in answers[-1].message) == (9, True)
