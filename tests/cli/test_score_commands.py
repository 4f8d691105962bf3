"""Formats, tie-breaks, dense ranks, details and tiers through the commands."""

import signal
import subprocess
import sys

import pytest

from rankshard import LedgerUnavailable
from rankshard.v1 import leaderboard_pb2 as reads
from rankshard.v1.operations_pb2 import GetLayoutRequest, GetLayoutResponse
from rankshard.v1.seasons_pb2 import GetSeasonRequest, GetSeasonResponse
from tests.cli.test_commands import AUDIT, rows
from tests.client.scripted import ScriptedGateway

LAPS = ("--score-format", "time3", "--order", "asc", "--tiebreak", "q2:asc:time3")


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.fixture
def play(run):
    """Takes plays such as "a:10" and "b:10,80", in which 80 is a tie-break."""

    def play(season, plays):
        for player, _, values in (each.partition(":") for each in plays.split()):
            score, *tiebreaks = values.split(",")
            run("submit", season, player, score, *(f"--tiebreak={each}" for each in tiebreaks))

    return play


def test_decimals_are_read_and_shown_as_they_are_written(run, new_season, play):
    season = new_season("--score-format", "decimal3", "--min-score", "-1.5", "--max-score", 10)
    play(season, "a:7.587 b:7.2 c:7.200 d:-.5")
    assert run("submit", season, "e", 7).out == "e: APPLIED, score 7.000\n"
    assert run("top", season).out.splitlines()[1:-1] == [
        "   1  a        7.587",
        "   2  b        7.200",
        "   2  c        7.200",
        "   4  e        7.000",
        "   5  d       -0.500",
    ]
    assert "b is rank 2 with 7.200 (" in run("rank", season, "b").out
    assert "A score of 8.000 would be rank 1" in run("score-rank", season, 8).out
    assert "score -1.000" in run("correct", season, "d", -1, "--reason", "r").out
    assert "correct -1.000 APPLIED -1.000" in lines(run("history", season, "d").out)[-1]
    assert "INVALID" in run("submit", season, "a", "10.001", status=1).err
    assert "decimals" in run("submit", season, "a", "7.5871", status=2).err
    shown = lines(run("season", "show", season).out)
    assert {"score format decimal3", "min score -1.500", "max score 10.000"} <= set(shown)


def test_times_rank_and_a_word_is_no_time(run, new_season, play):
    season = new_season("--score-format", "time3", "--order", "asc")
    play(season, "a:1:29.179 b:89.2 c:0:59.9 d:-0:01")
    assert "DNF" in run("submit", season, "e", "DNF", status=2).err
    assert rows(run("top", season)) == [
        "1 d -0:01.000",
        "2 c 0:59.900",
        "3 a 1:29.179",
        "4 b 1:29.200",
    ]


def test_best_keeps_one_events_whole_tuple(run, new_season, play):
    season = new_season("--tiebreak", "time:asc")
    play(season, "a:10,95 b:10,80 c:9,10 b:9,5")
    assert lines(run("top", season).out)[:-1] == [
        "rank player score time",
        "1 b 10 80",
        "2 a 10 95",
        "3 c 9 10",
    ]
    assert rows(run("neighbors", season, "c", "--radius", 0)) == ["3 c 9 10"]
    assert lines(run("friends", season, "c").out)[:2] == [
        "rank player score time global rank",
        "1 c 9 10 3",
    ]
    assert "would be rank 2" in run("score-rank", season, 10, "--tiebreak", "time=81").out
    assert lines(run("history", season, "b").out)[-1].count("time: 5") == 1


def test_tiebreaks_are_given_by_name_or_in_order(run, new_season):
    season = new_season(*LAPS, "--tiebreak", "a=b:desc")
    submit = ("submit", season, "a", "1:29.179", "--tiebreak")
    run(*submit, "a=b=-3", "--tiebreak", "q2=1:30")
    assert "UNCHANGED" in run(*submit, "90", "--tiebreak", "-3").out
    assert lines(run("rank", season, "a").out)[1:3] == ["q2 1:30.000", "a=b -3"]
    assert "tie-breaks q2:asc:time3, a=b:desc" in lines(run("season", "show", season).out)
    assert "time3 q2:asc:time3" in " ".join(run("season", "list").out.split())
    for mistake, named in (
        (["90"], "gives 1"),
        (["q2=90", "--tiebreak", "3"], "name each"),
        (["q2=90", "--tiebreak", "q2=91"], "name each"),
        (["90", "--tiebreak", "3.5"], "decimals"),
    ):
        assert named in " ".join(run(*submit, *mistake, status=2).err.replace("│", " ").split())


def test_details_are_those_of_the_event_that_set_the_score(run, new_season):
    season = new_season("--details")
    for score, sent, kept in zip(
        (10, 8, 10, 12),
        ("red", "blue", "green", "gold"),
        ("red", "red", "red", "gold"),
        strict=True,
    ):
        run("submit", season, "a", score, "--metadata", sent, "--event-id", f"run-{sent}")
        assert lines(run("rank", season, "a").out)[2:4] == [f"event run-{kept}", f"metadata {kept}"]
    assert "score 12" in run("set-metadata", season, "a", "silver", "--reason", "moved").out
    assert rows(run("top", season))[0].endswith("Z run-gold silver")
    last = lines(run("history", season, "a").out)[-1]
    assert ("set-metadata" in last, "metadata: silver" in last) == (True, True)


