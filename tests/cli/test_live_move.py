"""A move from a sorted set that game servers keep writing to, on a real Valkey."""

import random
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from unittest.mock import ANY

import pytest

from harness.servers import wait_until
from rankshard import Client
from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.moving.boards import Boards
from rankshard.cli.transfer.moving.watching import Look, Watch
from rankshard.errors import Unavailable
from tests.support.imports import serve_valkey

OPERATORS = ["best", "latest", "sum"]

valkey = pytest.fixture(scope="module", name="valkey")(serve_valkey)


class Game:
    """Writes scores as the how-to says, and runs its commands."""

    def __init__(self, run, client, valkey, season, operator):
        self._run, self._client, self.season, self.operator = run, client, season, operator
        self.url, self.server = valkey
        self.key = secrets.token_hex(4)
        self.options = ["--sent-key", f"{self.key}:sent"] * (operator == "sum")

    def to_set(self, player, score, *, is_new_server=False):
        if self.operator != "sum":
            self.server.zadd(self.key, {player: score}, gt=self.operator == "best")
            return
        with self.server.pipeline(transaction=True) as both:
            both.zincrby(self.key, score, player)
            if is_new_server:
                both.zincrby(f"{self.key}:sent", score, player)
            both.execute()

    def to_season(self, player, score):
        self._client.submit(self.season, player, str(score))

    def to_both(self, player, score):
        self.to_set(player, score, is_new_server=True)
        self.to_season(player, score)

    def in_set(self):
        members = self.server.zrange(self.key, 0, -1, withscores=True)
        return {member.decode(): score for member, score in members}

    def in_season(self):
        token = self._client.apply_scores(self.season, []).write_token
        entries = self._client.top(self.season, 1_000, after=token).entries
        return {entry.player_id: entry.score for entry in entries}

    def command(self, *options, **settings):
        words = "import", self.season, self.url, "--redis-key", self.key
        return self._run(*words, *options, **settings)

    def catch_up(self, *options, **settings):
        return self.command("--catch-up", "--settle", "100ms", *self.options, *options, **settings)

    def verify(self, *options, **settings):
        return self.command("--verify", "--settle", "100ms", *self.options, *options, **settings)


@pytest.fixture
def new_game(run, client, valkey, new_season):
    def create(operator, *rules):
        return Game(run, client, valkey, new_season("--operator", operator, *rules), operator)

    return create


def before_each_look(monkeypatch, step):
    look = Boards.look
    monkeypatch.setattr(Boards, "look", lambda *arguments: step() or look(*arguments))


def losing_its_reply(call):
    def lose(client, season, events):
        reply = call(client, season, events)
        if events:
            raise Unavailable("cut off")
        return reply

    return lose


@contextmanager
def repeating(*steps):
    """Each in a thread of its own."""
    is_over = threading.Event()

    def repeat(step):
        while not is_over.wait(0.002):
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        running = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            is_over.set()
        for each in running:
            each.result()


@pytest.mark.parametrize(("operator", "wrong", "right"), [("latest", 5, 7), ("sum", 27, 22)])
def test_what_a_plain_import_gets_wrong_is_found_and_mended(new_game, operator, wrong, right):
    game = new_game(operator)
    game.to_set("a", 10)
    game.to_both("a", 5)
    game.to_set("a", 7)
    game.command(status=int(operator == "latest"))
    assert game.in_season() == {"a": wrong}
    ran = game.verify(status=1)
    assert f"'a': {right} in the sorted set, {wrong} in the season" in ran.err
    assert (ran.out, game.in_season()) == ("1 player: 1 different\n", {"a": wrong})
    assert game.catch_up().out == "1 player: 1 equal (1 mended)\n"
    assert game.in_season() == {"a": right}
    assert game.verify().out == game.catch_up().out == "1 player: 1 equal\n"


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_rolling_deploy_under_writes_ends_with_equal_boards(new_game, operator, monkeypatch):
    game, chance, ticks = new_game(operator), random.Random(1), count(1)
    players = [f"p{number}" for number in range(60)]
    for player in ("busy", *players):
        game.to_set(player, chance.randrange(1_000))
    # Under `latest`, two servers that write one player at once may leave the boards in two orders.
    turn, writes = threading.Lock(), {"old": 0, "new": 0}

    def play(server, write, among):
        with turn:
            write(
                chance.choice(among), next(ticks) if operator == "best" else chance.randint(1, 99)
            )
            writes[server] += 1

    def busy():
        play("new", game.to_both, ["busy"])

    def old_server():
        play("old", game.to_set, ["busy", *players[:40]])

    def new_server():
        play("new", game.to_both, [*players[20:], "newcomer"])

    def let_a_write_finish():
        with turn:
            pass

    # So no write is in flight for longer than --settle, however slow the machine.
    before_each_look(monkeypatch, let_a_write_finish)
    with repeating(busy, new_server):
        with repeating(old_server):
            wait_until(lambda: min(writes.values()) > 10, "writes")
            # Too soon, which must do no lasting harm.
            game.catch_up(status=ANY)
            before = writes["old"]
            wait_until(lambda: writes["old"] > before + 10, "more writes")
        game.catch_up()
        assert game.verify("--json").json["different"] == 0
    assert game.in_season() == game.in_set()


