"""An admin's write to an id that nobody has."""

import os
import pty
import secrets
import sys

import pytest

from rankshard.cli.main import main

REASON = ("--reason", "a ticket")
AUDIT = (*REASON, "--evidence", "replay 7", "--approver", "fair play")


@pytest.fixture
def answer(monkeypatch, capsys):
    """Runs the command on a terminal at which this is typed. Gives its status and its errors."""

    def answer(typed, *arguments):
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "w") as keys, os.fdopen(terminal) as stdin:
            print(typed, file=keys, flush=True)
            monkeypatch.setattr(sys, "stdin", stdin)
            with pytest.raises(SystemExit) as ended:
                main(arguments)
        return ended.value.code, capsys.readouterr().err

    return answer


def test_a_mistyped_id_makes_no_player_and_no_revision(run, new_season, scores, client):
    season = new_season(rows="p0040,5 b,3")
    refused = run("ban", season, "b", "p0040 ", *REASON, status=1)
    assert f'Nobody in {season} has the id "p0040 "' in refused.err
    assert "--yes" in refused.err
    run("season", "close", season)
    run("correct", season, "P0040", 9, *AUDIT, status=1)
    assert scores(season) == {"p0040": 5, "b": 3}
    assert client.get_season(season).revision == 1

    run("season", "prune", season)
    run("correct", season, "p0040", 6, *AUDIT)
    run("correct", season, "P0040", 9, *AUDIT, "--yes")
    assert scores(season) == {"P0040": 9, "p0040": 6, "b": 3}


def test_an_earlier_write_to_a_mistyped_id_does_not_vouch_for_it(run, new_season):
    season = new_season(rows="a,5 b,3")
    run("remove", season, "A", "b", *REASON)
    run("ban", season, "A", *REASON, "--yes")
    assert run("unban", season, "A", *REASON).err == ""
    assert "Nobody" in run("correct", season, "A", 9, *REASON, status=1).err
    run("season", "close", season)
    run("season", "prune", season)
    run("correct", season, "b", 9, *AUDIT)


def test_a_terminal_is_asked(answer, new_season, scores):
    season = new_season(rows="a,5")
    for typed, status in {"": 1, "no": 1, "y": 0}.items():
        ended, said = answer(typed, "correct", season, "new", "9", *REASON)
        assert (ended, "Add a new player? [y/N]" in said) == (status, True)
        assert ("new" in scores(season)) == (status == 0)
    assert answer("n", "remove", season, "A", *REASON)[0] == 1


def test_a_script_goes_on_where_no_harm_is_done(run, new_season):
    players = [f"p{number}" for number in range(30)]
    season = new_season("--regions", "eu", rows=" ".join(f"{player},1" for player in players))
    assert "Nobody" in run("move", season, "later", "eu", "--profile-version", 1).err
    assert run("ban", season, *players, *REASON).err == ""
    assert run("unban", season, *players, "other", *REASON).err.count("Nobody") == 1


def test_a_series_and_a_ban_everywhere_check_too(run, cluster, client):
    series = player = f"u{secrets.token_hex(4)}"
    run("series", "create", series, "--periods", "52w,all-time")
    run("submit", f"{series}.all-time", player, 1)
    for command in (("player", "ban"), ("ban", series)):
        assert "Nobody" in run(*command, player.upper(), *REASON, status=1).err
    assert not client.player(player.upper()).banned
    run("player", "ban", player.upper(), *REASON, "--yes")
    assert client.player(player.upper()).banned
    run("ban", series, player, *REASON)
