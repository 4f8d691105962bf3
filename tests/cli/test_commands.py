"""The commands against a real cluster."""

import urllib.request
from json import load

import pytest
import typer
from typer.core import TyperOption

from rankshard import Entry
from rankshard.cli.main import app
from rankshard.cli.terminal.boards import describe_standing
from rankshard.errors import SeasonNotFound
from rankshard.v1 import operations_pb2 as operations
from tests.client.scripted import ScriptedGateway

BOARD = "a,50 b,40 c,40 d,30 e,10"
AUDIT = ("--reason", "cheating", "--evidence", "replay 7", "--approver", "lead")


def rows(ran):
    """A table's rows, without its header and the line below it."""
    return [" ".join(line.split()) for line in ran.out.splitlines()[1:-1]]


def commands(command, *path):
    """It and all below it, each with the words that name it."""
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, *path, name)


def test_reads_print_tables(run, new_season):
    season = new_season(rows=BOARD)
    assert rows(run("top", season)) == ["1 a 50", "2 b 40", "2 c 40", "4 d 30", "5 e 10"]
    assert rows(run("top", season, "--start", 3, "--limit", 2)) == ["2 c 40", "4 d 30"]
    assert rows(run("top", season, "--from-rank", 2, "--to-rank", 2)) == ["2 b 40", "2 c 40"]
    assert rows(run("neighbors", season, "e", "--radius", 1)) == ["4 d 30", "5 e 10"]
    screen = run("neighbors", season, "e", "--radius", 0, "--top", 1)
    assert [row.split()[1] for row in rows(screen) if row[:1].isdigit()] == ["a", "e"]
    assert "c is rank 2 with 40 (position 3, top 40%)" in run("rank", season, "c").out
    assert "would be rank 6" in run("score-rank", season, -1).out
    friends = run("friends", season, "e", "c", "nobody")
    assert (rows(friends), friends.err) == (["1 c 40 2", "2 e 10 5"], "Not on the board: nobody\n")


