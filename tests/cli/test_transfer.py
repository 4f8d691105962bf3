"""import and export against a real cluster."""

import hashlib
import json

import pytest

from tests.support.imports import serve_valkey

HEADER = "player_id,score\n"

valkey = pytest.fixture(scope="module", name="valkey")(serve_valkey)


def test_a_rerun_does_not_add_to_a_sum_and_another_file_does(run, new_season, scores, tmp_path):
    season = new_season("--operator", "sum")
    file = tmp_path / "scores.csv"
    file.write_text("\ufeffplayer_id;score\r\na;5\r\na;5\r\nb;1\r\n")
    assert (
        run("import", season, file).out == "3 rows: 3 applied\n1 id is on more than one row: 'a'\n"
    )
    assert run("import", season, file, "--json").json["duplicate"] == 3
    assert scores(season) == {"a": 10, "b": 1}
    run("import", season, "-", stdin=HEADER + "a,5\n")
    run("import", season, file, "--label", "second day")
    assert scores(season) == {"a": 25, "b": 2}


def test_mending_a_bad_row_and_rerunning_counts_nothing_twice(run, new_season, scores):
    season = new_season("--operator", "sum")
    ran = run("import", season, "-", stdin=HEADER + "a,5\nb,1.5\nc,2\n", status=1)
    assert "line 3: score '1.5' is not a whole number" in ran.err
    assert "nothing was imported" in ran.err
    run("import", season, "-", stdin=HEADER + "a,5\nc,2\n")
    assert scores(season) == {"a": 5, "c": 2}


def test_skipped_and_refused_rows_are_named_and_the_rest_imported(run, new_season, scores):
    season = new_season(rows="a,1")
    run("ban", season, "a", "--reason", "cheating")
    ran = run("import", season, "-", "--skip-bad-rows", stdin=HEADER + "b,x\na,9\nc,2\n", status=1)
    assert "line 2: score 'x'" in ran.err
    assert "line 3: BANNED" in ran.err
    assert ran.out == "3 rows: 1 applied, 1 banned, 1 bad\n"
    assert scores(season) == {"c": 2}


def test_calls_in_flight_do_not_reorder_a_players_rows(run, new_season, scores):
    season = new_season("--operator", "latest")
    rows = [(f"p{number % 15_000}", -number) for number in range(31_000)]
    run("import", season, "-", stdin=HEADER + "".join(f"{p},{s}\n" for p, s in rows))
    assert scores(season) == dict(rows)


def test_column_options_reach_the_events(run, new_season, scores):
    season = new_season("--regions", "eu,us", "--ties", "first")
    text = "Name,Points,Zone,When,Id\na,5,eu,2024-03-02 10:00,e1\nb,5,us,2024-03-01 10:00,e2\n"
    options = "--player-column name --score-column points --region-column zone --time-column when"
    options += " --event-id-column id --time-zone Asia/Tokyo"
    run("import", season, "-", *options.split(), stdin=text)
    assert list(scores(season)) == ["b", "a"]
    assert scores(season, region="eu") == {"a": 5}
    (item,) = run("history", season, "b", "--json").json["items"]
    assert (item["event_id"], item["completed_at"]) == ("e2", "2024-03-01T01:00:00Z")


def test_an_unreadable_file_says_what_to_do(run, new_season, scores, tmp_path):
    season = new_season()
    file = tmp_path / "scores.csv"
    assert "No such file" in run("import", season, file, status=1).err
    file.write_text(HEADER + "Zoë,1\n", encoding="cp1252")
    assert "--encoding" in run("import", season, file, status=1).err
    run("import", season, file, "--encoding", "cp1252")
    assert scores(season) == {"Zoë": 1}


def test_an_export_is_checksummed_and_can_be_imported(run, new_season, scores):
    season = new_season(rows=f"007,{2**63 - 1} =1+1,0 Zoë,0 'a,{-(2**63)}")
    assert "--live" in run("export", season, status=1).err
    live = run("export", season, "--live")
    assert "not FINAL" in live.err
    first = {"player_id": "007", "score": str(2**63 - 1), "rank": "1", "position": "1"}
    assert json.loads(live.out.splitlines()[0]) == first
    run("season", "close", season)
    for form in ("jsonl", "csv"):
        ran = run("export", season, "--format", form)
        digest = hashlib.sha256(ran.out.encode()).hexdigest()
        assert ran.err == f"4 entries of revision 1, sha256 {digest}\n"
        copy = new_season()
        run("import", copy, "-", stdin=ran.out)
        assert scores(copy) == scores(season)
    assert ran.out.splitlines()[2] == '"\'=1+1",0,2,2'


def test_a_sorted_set_moves_over_and_a_sum_takes_it_once(run, new_season, scores, valkey):
    url, server = valkey
    members = {f"player-{number}": number - 100 for number in range(1_000)} | {"big": 2**60}
    server.zadd("board", members)
    season = new_season("--operator", "sum")
    run("import", season, url, "--redis-key", "board")
    server.zadd("board", {"late": 1})
    run("import", season, url, "--redis-key", "board")
    assert scores(season) == members | {"late": 1}


