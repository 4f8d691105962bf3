"""In a season with groups and leagues, true replies pass, and each wrong one fails its check."""

import pytest

from chaos.checker import history
from chaos.checker.checker import Checker
from chaos.checker.history import BanSent, BanSet, Commit, Cut, Question, Read, Row, Stored
from chaos.checker.model import Result, Write
from chaos.checker.rules import Rules, Tier
from chaos.traffic.questions import answer_of
from rankshard.v1 import leaderboard_pb2 as pb

SEASON = 7
RULES = Rules(group_by=("country",), league_size=2, tiers=(Tier("up", percent=50.0),))
# Score, country, league, and then the rank and the tier in the country.
TABLE = {
    "a": (50, "jp", "main/1", 1, "up"),
    "b": (40, "de", "main/1", 1, "up"),
    "c": (30, "jp", "main/2", 2, ""),
}


def joins(player, score, country, league, *_, outcome="APPLIED", received_at=1):
    write = Write(player, "1", score=score, groups=(("country", country),))
    return Stored(write, Result(outcome, score), received_at, league)


def commit(position, *events, partition=0):
    rows = [
        Row(write.player_id, write.score, groups=(*write.groups, ("league", league)))
        for write, _, _, league in events
    ]
    return Commit(2.0, SEASON, partition, position, list(events), rows)


def groups(player):
    return {"country": TABLE[player][1], "league": TABLE[player][2]}


def entry(player, **changes):
    score, country, _, rank, tier = TABLE[player]
    fields = {"player_id": player, "score": score, "rank": rank, "position": rank, "tier": tier}
    size = sum(row[1] == country for row in TABLE.values())
    return pb.Entry(**fields | {"top_percent": 100 * rank / size} | changes)


def columns(players):
    return {
        "scores": [TABLE[each][0] for each in players],
        "ranks": [TABLE[each][3] for each in players],
        "positions": [TABLE[each][3] for each in players],
        "tiers": [TABLE[each][4] for each in players],
        "groupings": ["country", "league"],
        "groups": [value for each in players for value in TABLE[each][1:3]],
        "total": 3,
    }


def read(question, reply):
    reply.leaderboard_version = 1
    reply.as_of.FromMilliseconds(2_800)
    return Read(3.0, 2.9, "g", question, answer_of(question, [reply]))


def top(group="country:jp", players="ac", **wrong):
    fields = {"entries": map(entry, players), "total": len(players), "group": group} | wrong
    return read(Question("top", size=9, group="country:jp"), pb.GetTopResponse(**fields))


def own_rank(total=2, group="country:jp", **wrong):
    own = entry("c", **{"groups": groups("c")} | wrong)
    reply = pb.GetRankResponse(entry=own, total=total, group=group)
    return read(Question("rank", players=["c"], group="country"), reply)


def own_ranks(**wrong):
    reply = pb.BatchGetRanksResponse(**columns("cb") | {"totals": [2, 1]} | wrong)
    return read(Question("ranks", players=["c", "b"], group="country"), reply)


def own_windows(top_of_b="b"):
    windows = [
        pb.Window(entries=[entry(own, groups=groups(own))], top_entries=[entry(first)], **view)
        for own, first, view in (
            ("c", "a", {"total": 2, "group": "country:jp"}),
            ("b", top_of_b, {"total": 1, "group": "country:de"}),
        )
    ]
    question = Question("screens", players=["c", "b"], top=1, as_windows=True, group="country")
    return read(question, pb.BatchGetNeighborsResponse(windows=windows, total=3))


def export(players):
    reply = pb.ExportResponse(player_ids=list(players), **columns(players))
    return read(Question("export", group="country"), reply)


def not_found(group):
    question = Question("rank", players=["c"], group=group)
    return Read(3.0, 2.9, "g", question, error="PLAYER_NOT_FOUND: no")


def everywhere(player, action, at):
    write = Write(player, action, action)
    return [BanSent(at, write), BanSet(at + 0.1, write)]


def failed(*records):
    checker = Checker(RULES, SEASON)
    first = commit(3, *(joins(player, *row) for player, row in TABLE.items()))
    for record in (first, history.Proposed(1.0, SEASON, 1, Cut((3,)), []), *records):
        if isinstance(record, Commit):
            checker.take(history.Sent(record.at, [each.write for each in record.events]))
        checker.take(record)
    return [violation.check for violation in checker.violations]


def test_true_replies_pass():
    reads = top(), own_rank(), own_ranks(), own_windows(), export("acb"), export("bac")
    leagues = commit(4, joins("d", 1, "jp", "main/2")), commit(5, joins("e", 1, "jp", "main/3"))
    other_partition = commit(1, joins("f", 1, "jp", "main/4"), partition=1)
    assert failed(*reads, not_found("country:de"), *leagues, other_partition) == []


LATE = joins("d", 1, "jp", "main/2", received_at=1_500_000)
SPOILED = {
    "a player of another group": ("score", [top(entries=[entry("a", score=1), entry("c")])]),
    "a group that lacks a player": ("once", [top(players="a")]),
    "another group's name": ("group", [top(group="country:de")]),
    "the whole board's rank": ("rank", [own_rank(rank=3, position=3)]),
    "the whole board's total": ("once", [own_rank(total=3)]),
    "the whole board's tier": ("tier", [own_ranks(tiers=["up", "up"])]),
    "an own entry with no groups": ("group", [own_rank(groups={})]),
    "a wrong league": ("group", [own_ranks(groups=["jp", "main/1", "de", "main/1"])]),
    "wrong sizes of groups": ("once", [own_ranks(totals=[3, 3])]),
    "another group's top": ("rank", [own_windows(top_of_b="a")]),
    "an export that mixes groups": ("rank", [export("abc")]),
    "a player not found in their own group": ("once", [not_found("country")]),
    "a league over its size": (
        "league",
        [commit(1, joins("d", 1, "jp", "main/1"), partition=1)],
    ),
    "a second unfilled league": ("league", [commit(4, joins("d", 1, "jp", "main/3"))]),
    "a league of another division": ("league", [commit(4, joins("d", 1, "jp", "gold/1"))]),
    "no league": ("league", [commit(4, joins("d", 1, "jp", ""))]),
    "a board that shows a banned player": ("ban", [*everywhere("a", "ban", 2.0), top()]),
    "a banned player's event": ("ban", [*everywhere("d", "ban", 1.0), commit(4, LATE)]),
}


@pytest.mark.parametrize("name", SPOILED)
def test_each_check_can_fail(name):
    check, records = SPOILED[name]
    assert failed(*records) == [check]


def test_a_ban_everywhere_binds_only_from_its_answer_until_an_unban_is_sent():
    assert failed(everywhere("a", "ban", 2.0)[0], top()) == []
    assert failed(*everywhere("a", "ban", 2.75), top()) == []
    assert failed(*everywhere("a", "ban", 2.0), everywhere("a", "unban", 2.5)[0], top()) == []