@pytest.mark.parametrize(
    ("rules", "more"),
    [
        ("", ""),
        ("--score-format time1 --tiebreak q2:asc --tier gold:rank:1 --details", "--tiebreak 0"),
        ("--tiebreak q2:asc:time --tier gold:score:1 --details", "--tiebreak 0 --metadata red"),
    ],
)
def test_json_does_not_differ_from_the_http_api(cluster, run, new_season, rules, more):
    season = new_season(*rules.split())
    run("submit", season, "a", 0, *more.split())
    request = urllib.request.Request(
        f"{cluster.variables['RANKSHARD_HTTP']}/v1/seasons/{season}/players/a/rank",
        headers={"Authorization": f"Bearer {cluster.variables['RANKSHARD_READ_KEY']}"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        expected = load(response)
    assert run("rank", season, "a", "--json").json | {"as_of": ""} == expected | {"as_of": ""}


def test_a_write_is_readable_when_its_command_returns(run, new_season, scores):
    season = new_season("--regions", "eu,us", rows=BOARD)
    assert run("submit", season, "f", -5, "--region", "eu").out == "f: APPLIED, score -5\n"
    assert scores(season, region="eu") == {"f": -5}
    run("move", season, "f", "us", "--profile-version", 1)
    assert scores(season, region="us") == {"f": -5}
    run("correct", season, "a", -20, "--reason", "-1 for a bug")
    assert scores(season)["a"] == -20
    run("ban", season, "b", "c", "--reason", "cheating")
    run("remove", season, "d", "--reason", "asked to")
    assert scores(season) == {"e": 10, "f": -5, "a": -20}
    run("unban", season, "b", "--reason", "appeal")
    assert scores(season)["b"] == 40
    assert "by: local-admin; reason: appeal" in run("history", season, "b").out


def test_an_erased_player_is_gone_when_the_command_returns(run, new_season, scores):
    season, closed = new_season(rows="leaving,5 a,1"), new_season(rows="leaving,5 a,1")
    run("season", "close", closed)
    assert "from 2 seasons." in run("erase", "leaving", "--reason", "asked to").out
    assert "leaving" not in scores(closed)
    assert list(scores(closed).values()) == [5, 1]
    assert scores(season) == {"a": 1}
    assert "erased" in run("submit", season, "leaving", 7, status=1).err
    assert "never been erased" in run("player", "readmit", "a", "--reason", "asked to").out
    assert "Readmitted" in run("player", "readmit", "leaving", "--reason", "asked to").out
    for score in (7, 8):
        run("submit", season, "leaving", score)
    newest_first = run("history", season, "leaving", "--newest-first").out.splitlines()
    assert newest_first[:0:-1] == run("history", season, "leaving").out.splitlines()[1:]
    assert len(newest_first) == 3
    run("season", "prune", closed)
    assert "has been pruned" in run("history", closed, "a").out


def test_a_refusal_is_named_and_fails(run, new_season):
    season = new_season("--min-score", -10)
    assert "a: INVALID" in run("submit", season, "a", -11, status=1).err
    run("submit", season, "a", 1, "--event-id", "e1")
    assert "duplicate" in run("submit", season, "a", 1, "--event-id", "e1").out
    conflict = run("submit", season, "a", 2, "--event-id", "e1", "--json", status=1)
    assert conflict.json["results"][0]["outcome"] == "OUTCOME_CONFLICT"


def test_a_seasons_whole_life(cluster, run, new_season):
    season = new_season("--order", "asc", "--ends-at", "2999-01-01T00:00:00Z", rows=BOARD)
    updated = run("season", "update", season, "--no-end", "--grace", "1m", "--json").json["season"]
    assert (updated["order"], updated["grace"]) == ("ORDER_ASC", "60s")
    assert "ends_at" not in updated
    assert season in run("season", "list").out
    assert "directory 0" in run("season", "layout", season).out
    assert "FINAL" in run("season", "close", season).out
    assert "evidence" in run("ban", season, "e", "--reason", "cheating", status=1).err
    assert "revision 2" in run("ban", season, "e", *AUDIT).out
    assert rows(run("top", season, "--limit", 1)) == ["1 d 30"]
    assert rows(run("top", season, "--limit", 1, "--revision", 1)) == ["1 e 10"]
    assert "replay 7" in run("season", "revisions", season).out
    assert rows(run("season", "diff", season)) == ["e rank 1, score 10 absent"]
    assert "Dropped 5 events" in run("season", "prune", season).out
    assert "--yes" in run("season", "delete", season, status=1).err
    assert "pruned" in run("season", "show", season).out
    run("season", "delete", season, "--yes")
    with cluster.client() as client, pytest.raises(SeasonNotFound):
        client.get_season(season)


def test_checks_pass_on_a_sound_cluster(run, new_season):
    season = new_season(rows=BOARD)
    assert "agrees with the ledger" in run("verify", season).out
    assert run("rebuild", season, "--replay", "--json").json["progress"]["passed"]
    assert "shard-1" in run("status").out


def test_trouble_is_named_and_fails(run):
    check = operations.Check(name="score sum", detail="7 is not 8")
    verdict = operations.Progress(finished=True, checks=[check])
    unwell = operations.GetStatusResponse(problems=["no leader"])
    with ScriptedGateway() as gateway:
        gateway.script(operations.VerifyRequest, [operations.VerifyResponse(progress=verdict)])
        gateway.script(operations.GetStatusRequest, [unwell])
        verify = run("--address", gateway.address, "verify", "s", status=1)
        status = run("--address", gateway.address, "status", status=1)
    assert "7 is not 8" in verify.out
    assert "rankshard rebuild s" in verify.err
    assert status.err == "problem: no leader\n"


def test_a_key_has_its_role_until_it_is_revoked(run, new_season, monkeypatch):
    season = new_season()
    secret = run("key", "create", "viewer", "--role", "read").out.strip()
    with monkeypatch.context() as patch:
        patch.setenv("RANKSHARD_KEY", secret)
        run("top", season)
        assert "higher role" in run("submit", season, "a", 1, status=1).err
    run("key", "revoke", "viewer")
    keys = {key["name"]: key for key in run("key", "list", "--json").json["keys"]}
    assert "revoked_at" in keys["viewer"]
    assert secret not in run("key", "list").out


def test_users_text_does_not_act_on_the_terminal(run, new_season):
    season = new_season()
    player = "[bold]:smile:\u202e" + "x" * 100
    run("submit", season, player, 1)
    run("submit", season, "--", "--json", 0)
    assert rows(run("top", season)) == [f"1 [bold]:smile:\\u202e{'x' * 100} 1", "2 --json 0"]
    ran = run("rank", "\x1b[2J", "a", status=1)
    assert "\x1b" not in ran.out + ran.err


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("top no-such-season", 1, "rankshard season list"),
        ("season create Bad!", 1, "a-z 0-9"),
        ("season create s --grace 5", 2, "duration"),
        ("season create s --ends-at tomorrow", 2, "2030-01-31"),
        ("season create s --max-score 99999999999999999999", 1, "64 bits"),
        ("submit s a five", 2, "five"),
        ("submit s --typo 5", 2, "--typo"),
        ("submit s a 5 --event-id", 2, "--event-id"),
        ("top s --revision 99999999999", 2, "--revision"),
    ],
)
def test_a_mistake_gets_a_message(cluster, run, command, status, message):
    assert message in run(*command.split(), status=status).err


def test_a_mistake_that_the_season_shows_gets_a_message(run, new_season):
    season = new_season()
    for command in (("submit", season, "a"), ("score-rank", season)):
        assert "1.5" in run(*command, "1.5", status=2).err
        assert "64 bits" in run(*command, 2**63, status=2).err
    assert "UTF-8" in run("submit", season, "\udcff", 5, status=1).err


def test_with_no_cluster_the_message_says_how_to_start_one(run):
    assert "rankshard up" in run("status", status=1).err


def test_every_command_has_help(run):
    for path, command in commands(typer.main.get_command(app)):
        assert command.help
        assert "Usage" in run(*path, "--help").out


def test_the_shell_completes_seasons(run, new_season, monkeypatch):
    season = new_season()
    monkeypatch.setenv("_RANKSHARD_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"rankshard top {season[:-1]}")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert run().out.split() == [season]


def test_no_command_takes_a_single_option_twice(run):
    tried = 0
    for path, command in commands(typer.main.get_command(app)):
        for option in command.params:
            if isinstance(option, TyperOption) and not option.multiple:
                name = option.opts[0]
                twice = (
                    [name, [*option.secondary_opts, name][0]]
                    if option.is_flag
                    else [name, "1", f"{name}=2"]
                )
                assert "twice" in run(*path, *twice, status=2).err
                tried += 1
    assert tried > 100


@pytest.mark.parametrize(
    ("rank", "total", "shown"),
    [
        (434, 43_354, "1.01"),
        (1, 100, "1"),
        (7, 100, "7"),
        (5, 5, "100"),
        (1, 3 * 10**7, "0.00000334"),
    ],
)
def test_a_top_percent_is_never_rounded_in_the_players_favour(rank, total, shown):
    assert f"top {shown}%" in describe_standing(Entry(top_percent=100 * rank / total))