def test_a_sum_is_exact_for_a_player_who_always_has_writes_in_flight(new_game, monkeypatch):
    """The boards then differ by the same wrong amount at every look."""
    game = new_game("sum")
    game.to_set("a", 1_000)
    for _ in range(3):
        game.to_set("a", 1, is_new_server=True)
    with monkeypatch.context() as patch:
        before_each_look(patch, lambda: game.to_both("a", 1))
        game.catch_up()
        game.to_set("a", 2)
        assert "is not all imported" in game.verify(status=1).err
        said = game.catch_up().out
        assert said == "1 player: 1 too busy to compare exactly (1 mended)\n"
    for _ in range(3):
        game.to_season("a", 1)
    assert game.in_season() == game.in_set()


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_interrupted_run_is_finished_by_the_next(new_game, operator, monkeypatch):
    game = new_game(operator)
    game.to_both("early", 1)
    game.catch_up()
    for player in ("a", "b", "early"):
        game.to_both(player, 5)
        game.to_set(player, 7)
    # Its server died between the two writes.
    game.to_set("b", 9, is_new_server=True)
    monkeypatch.setattr(tuning, "PLAYERS_WATCHED", 2)
    monkeypatch.setattr("rankshard.cli.transfer.outgoing.sending.MAX_BATCH", 1)
    # The first call sends the members, and the second their mends, of which `best` needs none.
    for call in ["apply_encoded_scores", "apply_scores"][: 1 if operator == "best" else 2]:
        with monkeypatch.context() as patch:
            patch.setattr(Client, call, losing_its_reply(getattr(Client, call)))
            assert "cut off" in game.catch_up(status=1).err
    game.catch_up()
    expected = (
        {"a": 12, "b": 21, "early": 13} if operator == "sum" else {"a": 7, "b": 9, "early": 7}
    )
    assert game.in_season() == game.in_set() == expected


def test_under_latest_a_result_from_during_the_run_wins(new_game, monkeypatch):
    game = new_game("latest")
    game.to_both("a", 5)
    game.to_set("a", 7)
    history = Client.history

    def play_first(*arguments, **options):
        game.to_both("a", 3)
        return history(*arguments, **options)

    monkeypatch.setattr(Client, "history", play_first)
    assert game.catch_up().out == "1 player: 1 equal\n"
    assert game.in_season() == {"a": 3}


@pytest.mark.parametrize("operator", OPERATORS)
def test_catching_up_undoes_no_moderation_and_removes_nobody(run, new_game, operator):
    game = new_game(operator)
    for player in ("banned", "fixed", "removed"):
        game.to_both(player, 90)
    game.to_season("extra", 4)
    run("ban", game.season, "banned", "--reason", "cheating")
    run("correct", game.season, "fixed", 8, "--reason", "a bug")
    run("remove", game.season, "removed", "--reason", "cheating")
    found = game.catch_up("--json", status=1).json
    assert (found["players"], found["different"], found["mended"]) == (4, 4, 0)
    differences = {each.pop("player_id"): each for each in found["differences"]}
    assert differences["extra"] == {"in_set": None, "in_season": "4", "cause": ""}
    assert differences["banned"]["cause"].startswith("BANNED")
    assert game.in_season() == {"fixed": 8, "extra": 4}


def test_the_errors_of_doubles_are_rounded_only_when_asked(new_game):
    game = new_game("sum", "--score-format", "decimal2")
    game.to_set("a", 0.1)
    game.to_both("a", 0.2)
    game.to_set("b", 7.59)
    refused = game.catch_up(status=1).err
    assert "'0.30000000000000004' has more decimals" in refused
    assert "give --round" in refused
    assert game.in_season() == {"a": 20}
    game.catch_up("--round")
    assert game.in_season() == {"a": 30, "b": 759}
    assert game.verify(status=1).out == "2 players: 1 equal, 1 bad\n"


def test_a_move_that_would_count_scores_twice_is_refused(run, new_game):
    game = new_game("sum")
    game.to_set("a", 1)
    assert "needs --sent-key" in game.command("--catch-up", status=1).err
    assert "does not exist; check --sent-key" in game.catch_up(status=1).err
    assert "for a sorted set" in run("import", game.season, "-", "--verify", status=1).err
    assert game.in_season() == {}


@pytest.mark.parametrize(
    ("looks", "has_rested", "keeps_pace"),
    [
        ([(9, 5, 9), (9, 5, 9), (9, 5, 9)], True, False),
        ([(9, 5, 9), (9, 5, 10), (10, 5, 10)], False, False),
        ([(9, 8, 10), (11, 10, 12), (13, 12, 14)], False, True),
        ([(9, 1, 10), (11, 3, 12), (13, 5, 14)], False, False),
        ([(9, 9, 10), (11, 9, 12), (13, 9, 14)], False, False),
    ],
)
def test_only_a_lag_excuses_a_difference(looks, has_rested, keeps_pace):
    watch = Watch(Look(*looks[0]), 0, 0)
    for at, look in enumerate(looks):
        watch.see(Look(*look), at)
    assert (watch.has_rested(2), watch.keeps_pace(is_latest=False)) == (has_rested, keeps_pace)
