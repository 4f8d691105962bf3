"""A small sound history passes, and each way of spoiling it fails the check that it should."""

import pytest
from msgspec.structs import replace

from chaos.checker import history
from chaos.checker.checker import Checker
from chaos.checker.history import (
    Answer,
    Attempt,
    Commit,
    Cut,
    Extras,
    PieceClaim,
    Question,
    Read,
    Row,
)
from chaos.checker.model import Entry, Result, Rules, Write
from chaos.checker.tracking.receipts import KEEP_SECONDS

SEASON = 7
SCORES = {"a": 50, "b": 40, "c": 40, "d": 30, "e": 10}
ROWS = [Row(player, score) for player, score in SCORES.items()]
A, B, C, D, E = BOARD = [
    Entry("a", 50, rank=1, position=1),
    Entry("b", 40, rank=2, position=2),
    Entry("c", 40, rank=2, position=3),
    Entry("d", 30, rank=4, position=4),
    Entry("e", 10, rank=5, position=5),
]
TOP = Question("top", size=100)


def event(player, event_id, score, after, outcome="APPLIED", received_at=1, **fields):
    write = Write(player, event_id, score=score, **fields)
    return history.Stored(write, Result(outcome, after), received_at)


def commit(position, *events, at=2.0, partition=0):
    rows = [Row(write.player_id, result.score) for write, result, *_ in events]
    return Commit(at, SEASON, partition, position, list(events), rows)


def answered(player, event_id, score, after, at=2.0, is_duplicate=False):
    result = Result("APPLIED", after, is_duplicate)
    return Attempt(at, at - 0.1, "g", [Write(player, event_id, score=score)], [result])


def unanswered(error):
    return Attempt(3.0, 2.9, "g", [Write("z", "9")], error=error)


def proposed(version, position=0, revision=0, members=5, replicas=((1, 1),)):
    cut = Cut(revision=revision) if revision else Cut((position,))
    return history.Proposed(1.0, SEASON, version, cut, [PieceClaim((members, 0), replicas)])


def published(at, version, position=5):
    return history.Published(at, at - 0.1, SEASON, "board", version, Cut((position,)))


def final(entries=BOARD, **fields):
    return read(entries, **{"version": 3, "revision": 1, "is_final": True} | fields)


def read(entries=BOARD, question=TOP, at=3.0, **fields):
    answer = Answer(**{"version": 1, "total": 5, "as_of": 1.5, "entries": entries} | fields)
    return Read(at, at - 0.1, "g", question, answer)


def not_found(player):
    return Read(3.0, 2.9, "g", Question("rank", players=[player]), error="PLAYER_NOT_FOUND: no")


def take(checker, record):
    if isinstance(record, Commit):
        checker.take(history.Sent(record.at, [each.write for each in record.events]))
    checker.take(record)


def checker_after(*records, **rules):
    checker = Checker(Rules(operator="sum", **rules), SEASON)
    first = commit(5, *(event(player, "1", score, score) for player, score in SCORES.items()))
    prepared = history.Prepared(1.0, 1, 1, (5, 0))
    for record in (first, answered("a", "1", 50, 50, at=1.0), prepared, proposed(1, 5), *records):
        take(checker, record)
    return checker


def failed(checker):
    return [violation.check for violation in checker.violations]


# e gains 90, which is acknowledged at 2 s and published as version 2.
RISE = [commit(7, event("e", "2", 90, 100)), answered("e", "2", 90, 100), proposed(2, 7)]
RISEN = [Entry("e", 100, 1, 1), *(Entry(p, s, r + 1, n + 1) for p, s, r, n in BOARD[:4])]
CLOSE = [commit(1, partition=None), proposed(3, revision=1)]
BAN = event("a", "r", None, 50, action="ban")
SECOND_PAGE = Question("page", version=1, start=3, size=2)
FRIENDS = Question("friends", players=["d", "c", "nobody"])
SCREENS = Question("screens", version=1, players=["a", "z", "c"], size=1, top=2)
AMONG_FRIENDS = [Entry("c", 40, 1, 1), Entry("d", 30, 2, 2)]


