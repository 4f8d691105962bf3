"""A small sound history passes, and each way of spoiling it fails the check that it should."""

import subprocess
import sys

import pytest
from msgspec.structs import replace

from chaos.checker.checker import Checker
from chaos.checker.ranking import Ranking, Rules
from chaos.checker.receipts import KEEP_SECONDS
from chaos.history import (
    Answer,
    Commit,
    Entry,
    Fault,
    LedgerEvent,
    PieceClaim,
    Prepared,
    Proposed,
    Published,
    Question,
    Read,
    Result,
    Row,
    Write,
)

SEASON = 7
SCORES = {"a": 50, "b": 40, "c": 40, "d": 30, "e": 10}
ROWS = [Row(player, score) for player, score in SCORES.items()]
A, B, C, D, E = BOARD = [
    Entry("a", 50, 1, 1),
    Entry("b", 40, 2, 2),
    Entry("c", 40, 2, 3),
    Entry("d", 30, 4, 4),
    Entry("e", 10, 5, 5),
]
TOP = Question("top", size=100)


def event(player, event_id, score, after, outcome="APPLIED", **fields):
    return LedgerEvent(player, event_id, "SCORE", score, outcome, after, **fields)


def commit(position, *events, at=2.0):
    rows = [Row(each.player_id, each.score_after) for each in events if each.outcome == "APPLIED"]
    return Commit(at, 0, position, list(events), rows)


def answered(player, event_id, score, at=2.0, outcome="APPLIED", is_duplicate=False):
    result = Result((player, event_id), "acknowledged", outcome, score, is_duplicate)
    return Write(at, at - 0.1, "g", [result])


def proposed(version, position, members=5):
    return Proposed(1.0, SEASON, version, 0, [position], [PieceClaim(False, members, [(1, 1)])])


def read(entries=BOARD, question=TOP, at=3.0, **fields):
    answer = Answer(**{"version": 1, "total": 5, "as_of": 1.5, "entries": entries} | fields)
    return Read(at, at - 0.1, "g", question, answer)


def not_found(player):
    return Read(3.0, 2.9, "g", Question("rank", players=[player]), error="PLAYER_NOT_FOUND: no")


def checker_after(*records):
    checker = Checker(Rules(operator="sum"), SEASON)
    first = commit(5, *(event(player, "1", score, score) for player, score in SCORES.items()))
    opening = [first, answered("a", "1", 50, at=1.0), Prepared(1.0, 1, 1, 5), proposed(1, 5)]
    for record in (*opening, *records):
        checker.take(record)
    return checker


def failed(checker):
    return [violation.check for violation in checker.violations]


# e gains 90, which is acknowledged at 2 s and published as version 2.
RISE = [commit(7, event("e", "2", 90, 100)), answered("e", "2", 100), proposed(2, 7)]
RISEN = [Entry("e", 100, 1, 1), *(Entry(p, s, r + 1, n + 1) for p, s, r, n in BOARD[:4])]
SECOND_PAGE = Question("page", version=1, start=3, size=2)
FRIENDS = Question("friends", players=["d", "c", "nobody"])
SCREENS = Question("screens", version=1, players=["a", "z", "c"], size=1, top=2)
AMONG_FRIENDS = [Entry("c", 40, 1, 1), Entry("d", 30, 2, 2)]


def test_a_sound_history_passes():
    checker = checker_after(
        read(),
        not_found("z"),
        *RISE,
        answered("e", "2", 100, is_duplicate=True),
        read(),
        read(at=9.0, is_stale=True),
        read(RISEN, version=2, as_of=9.5, at=10.0),
        read([C, D], SECOND_PAGE, at=11.0),
        read([C, D, E], Question("neighbors", version=1, players=["d"], size=1)),
        read([A, B, B, C, D], SCREENS, top=[A, B], counts=[2, 0, 3]),
        read([C, Entry("z", 0, 0, 0)], Question("ranks", version=1, players=["c", "z"])),
        read([Entry("", 40, 2, 0)], Question("score", version=1, score=40)),
        read(AMONG_FRIENDS, replace(FRIENDS, version=1), global_ranks=[2, 4]),
        Read(3.0, 2.9, "g", TOP, error="UNAVAILABLE: a shard cannot be read"),
        Write(3.0, 2.9, "g", [Result(("z", "9"), "unknown")], "DEADLINE_EXCEEDED: late"),
        read(RISEN, version=3, revision=1, at=99.0),
    )
    assert checker.violations == []
    assert checker.counts["reads checked"] == 11