def test_a_total_with_a_floor_takes_a_penalty(run, new_season):
    season = new_season("--operator", "sum", "--min-total", 0)
    assert "score 10" in run("submit", season, "a", "+10").out
    assert "score 7" in run("submit", season, "a", -3).out
    assert "INVALID" in run("submit", season, "a", -30, status=1).err
    assert [each for each in lines(run("season", "show", season).out) if "total" in each] == [
        "min total 0"
    ]


def test_dense_ranks_follow_ties_as_they_part_and_form(run, new_season, play):
    season = new_season("--ties", "dense")
    for plays, rank in (("a:50 b:40 c:40 d:30", 3), ("b:60", 4), ("c:60", 3)):
        play(season, plays)
        assert f"d is rank {rank} " in run("rank", season, "d").out


def test_tied_players_share_a_tier_and_tiers_can_change(run, new_season, play):
    season = new_season("--tier", "first:percent:25", "--tier", "second:percent:50")
    play(season, "a:50 b:40 c:40 d:30")
    assert rows(run("top", season)) == ["1 a 50 first", "2 b 40 second", "2 c 40 second", "4 d 30"]
    assert "tiers first:percent:25, second:percent:50" in lines(run("season", "show", season).out)
    updated = run("season", "update", season, "--tier", "one:rank:1", "--tier", "fair:score:30")
    assert "tiers one:rank:1, fair:score:30" in lines(updated.out)
    assert "tier fair" in lines(run("rank", season, "d").out)
    run("season", "update", season, "--clear-tiers")
    assert "tier" not in run("top", season).out


def test_a_diff_shows_what_changed(run, new_season):
    season = new_season(*LAPS, "--details")
    run("submit", season, "a", 90, "--tiebreak", 91, "--metadata", "red")
    run("season", "close", season)
    run("correct", season, "a", 90, "--tiebreak", 92, "--metadata", "blue", *AUDIT)
    (row,) = rows(run("season", "diff", season))
    before, after = row.split(", metadata red ")
    assert before.startswith("a rank 1, score 1:30.000, q2 1:31.000, achieved at 2")
    assert after.startswith("rank 1, score 1:30.000, q2 1:32.000")
    assert after.endswith("metadata blue")


def test_names_and_metadata_do_not_act_on_the_terminal(run, new_season):
    name, metadata = "[red]x\u202e", "[bold]\x1b[2J\nnext"
    season = new_season("--details", "--tier", f"{name}:rank:1", "--tiebreak", f"{name}y:asc")
    run("submit", season, "a", 1, "--tiebreak", 1, "--metadata", metadata)
    for command in (("top", season), ("rank", season, "a"), ("history", season, "a")):
        said = run(*command).out
        assert ("[red]x\\u202ey" in said, "[bold]\\x1b[2J\\nnext" in said) == (True, True)
        assert not {"\x1b", "\u202e"} & set(said)
    assert "\u202e" not in run("season", "show", season).out


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (("top",), ["rank player score q2", "1 a 1:30.000 1:31.000"]),
        (("rank", "a"), ["a is rank 1 with 1:30.000 (position 1, top 100%)", "q2 1:31.000"]),
    ],
)
def test_a_watch_shows_the_text_form(new_season, play, command, shown):
    season = new_season(*LAPS)
    play(season, "a:90,91")
    words = [
        sys.executable,
        "-m",
        "rankshard.cli.main",
        command[0],
        season,
        *command[1:],
        "--watch",
    ]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as watch:
        try:
            said = "".join(watch.stdout.readline() for _ in range(3))
        finally:
            watch.send_signal(signal.SIGINT)
    assert lines(said)[1:] == shown


def test_a_layout_shows_where_a_bucket_begins_as_a_score(run):
    in_groups = {"members": 3, "first_score": 5, "first_grouping": "country"}
    layout = GetLayoutResponse(
        buckets=[{"members": 1}, {"members": 2, "first_score": 89_179}, in_groups]
    )
    with ScriptedGateway() as gateway:
        gateway.script(GetSeasonRequest, [GetSeasonResponse(season={"score_format": "time3"})])
        gateway.script(GetLayoutRequest, [layout])
        shown = rows(run("--address", gateway.address, "season", "layout", "s"))
    assert shown == ["bucket 0 1", "bucket 1 2 1:29.179", "bucket 2 3 a group of country 0:00.005"]


def test_a_board_is_shown_while_the_ledger_is_down(run, monkeypatch):
    monkeypatch.setattr("rankshard.cli.terminal.scores._RULES_SECONDS", 0.2)
    top = reads.GetTopResponse(entries=[{"player_id": "a", "rank": 1, "tiebreaks": [0]}])
    with ScriptedGateway() as gateway:
        gateway.script(GetSeasonRequest, [LedgerUnavailable("down")])
        gateway.script(reads.GetTopRequest, [top])
        gateway.script(reads.GetScoreRankRequest, [reads.GetScoreRankResponse(rank=4)])
        shown = lines(run("--address", gateway.address, "top", "s").out)
        assert "rank 4" in run("--address", gateway.address, "score-rank", "s", "7.5").out
    assert shown[:2] == ["rank player score tie-break 1", "1 a 0 0"]
    assert gateway.requests[-1].score_text == "7.5"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("season create s --score-format float", 2, "decimal1"),
        ("season create s --tiebreak lap", 2, "NAME:ORDER"),
        ("season create s --tier gold:top:1", 2, "NAME:rank:N"),
        ("season create s --min-total low", 2, "--min-total"),
        ("season create s --max-score 1.5", 1, "more decimals"),
        ("season update s --tier a:rank:1 --clear-tiers", 1, "not both"),
    ],
)
def test_a_mistaken_rule_gets_a_message(cluster, run, command, status, message):
    assert message in run(*command.split(), status=status).err
