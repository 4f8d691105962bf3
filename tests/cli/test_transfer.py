"""import and export against a real cluster."""

import hashlib
import json

import pytest
import redis

from tests.support.servers import Valkey

HEADER = "player_id,score\n"


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    with (
        Valkey(tmp_path_factory.mktemp("valkey")) as server,
        redis.Redis("127.0.0.1", server.port) as connection,
    ):
        yield f"redis://127.0.0.1:{server.port}/0", connection


def test_a_rerun_does_not_add_to_a_sum_and_another_file_does(run, new_season, scores, tmp_path):
    season = new_season("--operator", "sum")
    file = tmp_path / "scores.csv"
    file.write_text("\ufeffplayer_id;score\r\na;5\r\na;5\r\nb;1\r\n")
    assert run("import", season, file).out == "3 rows: 3 applied\n"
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