SPOILED = {
    "a player twice": ("once", [read([A, B, B, D, E])]),
    "a player not found": ("once", [not_found("a")]),
    "a wrong total": ("once", [read(total=6)]),
    "a wrong score": ("score", [read([A, B, C, D, E._replace(score=11)])]),
    "a score from a later version": ("score", [*RISE, read(RISEN)]),
    "position as rank": ("rank", [read([A, B, C._replace(rank=3), D, E])]),
    "ties out of order": ("rank", [read([A, Entry("c", 40, 2, 2), Entry("b", 40, 2, 3), D, E])]),
    "a partial board": ("rank", [read(BOARD[:4])]),
    "a wrong global rank": ("rank", [read(AMONG_FRIENDS, FRIENDS, global_ranks=[3, 4])]),
    "a wrong rank for a score": (
        "rank",
        [read([Entry("", 40, 4, 0)], Question("score", score=40))],
    ),
    "a screen that is short": ("rank", [read([A, B, B, C], SCREENS, top=[A, B], counts=[2, 0, 2])]),
    "screens cut wrongly": ("rank", [read([A, B, B, C, D], SCREENS, top=[A, B], counts=[3, 0, 2])]),
    "a screen's top from a later version": (
        "score",
        [*RISE, read([A, B, B, C, D], SCREENS, top=RISEN[:2], counts=[2, 0, 3])],
    ),
    "a page that repeats": ("pages", [read([B, C], SECOND_PAGE)]),
    "a page that skips": ("pages", [read([D, E], SECOND_PAGE)]),
    "a page of another version": ("pages", [*RISE, read(RISEN[2:4], SECOND_PAGE, version=2)]),
    "a replica that holds less": ("complete", [proposed(2, 5, members=6)]),
    "a replica that has not prepared": (
        "complete",
        [replace(proposed(2, 5), pieces=[PieceClaim(False, 5, [(1, 1), (2, 1)])])],
    ),
    "a piece with no replica": (
        "complete",
        [replace(proposed(2, 5), pieces=[PieceClaim(False, 5, [])])],
    ),
    "an acknowledged write that the ledger lacks": ("lost", [answered("a", "2", 60)]),
    "an event that left no row": ("lost", [Commit(2.0, 0, 7, [event("a", "2", 1, 51)], [])]),
    "a version ahead of the ledger": ("lost", [proposed(2, 9), read(version=2)]),
    "an event stored twice": ("doubled", [commit(7, event("a", "1", 50, 100))]),
    "an event counted twice": ("doubled", [commit(7, event("a", "2", 5, 60))]),
    "an event that is new twice": ("doubled", [answered("a", "1", 50)]),
    "an answer that differs from the ledger": ("outcome", [answered("b", "1", 41)]),
    "a refusal without cause": ("outcome", [commit(5, event("a", "2", 1, 50, "OUT_OF_SEASON"))]),
    "an as_of after a missing write": ("as-of", [*RISE, read(as_of=2.5)]),
    "an as_of in the future": ("as-of", [read(as_of=4.0)]),
    "an old answer not marked stale": ("as-of", [read(at=9.0)]),
    "a token that was ignored": ("as-of", [*RISE, read(question=replace(TOP, after=("e", "2")))]),
    "a FINAL board without the last write": ("final", [*RISE, read(revision=1)]),
    "a write after FINAL": ("final", [read(revision=1), RISE[0]]),
    "a stale FINAL board": ("final", [read(revision=1, is_stale=True)]),
    "an old leader's publish": (
        "fencing",
        [Published(2.0, 1.9, SEASON, 20), Published(3.0, 2.9, SEASON, 10)],
    ),
    "a version number used twice": ("order", [proposed(1, 7)]),
    "a version nobody proposed": ("order", [read(version=9)]),
    "a gateway that goes back": ("order", [*RISE, read(RISEN, version=2), read(at=4.0)]),
    "an internal error on a read": ("error", [Read(3.0, 2.9, "g", TOP, error="INTERNAL: oops")]),
    "an internal error on a write": ("error", [Write(3.0, 2.9, "g", [], "INTERNAL: oops")]),
}


@pytest.mark.parametrize("name", SPOILED)
def test_each_check_can_fail(name):
    check, records = SPOILED[name]
    assert failed(checker_after(*records)) == [check]


@pytest.mark.parametrize("times", [{"completed_at": 100}, {"completed_at": 99, "received_at": 110}])
def test_a_result_past_the_cut_off_must_not_count(times):
    checker = checker_after()
    checker.replay.cut_off = 100, 110
    checker.take(commit(7, event("a", "2", 1, 51, completed_at=99, received_at=109)))
    assert failed(checker) == []
    checker.take(commit(9, event("a", "3", 1, 52, **times)))
    assert failed(checker) == ["outcome"]


def test_a_run_without_a_fault_or_traffic_fails():
    checker = checker_after(read())
    checker.finish(9.0, 9.0, ROWS, 5)
    assert failed(checker) == ["fault", "traffic"]


@pytest.mark.parametrize(
    ("rows", "events", "expected"), [(ROWS, 5, []), (ROWS[1:], 5, ["lost"]), (ROWS, 4, ["lost"])]
)
def test_the_ledger_must_end_with_all_that_it_stored(rows, events, expected):
    checker = checker_after(Fault(2.0, 1.0, "a fault"))
    checker.counts.update({"reads checked": 99, "write calls answered": 99, "versions read": 9})
    checker.finish(9.0, 9.0, rows, events)
    assert failed(checker) == expected


def test_a_long_run_is_checked_in_bounded_memory():
    checker = checker_after()
    for step in range(2, 1_500):
        at, score, position = float(step), 49 + step, 5 + 2 * step
        board = [A._replace(score=score), *BOARD[1:]]
        checker.take(commit(position, event("a", str(step), 1, score), at=at))
        checker.take(answered("a", str(step), score, at=at))
        checker.take(proposed(step, position))
        checker.take(read(board, version=step, as_of=at + 0.1, at=at + 0.2))
        checker.forget(at)
    assert checker.violations == []
    assert len(checker._receipts._stored) < 2 * KEEP_SECONDS
    assert len(checker._boards._changes[0]) < 2 * KEEP_SECONDS


def test_the_true_board_follows_the_rules():
    rows = [Row("b", 1, 5, 1), Row("a", 1, 9, 1), Row("c", 2, 1, 2), Row("x", 0, is_banned=True)]
    rules = Rules(order="asc", ties="first", regions=("north", "south"))
    assert Ranking(rules, rows).entries == [("b", 1, 1, 1), ("a", 1, 2, 2), ("c", 2, 3, 3)]
    assert Ranking(rules, rows, "south").entries == [("c", 2, 1, 1)]
    assert Ranking(rules, rows).rank_of_newcomer(1) == 3


def test_the_checker_imports_nothing_of_the_product():
    code = "import sys, chaos.checker.checker; print([m for m in sys.modules if 'rankshard' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
