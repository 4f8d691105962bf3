"""A sound history of a series passes, and each way of spoiling it fails the check for it."""

from datetime import datetime

import pytest

from chaos.checker.history import (
    Answer,
    Attempt,
    Cut,
    Made,
    Proposed,
    Question,
    Read,
    Row,
    SeasonResult,
    Sent,
    SeriesCommit,
    Stored,
)
from chaos.checker.model import Entry, Result, Write
from chaos.checker.rules import Rules
from chaos.checker.series.checker import SeriesChecker
from chaos.checker.series.schedule import SECOND, Schedule

SCHEDULE = Schedule("s", ("5s", "all-time"), 100 * SECOND)
FIRST, NEXT, ALL = "s.5s.1", "s.5s.2", "s.all-time"
MADE = [
    Made(100.0, FIRST, 1, 100 * SECOND, 105 * SECOND),
    Made(100.0, NEXT, 2, 105 * SECOND, 110 * SECOND),
    Made(100.0, ALL, 3, 100 * SECOND, None),
]
EVENT = Write("a", "1", score=1)
ONCE, TWICE = Result("APPLIED", 1), Result("APPLIED", 2)
AGAIN = Result("APPLIED", 1, True)


def stored(at, write, results, position=1):
    event = {name: Stored(write, own, int(at * SECOND)) for name, own in results.items()}
    rows = {name: [Row("a", own.score)] for name, own in results.items() if own.is_counted}
    commit = SeriesCommit(at, "s", 0, [event], dict.fromkeys(rows, position), rows)
    return [Sent(at - 0.1, [write], "s"), commit]


def told(at, results, write=EVENT, outcome="APPLIED"):
    whole = Result(outcome, None, all(each.is_duplicate for each in results.values()))
    seasons = [SeasonResult(*each) for each in results.items()]
    return Attempt(at, at - 0.1, "g", [write], [whole], season_id="s", seasons=[seasons])


def read(at, name, season_id, entries, after=()):
    question = Question("top", size=9, season_id=name, after=list(after))
    answer = Answer(1, len(entries), 100.5, entries, is_stale=True, season_id=season_id)
    return Read(at, at - 0.1, "g", question, answer)


def failed(*records):
    checker = SeriesChecker(SCHEDULE, Rules(operator="sum", grace=SECOND), early_seconds=0.5)
    versions = [Proposed(104.0, uid, 1, Cut((at,)), []) for uid, at in ((1, 1), (2, 0), (3, 0))]
    first = {FIRST: ONCE, ALL: ONCE}
    for record in (*MADE, *stored(104.0, EVENT, first), told(104.0, first), *versions, *records):
        checker.take(record)
    return [violation.check for violation in checker.violations]


A = [Entry("a", 1, 1, 1)]
DATED = Write("a", "2", score=1, completed_at=104 * SECOND)
OTHER_CONTENT = EVENT._replace(score=2)
CONFLICTS = {NEXT: Result("CONFLICT", None), ALL: Result("CONFLICT", 1)}
AFTER_THE_GRACE = {FIRST: Result("OUT_OF_SEASON", None), ALL: TWICE}


def test_a_sound_history_passes():
    records = [
        read(104.5, "s.5s", FIRST, A, after=[EVENT]),
        told(105.5, {FIRST: AGAIN, ALL: AGAIN}),
        *stored(105.6, OTHER_CONTENT, CONFLICTS),
        told(105.6, CONFLICTS, OTHER_CONTENT, "CONFLICT"),
        *stored(106.5, DATED, AFTER_THE_GRACE, 2),
        told(106.5, AFTER_THE_GRACE, DATED),
        read(107.0, "s.5s", NEXT, []),
        read(107.0, "s.5s.previous", FIRST, A),
    ]
    assert failed(*records) == []


@pytest.mark.parametrize(("kind", "checks"), [("export", []), ("top", ["error"])])
def test_only_an_export_of_an_alias_may_outlast_its_version(kind, checks):
    question = Question(kind, season_id="s.5s")
    assert failed(Read(104.5, 104.4, "g", question, error="VERSION_EXPIRED: gone")) == checks


REMOVAL, NO_SCORE = Write("a", "r", "remove"), Result("UNCHANGED", None)
SPOILED = {
    "an action's retry in the next season": (
        "doubled",
        [
            *stored(104.5, REMOVAL, {FIRST: Result("APPLIED", None)}, 2),
            *stored(105.5, REMOVAL, {NEXT: NO_SCORE}),
        ],
    ),
    "a retry that counts in the next season": (
        "doubled",
        stored(105.5, EVENT, {NEXT: ONCE, ALL: ONCE}),
    ),
    "other content that counts in the next season": (
        "outcome",
        stored(105.5, OTHER_CONTENT, CONFLICTS | {NEXT: TWICE}),
    ),
    "a retry that is told of the next season": ("lost", [told(105.5, {NEXT: AGAIN, ALL: AGAIN})]),
    "an event that goes by its arrival": (
        "season",
        stored(105.5, DATED, {NEXT: ONCE, ALL: TWICE}, 2),
    ),
    "an event that misses a period": ("season", stored(105.5, DATED, {FIRST: TWICE}, 2)),
    "an event that counts after the grace": (
        "outcome",
        stored(106.5, DATED, {FIRST: TWICE, ALL: TWICE}, 2),
    ),
    "results out of order": ("season", [told(105.5, {ALL: AGAIN, FIRST: AGAIN})]),
    "a wrong summary": ("outcome", [told(105.5, {FIRST: AGAIN, ALL: AGAIN}, outcome="UNCHANGED")]),
    "an alias that stays behind": ("season", [read(105.5, "s.5s", FIRST, A)]),
    "an alias that runs ahead": ("season", [read(104.2, "s.5s", NEXT, [])]),
    "another season's board": ("once", [read(105.5, "s.5s", NEXT, A)]),
    "a token that covers one season alone": ("as-of", [read(104.5, ALL, ALL, [], after=[EVENT])]),
    "a season that is made twice": ("season", MADE[:1]),
    "a gap between seasons": ("season", [Made(104.0, "s.5s.3", 4, 111 * SECOND, 115 * SECOND)]),
}


@pytest.mark.parametrize("name", SPOILED)
def test_each_check_can_fail(name):
    check, records = SPOILED[name]
    assert failed(*records)[:1] == [check]


@pytest.mark.parametrize(
    ("period", "day", "label", "first", "after"),
    [
        ("daily", "2028-02-29", "2028-02-29", "2028-02-29", "2028-03-01"),
        ("monthly", "2028-02-29", "2028-02", "2028-02-01", "2028-03-01"),
        ("weekly", "2024-12-31", "2025-w01", "2024-12-30", "2025-01-06"),
        ("weekly", "2027-01-01", "2026-w53", "2026-12-28", "2027-01-04"),
    ],
)
def test_the_calendar(period, day, label, first, after):
    def midnight(date):
        return int(datetime.fromisoformat(f"{date}T00:00Z").timestamp()) * SECOND

    schedule = Schedule("s", (period,), 0)
    slot = schedule.slot(period, midnight(day) + 1)
    assert slot == (f"s.{period}.{label}", period, midnight(first), midnight(after))
    assert schedule.named(slot.season_id) == slot
