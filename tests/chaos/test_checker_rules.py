"""In a season with every rule, true replies pass, and each wrong field fails the check for it."""

import pytest

from chaos.checker import history
from chaos.checker.checker import Checker
from chaos.checker.findings import Broken
from chaos.checker.history import LEAVER, Attempt, Commit, Cut, Question, Read, Row, TiersSet
from chaos.checker.model import Result, Write
from chaos.checker.rules import Rules, Tiebreak, Tier
from chaos.traffic.questions import answer_of
from rankshard.v1 import leaderboard_pb2 as pb

SEASON = 7
TIERS = Tier("gold", percent=25.0), Tier("silver", rank=2), Tier("bronze", score=400)
NEW_TIERS = (Tier("all", percent=100.0),)
RULES = Rules(
    operator="sum",
    ties="dense",
    score_format="decimal1",
    tiebreaks=(Tiebreak("lap", "asc", "time"),),
    min_total=0,
    max_total=600,
    details=True,
    tiers=TIERS,
)
# Player, score and its text, lap and its text, rank, tier.
TABLE = [
    (LEAVER, 500, "50.0", 90, "1:30", 1, "gold"),
    ("b", 400, "40.0", 59, "0:59", 2, "silver"),
    ("c", 400, "40.0", 59, "0:59", 2, "silver"),
    ("a", 400, "40.0", 61, "1:01", 3, "bronze"),
]
TOP = Question("top", size=9)


def stored(write, outcome="APPLIED", after=None):
    return history.Stored(write, Result(outcome, write.score if after is None else after), 5)


def event(player, write_id, score, lap=0, **fields):
    return Write(player, write_id, score=score, tiebreaks=(lap,), **fields)


def entry(at, **changes):
    player, score, score_text, lap, lap_text, rank, tier = TABLE[at]
    fields = {"player_id": player, "score": score, "rank": rank, "position": at + 1, "tier": tier}
    fields |= {"score_text": score_text, "tiebreaks": [lap], "tiebreak_texts": [lap_text]}
    fields |= {"metadata": f"run of {player}", "event_id": "1", "achieved_at": {"nanos": 5_000}}
    return pb.Entry(**fields | {"top_percent": 25.0 * rank} | changes)


def entries(**changes):
    """The changes are to the last."""
    return [entry(0), entry(1), entry(2), entry(3, **changes)]


def columns(**changes):
    listed = entries(**changes)
    return {
        "scores": [each.score for each in listed],
        "ranks": [each.rank for each in listed],
        "score_texts": [each.score_text for each in listed],
        "tiebreaks": [value for each in listed for value in each.tiebreaks],
        "tiebreak_texts": [text for each in listed for text in each.tiebreak_texts],
        "tiers": [each.tier for each in listed],
        "metadata": [each.metadata for each in listed],
        "event_ids": [each.event_id for each in listed],
        "achieved_microseconds": [each.achieved_at.ToMicroseconds() for each in listed],
    }


def read(question, reply, at=3.0, gateway="g"):
    reply.leaderboard_version, reply.total = 1, len(TABLE)
    reply.as_of.FromSeconds(1)
    return Read(at, at - 0.1, gateway, question, answer_of(question, [reply]))


IDS, POSITIONS = [row[0] for row in TABLE], [1, 2, 3, 4]
# Each takes changes to the entry of a.
READS = {
    "top": lambda **wrong: read(TOP, pb.GetTopResponse(entries=entries(**wrong))),
    "by rank": lambda **wrong: read(
        Question("by rank", start=2, size=2), pb.GetTopResponse(entries=entries(**wrong)[1:])
    ),
    "rank": lambda **wrong: read(
        Question("rank", players=["a"]), pb.GetRankResponse(entry=entry(3, **wrong))
    ),
    "a screen's top": lambda **wrong: read(
        Question("neighbors", players=["b"], top=4),
        pb.GetNeighborsResponse(entries=[entry(1)], top_entries=entries(**wrong)),
    ),
    "windows": lambda **wrong: read(
        Question("screens", players=["a"], size=1, as_windows=True),
        pb.BatchGetNeighborsResponse(windows=[{"entries": entries(**wrong)[2:]}]),
    ),
    "friends": lambda **wrong: read(
        Question("friends", players=["a", "b", "c"]),
        pb.GetFriendsResponse(
            entries=[
                entry(1, rank=1, position=1, global_rank=2),
                entry(2, rank=1, position=2, global_rank=2),
                entry(3, **{"rank": 2, "position": 3, "global_rank": 3} | wrong),
            ]
        ),
    ),
    "ranks": lambda **wrong: read(
        Question("ranks", players=IDS),
        pb.BatchGetRanksResponse(positions=POSITIONS, **columns(**wrong)),
    ),
    "screens": lambda **wrong: read(
        Question("screens", players=["c"], size=2),
        pb.BatchGetNeighborsResponse(
            counts=[4], player_ids=IDS, positions=POSITIONS, **columns(**wrong)
        ),
    ),
    "export": lambda **wrong: read(
        Question("export"), pb.ExportResponse(first_position=1, player_ids=IDS, **columns(**wrong))
    ),
}
IN_COLUMNS = ("ranks", "screens", "export")