def test_a_sound_history_passes():
    checker = checker_after(
        read(),
        not_found("z"),
        *RISE,
        answered("e", "2", 90, 100, is_duplicate=True),
        read(),
        read(at=9.0, is_stale=True),
        read(RISEN, version=2, as_of=9.5, at=10.0),
        read([C, D], SECOND_PAGE, at=11.0, has_next_page=True),
        read(
            [C, D, E],
            Question("neighbors", version=1, players=["d"], size=1),
            extras=[Extras("d", top_percent=80.0)],
        ),
        read([A, B, B, C, D], SCREENS, top=[A, B], counts=[2, 0, 3]),
        read([C, Entry("z", 0, 0, 0)], Question("ranks", version=1, players=["c", "z"])),
        read([Entry("", 40, 2, 0)], Question("score", version=1, score=40)),
        read(AMONG_FRIENDS, replace(FRIENDS, version=1), global_ranks=[2, 4]),
        Read(3.0, 2.9, "g", TOP, error="UNAVAILABLE: a shard cannot be read"),
        unanswered("DEADLINE_EXCEEDED: late"),
        *CLOSE,
        final(RISEN, at=99.0),
        commit(2, BAN, partition=None),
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
    "a page with no token for the next": ("pages", [read([C, D], SECOND_PAGE)]),
    "a wrong percent": (
        "rank",
        [read([A], Question("rank", players=["a"]), extras=[Extras("a", top_percent=1.0)])],
    ),
    "a replica that has not prepared": ("complete", [proposed(2, 5, replicas=[(1, 1), (2, 1)])]),
    "a piece with no replica": ("complete", [proposed(2, 5, replicas=[])]),
    "an acknowledged write that the ledger lacks": ("lost", [answered("a", "2", 10, 60)]),
    "an event that left no row": (
        "lost",
        [Commit(2.0, SEASON, 0, 7, [event("a", "2", 1, 51)], [])],
    ),
    "a version ahead of the ledger": ("lost", [proposed(2, 9), read(version=2)]),
    "an event stored twice": ("doubled", [commit(7, event("a", "1", 50, 100))]),
    "an event counted twice": ("doubled", [commit(7, event("a", "2", 5, 60))]),
    "an event that is new twice": ("doubled", [answered("a", "1", 50, 50)]),
    "an answer that differs from the ledger": ("outcome", [answered("b", "1", 40, 41)]),
    "a refusal without cause": ("outcome", [commit(5, event("a", "2", 1, 50, "OUT_OF_SEASON"))]),
    "an as_of after a missing write": ("as-of", [*RISE, read(as_of=2.5)]),
    "an as_of in the future": ("as-of", [read(as_of=4.0)]),
    "an old answer not marked stale": ("as-of", [read(at=9.0)]),
    "a token that was ignored": (
        "as-of",
        [*RISE, read(question=replace(TOP, after=RISE[1].writes))],
    ),
    "a FINAL board without the last write": ("final", [*RISE, *CLOSE, final()]),
    "a write after FINAL": ("outcome", [*CLOSE, RISE[0]]),
    "an action in a partition after FINAL": ("final", [*CLOSE, commit(6, BAN)]),
    "a stale FINAL board": ("final", [*CLOSE, final(is_stale=True)]),
    "a live board that is said to be FINAL": ("final", [final(version=1)]),
    "a change with no revision": ("final", [*CLOSE, commit(0, BAN, partition=None)]),
    "a revision with no change": ("final", [*CLOSE, commit(2, partition=None)]),
    "a close that fails": ("reconciliation", [Commit(2.0, SEASON, None, 0, problem="it differs")]),
    "an old leader's publish": ("fencing", [published(2.0, 20), published(3.0, 10)]),
    "a manifest that goes back": ("order", [published(2.0, 1, 7), published(3.0, 2, 5)]),
    "a version number used twice": ("order", [proposed(1, 7)]),
    "a version nobody proposed": ("order", [read(version=9)]),
    "a gateway that goes back": ("order", [*RISE, read(RISEN, version=2), read(at=4.0)]),
    "an internal error on a read": ("error", [Read(3.0, 2.9, "g", TOP, error="INTERNAL: oops")]),
    "an internal error on a write": ("error", [unanswered("INTERNAL: oops")]),
}


@pytest.mark.parametrize("name", SPOILED)
def test_each_check_can_fail(name):
    check, records = SPOILED[name]
    assert failed(checker_after(*records)) == [check]


@pytest.mark.parametrize("times", [{"completed_at": 100}, {"completed_at": 99, "received_at": 110}])
def test_a_result_past_the_cut_off_must_not_count(times):
    in_time = commit(7, event("a", "2", 1, 51, completed_at=99, received_at=109))
    checker = checker_after(in_time, ends_at=100, grace=10)
    assert failed(checker) == []
    take(checker, commit(9, event("a", "3", 1, 52, **times)))
    assert failed(checker) == ["outcome"]


def test_an_event_that_nobody_sent_fails():
    checker = checker_after()
    checker.take(RISE[0])
    assert failed(checker) == ["outcome"]


def test_a_run_without_a_fault_or_traffic_fails():
    checker = checker_after(read())
    checker.finish(9.0, 9.0, ROWS, 5)
    assert failed(checker) == ["fault", "traffic"]


@pytest.mark.parametrize(
    ("rows", "events", "expected"), [(ROWS, 5, []), (ROWS[1:], 5, ["lost"]), (ROWS, 4, ["lost"])]
)
def test_the_ledger_must_end_with_all_that_it_stored(rows, events, expected):
    checker = checker_after(history.Fault(2.0, 1.0, "a fault"))
    checker.counts.update({"reads checked": 99, "write calls answered": 99, "versions read": 9})
    checker.finish(9.0, 9.0, rows, events)
    assert failed(checker) == expected


def test_a_long_run_is_checked_in_bounded_memory():
    checker = checker_after()
    for step in range(2, 1_500):
        at, score, position = float(step), 49 + step, 5 + 2 * step
        board = [A._replace(score=score), *BOARD[1:]]
        take(checker, commit(position, event("a", str(step), 1, score), at=at))
        checker.take(answered("a", str(step), 1, score, at=at))
        checker.take(proposed(step, position))
        checker.take(read(board, version=step, as_of=at + 0.1, at=at + 0.2))
        checker.forget(at)
    assert checker.violations == []
    kept = checker._receipts._stored, checker.replay._changes[0], checker.replay.season.results
    assert max(map(len, kept)) < 2 * KEEP_SECONDS