def test_what_a_sorted_set_cannot_give_is_named(run, new_season, valkey):
    url, server = valkey
    season = new_season()
    server.zadd("odd", {"half": 0.5, "endless": float("inf"), b"\xff": 1})
    server.set("text", "x")
    complaints = run("import", season, url, "--redis-key", "odd", status=1).err
    for cause in ("'half': score '0.5' is not a whole", "'endless': score", "not valid UTF-8"):
        assert cause in complaints
    assert "not a sorted set" in run("import", season, url, "--redis-key", "text", status=1).err
    assert "does not exist" in run("import", season, url, "--redis-key", "none", status=1).err
    assert "--redis-key" in run("import", season, url, status=1).err


@pytest.mark.parametrize("operator", ["best", "latest", "sum"])
def test_a_rerun_overrides_no_moderation_and_moves_nobody(
    run, new_season, scores, valkey, operator
):
    url, server = valkey
    season = new_season("--operator", operator, "--ties", "first")
    cheat, fixed, gone = (f"{name}-{operator}" for name in ("cheat", "fixed", "gone"))
    server.zadd(operator, {cheat: 90, fixed: 80, gone: 70, "m": 5})
    run("submit", season, "z", 5)
    run("import", season, url, "--redis-key", operator)
    run("submit", season, "a", 5)
    run("remove", season, cheat, "--reason", "cheating")
    run("correct", season, fixed, 8, "--reason", "a bug")
    run("erase", gone, "--reason", "asked")
    server.zadd(operator, {"new": 1})
    assert "SUPERSEDED" in run("import", season, url, "--redis-key", operator, status=1).err
    ran = run("import", season, "-", stdin=f"{HEADER}{cheat},91\n{fixed},81\n{gone},71", status=1)
    assert ran.out == "3 rows: 3 superseded\n"
    assert list(scores(season).items()) == [(fixed, 8), ("z", 5), ("m", 5), ("a", 5), ("new", 1)]
    run("verify", season, "--replay")
    run("submit", season, cheat, 2)


def test_two_files_that_differ_in_an_unused_column_both_count(run, new_season, scores):
    season = new_season("--operator", "sum")
    for date in ("2024-03-01", "2024-03-02", "2024-03-01"):
        run("import", season, "-", stdin=f"player_id,score,date\na,5,{date}\n")
    assert scores(season) == {"a": 10}


def test_the_summary_counts_the_ids_that_repeat_and_names_some(run, new_season):
    rows = HEADER + "".join(f"p{number % 7},1\n" for number in range(15)) + "once,1\n"
    said = run("import", new_season(), "-", stdin=rows).out
    assert "7 ids are on more than one row: 'p0', 'p1', 'p2', 'p3', 'p4', ..." in said
    assert run("import", new_season(), "-", "--json", stdin=rows).json["repeated_ids"] == 7


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_copy_of_an_export_has_its_order_and_its_regions(run, new_season, scores, form):
    rules = "--ties", "first", "--regions", "eu,=1"
    season, copy = new_season(*rules), new_season(*rules)
    for player, minute, region in (("z", 1, "=1"), ("a ", 2, "eu"), ("m", 3, "")):
        time = f"2024-03-01T12:0{minute}:00.000007Z"
        run("submit", season, player, 100, "--completed-at", time, "--region", region)
    exported = run("export", season, "--live", "--format", form).out
    run("import", copy, "-", stdin=exported)
    assert (list(scores(copy)), list(scores(copy, region="=1"))) == (["z", "a ", "m"], ["z"])
    assert run("export", copy, "--live", "--format", form).out == exported
    assert ('"\'=1"' in exported) == (form == "csv")


def test_rows_with_no_time_rank_in_the_order_of_the_file(run, new_season, scores):
    season = new_season("--ties", "first")
    players = [f"p{number:05}" for number in reversed(range(21_000))]
    run("import", season, "-", stdin=HEADER + "".join(f"{each},1\n" for each in players))
    assert list(scores(season)) == players


def test_a_line_with_no_end_is_refused_before_it_is_held(run, new_season):
    ran = run("import", new_season(), "-", stdin=HEADER + "x" * 2**21, status=1)
    assert "line 2 is over the limit" in ran.err


@pytest.mark.parametrize(
    "line",
    [
        "redis://:hun/ter2@127.0.0.1:1/0 --redis-key k",
        "redis://:1/ter2@127.0.0.1:1/0 --redis-key k",
        "redis://:1?ter2@127.0.0.1:1/0 --redis-key k",
        "redis://:ter2@127.0.0.1:1/0?ssl=true --redis-key k",
        "redis://:ter2@127.0.0.1:1/0?colour=red --redis-key k",
        "https://:ter2@127.0.0.1:1/0 --redis-key k",
        "valkey://:ter2@127.0.0.1:1/0",
        "valkey:/:ter2@127.0.0.1:1/0",
        "file redis://:ter2@127.0.0.1:1/0",
    ],
)
def test_no_message_holds_a_urls_password(run, new_season, line):
    ran = run("import", new_season(), *line.split(), status=2 if line.startswith("file") else 1)
    assert ran.err
    assert "ter2" not in ran.out + ran.err


def test_a_valkey_url_works(run, new_season, scores, valkey):
    url, server = valkey
    season = new_season()
    server.zadd("spaced", {" a ": 1})
    run("import", season, url.replace("redis", "valkey") + "?ssl=false", "--redis-key", "spaced")
    assert scores(season) == {" a ": 1}