def failed(*records):
    checker = Checker(RULES, SEASON)
    firsts = [event(row[0], "1", row[1], row[3], metadata=f"run of {row[0]}") for row in TABLE]
    rows = [Row(one.player_id, one.score, False, one.tiebreaks, one.metadata) for one in firsts]
    first = Commit(1.0, SEASON, 0, 4, [stored(each) for each in firsts], rows)
    for record in (first, history.Proposed(1.0, SEASON, 1, Cut((4,)), []), *records):
        if isinstance(record, Commit):
            checker.take(history.Sent(record.at, [each.write for each in record.events]))
        checker.take(record)
    return [violation.check for violation in checker.violations]


@pytest.mark.parametrize("kind", READS)
def test_a_true_reply_passes(kind):
    assert failed(READS[kind]()) == []


@pytest.mark.parametrize("kind", READS)
@pytest.mark.parametrize(
    ("wrong", "check"),
    [
        ({"rank": 4}, "rank"),
        ({"score_text": "40"}, "text"),
        ({"tiebreaks": [60]}, "score"),
        ({"tiebreak_texts": ["61"]}, "text"),
        ({"metadata": "run of b"}, "details"),
        ({"event_id": ""}, "details"),
        ({"achieved_at": None}, "details"),
        ({"tier": "silver"}, "tier"),
        ({"tier": None}, "tier"),
    ],
    ids=str,
)
def test_a_wrong_field_fails_in_every_kind_of_read(kind, wrong, check):
    assert failed(READS[kind](**wrong)) == [check]


@pytest.mark.parametrize("kind", [kind for kind in READS if kind not in IN_COLUMNS])
@pytest.mark.parametrize("percent", [None, 50.0, 100.0])
def test_top_percent_goes_by_the_rank_on_the_whole_board(kind, percent):
    assert failed(READS[kind](top_percent=percent)) == ["rank"]


@pytest.mark.parametrize("name", ["tiebreaks", "tiers", "metadata"])
def test_a_column_that_is_missing_or_short_fails(name):
    reply = pb.ExportResponse(first_position=1, player_ids=IDS, **columns())
    del getattr(reply, name)[-1]
    with pytest.raises(Broken, match=f"4 entries have 3 {name}"):
        read(Question("export"), reply)
    reply.ClearField(name)
    assert len(failed(read(Question("export"), reply))) == 1


@pytest.mark.parametrize(
    ("lap", "rank", "checks"), [(59, 2, []), (60, 3, []), (60, 2, ["rank"]), (60, 4, ["rank"])]
)
def test_a_score_rank_is_dense_and_of_the_whole_tuple(lap, rank, checks):
    question = Question("score", score=400, tiebreaks=(lap,))
    assert failed(read(question, pb.GetScoreRankResponse(rank=rank))) == checks


NO_DETAILS = {"metadata": None, "event_id": None, "achieved_at": None}


@pytest.mark.parametrize(
    ("fields", "checks"),
    [
        (NO_DETAILS | {"erased": True}, []),
        (NO_DETAILS, ["details"]),
        (NO_DETAILS | {"erased": True, "metadata": f"run of {LEAVER}"}, ["details"]),
        (NO_DETAILS | {"erased": True, "tiebreaks": [0]}, ["score"]),
    ],
)
def test_an_alias_keeps_its_tiebreaks_and_loses_its_details(fields, checks):
    shown = read(TOP, pb.GetTopResponse(entries=[entry(0, **fields), *entries()[1:]]))
    shown.answer.extras[0] = shown.answer.extras[0]._replace(is_alias=True)
    assert failed(shown) == checks


