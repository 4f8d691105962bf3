"""Who is in which group, with no ledger, and which groupings a season may have."""

from collections import defaultdict

import pytest

from chaos.witness import outcome_name
from rankshard import Action, InvalidArgument, LimitExceeded
from rankshard.model.decision import Decision, Occasion
from rankshard.model.events import WriteRequest
from rankshard.model.groups import Seats, by_grouping, to_groups
from rankshard.model.season import PlayWindow, Rules
from rankshard.model.season_messages import rule_fields, to_rules
from rankshard.v1.seasons_pb2 import Season

RULES = Rules(regions=("eu", "us"), group_by=("country", "platform"), league_size=2, max_score=9)


def write(action="SCORE", score=5, version=None, region="", player="a", **groups):
    fields = {"region": region, "profile_version": version, "groups": to_groups(RULES, groups)}
    return player, Action.Value(f"ACTION_{action}"), score, fields


def decided(writes, seats=None, is_sealed=False):
    seats = seats or Seats(taken=defaultdict(int))
    decision = Decision(Occasion(RULES, PlayWindow(), is_sealed, 100, seats))
    answers = [
        decision.decide(WriteRequest(player, str(number), action, score, **fields))
        for number, (player, action, score, fields) in enumerate(writes)
    ]
    return decision, answers


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ([write()], "APPLIED main/1"),
        ([write(country="jp", league="gold")], "APPLIED jp gold/1"),
        ([write(country="jp"), write(score=1, platform="pc")], "APPLIED jp pc main/1"),
        ([write(country="jp"), write(country="jp", league="main")], "UNCHANGED jp main/1"),
        (
            [write(country="jp"), write(score=6, country="fr")],
            "APPLIED jp main/1 country:fr was passed over: the player stays in country:jp",
        ),
        (
            [write(league="gold1"), write(league="gold", version=1)],
            "UNCHANGED gold1/1 the division gold was passed over: "
            "the player stays in league:gold1/1",
        ),
        (
            [write(country="jp", platform="pc"), write(country="fr", version=0)],
            "APPLIED fr pc main/1",
        ),
        (
            [write(country="jp", version=2), write(country="fr", version=2)],
            "UNCHANGED jp main/1 country:fr was passed over: the player stays in country:jp",
        ),
        ([write(region="eu"), write(region="us")], "UNCHANGED eu main/1"),
        ([write(region="eu"), write(region="us", version=1)], "APPLIED us main/1"),
        ([write(region="eu"), write("MOVE", None, 1, country="fr")], "APPLIED eu fr main/1"),
        ([write("MOVE", None, 1, country="fr")], "APPLIED fr"),
        (
            [write(country="jp", version=3), write("MOVE", None, 3, country="fr")],
            "SUPERSEDED jp main/1 profile_version is not above 3",
        ),
        ([write(score=10, league="gold"), write()], "APPLIED main/1"),
        ([write("BAN"), write(country="jp")], "BANNED the player is banned"),
        (
            [write(league="gold"), write("REMOVE"), write("BAN"), write("UNBAN"), write()],
            "APPLIED gold/1",
        ),
        ([write("CORRECT", country="jp", league="gold")], "APPLIED jp gold/1"),
    ],
)
def test_a_player_stays_in_their_first_groups_until_they_are_moved(writes, expected):
    decision, (*_, last) = decided(writes)
    own = decision.standings["a"]
    said = RULES.region_of(own.view), *by_grouping(RULES, own.groups).values(), last.message
    assert " ".join(filter(None, [outcome_name(last.outcome), *said])) == expected


def test_a_partition_fills_its_own_leagues_one_after_another():
    writes = [write(player=name, league="gold") for name in "abacd"] + [write(player="e")]
    decision, answers = decided(writes, Seats(2, 4, {"gold": 1, "main": 0}))
    assert [each.league for each in answers] == [
        "gold/3",
        "gold/7",
        "",
        "gold/7",
        "gold/11",
        "main/3",
    ]
    assert decision.seats == {"gold": 5, "main": 1}


def test_a_closed_seasons_leagues_take_nobody_new():
    decision, [answer] = decided([write("CORRECT", country="jp")], Seats(), is_sealed=True)
    assert by_grouping(RULES, decision.standings["a"].groups) == {"country": "jp"}
    assert answer.message == "the player gets no league, since the season is closed"


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ({"clan": "x"}, "no grouping 'clan': it has country, platform, league"),
        ({"region": "eu"}, "a region goes in the field region"),
        ({"country": ""}, "the value of country is missing"),
        ({"country": "j\2p"}, "control character"),
        ({"league": "é" * 33}, "over the limit of 64 bytes"),
    ],
)
def test_an_unfit_group_is_refused_with_its_cause(groups, cause):
    with pytest.raises(InvalidArgument, match=cause):
        to_groups(RULES, groups)


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"group_by": list("abcde")}, LimitExceeded, "groupings: 5 is over the limit of 4"),
        ({"group_by": ["x" * 65]}, LimitExceeded, "limit of 64"),
        ({"league_size": 10_001}, LimitExceeded, "limit of 10,000"),
        ({"league_size": -1}, InvalidArgument, "negative"),
        ({"group_by": ["a", "A"]}, InvalidArgument, "named twice"),
        ({"group_by": [""]}, InvalidArgument, "missing"),
        ({"group_by": ["League"]}, InvalidArgument, "league_size adds that one"),
        *[
            ({"group_by": [name]}, InvalidArgument, "another column")
            for name in ("region", "group")
        ],
        *[({"group_by": [f"a{mark}"]}, InvalidArgument, "has one of") for mark in ':,="\\ '],
        ({"group_by": ["q"], "tiebreaks": [{"name": "Q"}]}, InvalidArgument, "another column"),
        ({"league_size": 2, "tiebreaks": [{"name": "league"}]}, InvalidArgument, "another column"),
    ],
)
def test_unfit_groupings_are_refused(fields, error, cause):
    with pytest.raises(error, match=cause):
        to_rules(Season(**fields))


def test_a_season_shows_the_groupings_that_it_was_given():
    assert to_rules(Season(**rule_fields(RULES))) == RULES
