"""A call read as columns, against the same call read one event at a time."""

import json
from random import Random

import pytest
from msgspec.structs import replace

from rankshard import LimitExceeded
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import Rules, Tiebreak
from rankshard.runtime.rpc.request_sizes import check_json, check_protobuf
from rankshard.v1.scores_pb2 import ApplyScoresRequest, ApplyScoresResponse, Result, ScoreEvent
from rankshard_gateway.writes.columns import to_columns
from rankshard_gateway.writes.messages import to_requests
from rankshard_gateway.writes.results import add_answers

TEXTS = [
    "",
    ".",
    "..",
    "...",
    "a\0",
    "\x7f",
    "\x85",
    "\xa0",
    "é" * 64,
    "é" * 65,
    "x" * 128,
    "y" * 999,
]
NUMBERS = [None, 0, -1, 2**63 - 1, -(2**63)]
WRITTEN = ["", "1:29.1", "7.55", "-0", "DNF", "9" * 19]
SECONDS = [0, -1, 253_402_300_799, 253_402_300_800, -62_135_596_801, 2**63 - 1]
NANOS = [0, -1, 999_999_999, 10**9, -(10**9), 1_999]
# A later client's fields of each wire type, and our own numbers with another type.
UNKNOWN = [
    b"\xf8\1\5",
    b"\x7a\1x",
    b"\x7d1234",
    b"\x7b\x7c",
    b"\x1a\1x",
    b"\x10\7",
    b"\x32\2\x18\1",
    b"\x6a\2\x18\1",
]


def draw(chance, rules):
    def usually(usual, others):
        return chance.choice(others) if chance.random() < 0.1 else usual

    times = {
        name: {"seconds": usually(10**9, SECONDS), "nanos": usually(5_000, NANOS)}
        for name in ("completed_at", "assumed_at")
        if chance.random() < 0.3
    }
    texts = {"player_id": "p", "event_id": "e", "match_id": "", "region": ""}
    texts = {name: usually(usual, TEXTS) for name, usual in texts.items()}
    count = usually(len(rules.tiebreaks), range(6))
    is_written, has_written_tiebreaks = (chance.random() < 0.2 for _ in range(2))
    names = [usually(name, TEXTS) for name in rules.groupings if chance.random() < 0.5]
    return ScoreEvent(
        groups={name: usually("jp", [*TEXTS, "é" * 32]) for name in usually(names, [["a\0"]])},
        profile_version=usually(None, NUMBERS),
        score=usually(None if is_written else 5, NUMBERS),
        score_text=usually("7.5", WRITTEN) * is_written,
        tiebreaks=chance.choices(
            NUMBERS[1:], k=usually(count * (not has_written_tiebreaks), [count])
        ),
        tiebreak_texts=[usually("3", WRITTEN) for _ in range(count * has_written_tiebreaks)],
        metadata=usually("a\nb" * rules.details, [*TEXTS, "é" * 512, "é" * 512 + "x"]),
        score_version=usually(None, NUMBERS),
        **texts,
        **times,
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_same_events_are_taken_and_the_same_causes_given(seed):
    chance = Random(seed)
    tiebreaks = (Tiebreak("a"), Tiebreak("b", format_name="time1"))[: chance.randrange(3)]
    rules = Rules(format_name="decimal1", tiebreaks=tiebreaks, details=seed % 2 == 0)
    rules = replace(rules, group_by=("a", "ab")[: seed % 3], league_size=seed % 4)
    call = ApplyScoresRequest(season_id="s", events=[draw(chance, rules) for _ in range(seed**2)])
    for event in call.events[: seed % 3]:
        event.MergeFromString(chance.choice(UNKNOWN))
    plain, in_columns = (AnswerColumns.blank(len(call.events)) for _ in range(2))
    expected_rows, expected = to_requests(rules, call, plain)
    rows, columns = to_columns(rules, call, in_columns)
    assert (rows.tolist(), columns.requests()) == (expected_rows.tolist(), expected)
    assert in_columns.others == plain.others


def test_a_score_of_zero_is_told_from_none():
    answers, response = AnswerColumns.blank(3), ApplyScoresResponse(write_token="t")
    answers.outcomes[:] = 1, 5, 2
    answers.others.update({1: WriteAnswer(5, "why"), 2: WriteAnswer(2, "", -3, True)})
    add_answers(Rules(format_name="decimal1"), response, answers)
    assert list(response.results) == [
        Result(outcome=1, score=0, score_text="0.0"),
        Result(outcome=5, message="why"),
        Result(outcome=2, score=-3, score_text="-0.3", duplicate=True),
    ]


def test_a_huge_map_of_groups_is_refused_before_it_is_built():
    # Bytes that are run together merge, so this is one event with two million groups.
    event = b"\x6a\0" * 2**21
    with pytest.raises(LimitExceeded, match="groups: over the limit of 5"):
        check_protobuf(ApplyScoresRequest.DESCRIPTOR, b"\x12\x80\x80\x80\2" + event)


def test_a_full_batch_with_every_field_is_not_too_many_values():
    event = dict.fromkeys(ScoreEvent.DESCRIPTOR.fields_by_name, "")
    event |= {
        "tiebreaks": [0] * 4,
        "tiebreak_texts": [""] * 4,
        "groups": dict.fromkeys("abcde", ""),
    }
    check_json(json.dumps({"events": [event] * 10_000}).encode())
    with pytest.raises(LimitExceeded, match="values in the body"):
        check_json(json.dumps({"events": [event] * 20_000}).encode())