def top_with(tiers, at, gateway="g"):
    listed = [entry(place, tier=tier) for place, tier in enumerate(tiers)]
    return read(TOP, pb.GetTopResponse(entries=listed), at, gateway)


OLD, NEW = [row[-1] for row in TABLE], ["all"] * 4
CHANGE = [history.TiersSent(1.9, NEW_TIERS), Commit(2.0, SEASON, None, 0, tiers=NEW_TIERS)]
CHANGED = TiersSet(2.1, 1.9, "g", NEW_TIERS)
CLOSE = Commit(1.5, SEASON, None, 1, tiers=TIERS)


@pytest.mark.parametrize(
    ("records", "checks"),
    [
        ([*CHANGE, CHANGED, top_with(NEW, 3), top_with(OLD, 3, "h"), top_with(NEW, 4, "h")], []),
        ([*CHANGE, CHANGED, top_with(OLD, 3)], ["tier"]),
        ([*CHANGE, top_with(NEW, 3), top_with(OLD, 4)], ["tier"]),
        ([*CHANGE, top_with(OLD[:2] + NEW[2:], 3)], ["tier"]),
        ([CHANGE[0], top_with(NEW, 3)], ["tier"]),
        ([CHANGE[0], CHANGED], ["lost"]),
        (CHANGE[1:], ["outcome"]),
        ([CLOSE, *CHANGE], ["final"]),
    ],
)
def test_a_gateway_may_be_late_with_new_tiers_but_never_goes_back_or_mixes_them(records, checks):
    assert failed(*records) == checks


def committed(write, outcome, score, lap=61, metadata="run of a"):
    row = Row("a", score, False, (lap,), metadata)
    return Commit(2.0, SEASON, 0, 5, [stored(write, outcome, score)], [row])


def answered(write, outcome, score=None, text=""):
    return Attempt(
        2.0, 1.9, "g", [write], [Result(outcome, score)], score_texts=[text] * bool(text)
    )


GAIN = event("a", "2", 5, 1, metadata="new")
GAINED = committed(GAIN, "APPLIED", 405, 62, "new")
NO_LAP = Write("a", "2", score=5)
BAD_CORRECTION = Write("a", "r", "correct", 5)
RENAME = stored(Write("a", "r", "set_metadata", metadata="new"), after=400)
WRITES = {
    "a gain": ([GAINED, answered(GAIN, "APPLIED", 405, "40.5")], []),
    "a result with no text": ([GAINED, answered(GAIN, "APPLIED", 405)], ["text"]),
    "a tie-break that is not added": ([committed(GAIN, "APPLIED", 405, 61, "new")], ["lost"]),
    "metadata that is not kept": ([committed(GAIN, "APPLIED", 405, 62)], ["lost"]),
    "a floor that holds": ([committed(event("a", "2", -401), "INVALID", 400)], []),
    "a total under its floor": ([committed(event("a", "2", -401), "APPLIED", -1)], ["outcome"]),
    "a total over its ceiling": ([committed(event("a", "2", 201), "APPLIED", 601)], ["outcome"]),
    "new details as no change": ([committed(event("a", "2", 0), "UNCHANGED", 400)], ["outcome"]),
    "a malformed event refused": ([answered(NO_LAP, "INVALID")], []),
    "a malformed event counted": ([answered(NO_LAP, "APPLIED", 405, "40.5")], ["outcome"]),
    "a malformed event stored": ([committed(NO_LAP, "INVALID", 400)], ["outcome"]),
    "a malformed action refused": (
        [Attempt(2.0, 1.9, "g", [BAD_CORRECTION], error="INVALID_ARGUMENT: no lap")],
        [],
    ),
    "a malformed action answered": ([answered(BAD_CORRECTION, "INVALID")], ["outcome"]),
    "a sound event refused": (
        [Attempt(2.0, 1.9, "g", [GAIN], error="INVALID_ARGUMENT")],
        ["error"],
    ),
    "metadata in a revision": ([CLOSE, Commit(2.0, SEASON, None, 2, [RENAME])], []),
    "metadata with no revision": ([CLOSE, Commit(2.0, SEASON, None, 0, [RENAME])], ["final"]),
}


@pytest.mark.parametrize("name", WRITES)
def test_writes_are_held_to_the_rules(name):
    records, checks = WRITES[name]
    assert failed(*records) == checks
