"""Clusters of real processes for the tests, with pieces so small that a few players split them."""

import asyncio
import secrets
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from harness.servers import PATIENCE, Etcd, Postgres, wait_until
from rankshard import DeadlineExceeded, ScoreEvent, Unavailable
from rankshard.cli.local.cluster import LocalCluster
from rankshard.control import open_control
from rankshard.control.store import Cursor
from rankshard.ledger.formats import standings
from rankshard.model.standing import Standing
from rankshard.settings import ServerSettings
from rankshard_coordinator.leader.heartbeat import UNSTEADY

ROOT = Path(__file__).parents[2]
FIVE = {"a": 50, "b": 40, "c": 40, "d": 30, "e": 10}
QUICK = {"RANKSHARD_EPOCH_SECONDS": "0.05"}
SETTINGS = QUICK | {"RANKSHARD_PIECE_MEMBERS": "60", "RANKSHARD_MIN_PIECE_MEMBERS": "10"}


class Cluster(LocalCluster):
    """The servers are started through `rigged.py`."""

    etcd = postgres = None

    def __init__(self, data, settings=None, **options):
        environment = SETTINGS | {"RIG_FOLDER": str(data)} | (settings or {})
        super().__init__(data, environment=environment, **options)
        self.dsns = options.get("ledger", ())

    def _plan(self):
        super()._plan()
        for server in self.servers.values():
            server.command[server.command.index("-m")] = str(Path(__file__).with_name("rigged.py"))

    def kill(self, *names):
        """The supervisor starts them again."""
        deaths = {self.servers[name]: self.servers[name].deaths for name in names}
        for server in deaths:
            wait_until(lambda server=server: server.pid, f"{server.name} to run")
            server.send_signal(signal.SIGKILL)
        wait_until(lambda: all(s.deaths > n for s, n in deaths.items()), "the deaths")

    def status_when(self, condition, what):
        seen = []

        def check():
            with self.client() as client, suppress(Unavailable, DeadlineExceeded):
                seen[:] = [client.status(timeout=10)]
                return seen[0] if condition(seen[0]) else None

        try:
            return wait_until(check, what)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; the last status was {seen}") from None

    def wait_until_healthy(self):
        running = sum(1 for server in self._named("shard") if server.pid)

        def is_well(status):
            # The tests themselves kill one leader after another.
            problems = [each for each in status.problems if not each.startswith(UNSTEADY)]
            return not problems and not status.builds and len(status.shards) == running

        return self.status_when(is_well, "a healthy cluster")

    def sql(self, statement):
        """Runs it in every database of the ledger."""
        if self.postgres:
            return [self.postgres.execute(dsn, statement) for dsn in self.dsns]
        with closing(sqlite3.connect(self.data / "ledger.db", timeout=30)) as ledger, ledger:
            return ledger.execute(statement).fetchall()

    def tamper(self, player_id, score):
        self.sql(tampering(player_id, score)["postgres" if self.postgres else "sqlite"])

    def ledger_holds(self, text):
        """Whether any cell of any table has this text in it, as text or among other bytes."""
        if self.postgres:
            tables = self.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")[
                0
            ].split()
            dump = "".join(part for table in tables for part in self.sql(f"TABLE {table}"))
        else:
            with closing(sqlite3.connect(self.data / "ledger.db", timeout=30)) as ledger:
                dump = "".join(ledger.iterdump())
        return text in dump or text.encode().hex() in dump.lower()

    def manifests(self):
        """The bytes of all that are published."""

        async def read():
            where = ServerSettings(data=str(self.data), etcd=self.etcd.url if self.etcd else "")
            control = await open_control(where)
            try:
                return (await control.changes(Cursor())).manifests
            finally:
                await control.close()

        return b"".join(each.body for each in asyncio.run(read()))

    def assert_no_internal_errors(self):
        for server in self.servers.values():
            log = server.log_file.read_text() if server.log_file.exists() else ""
            assert "Traceback" not in log, log[max(0, log.find("Traceback") - 300) :][:4000]


@contextmanager
def one_machine(folder, settings=None, **options):
    with Cluster(folder / "data", settings, **options) as cluster:
        yield cluster
        cluster.assert_no_internal_errors()


@contextmanager
def on_servers(folder, settings=None, databases=2, **options):
    with Etcd(folder / "etcd") as etcd, Postgres(folder / "postgres") as postgres:
        dsns = [postgres.create_database() for _ in range(databases)]
        cluster = Cluster(folder / "data", settings, etcd=etcd.url, ledger=dsns, **options)
        cluster.etcd, cluster.postgres = etcd, postgres
        with cluster:
            yield cluster
            cluster.assert_no_internal_errors()


def tampering(player_id, score):
    """For each kind of database: a statement that gives a player a score that no event did."""
    digits = standings.encode(Standing(player_id, score)).hex()
    return {
        kind: f"UPDATE players SET standing = {value} WHERE player_id = '{player_id}'"
        for kind, value in {"sqlite": f"x'{digits}'", "postgres": f"'\\x{digits}'"}.items()
    }


def new_season(client, scores=None, **rules):
    season = f"s-{secrets.token_hex(5)}"
    client.create_season(season, **rules)
    if scores:
        play(client, season, scores)
    return season


def play(client, season, scores, **fields):
    """Returns the results, once they can be read."""
    events = [ScoreEvent(player_id=name, score=score, **fields) for name, score in scores.items()]
    return readable(client, season, client.apply_scores(season, events, timeout=PATIENCE)).results


def readable(client, season, written):
    client.top(season, 1, after=written.write_token, timeout=PATIENCE)
    return written


def ranked(entries):
    return " ".join(f"{entry.player_id}#{entry.rank}" for entry in entries)


def after_the_reset(client, series, season):
    """By the ledger's clock. An alias may move on a moment sooner."""
    end = client.get_season(season).ends_at.ToMicroseconds()
    wait_until(lambda: client.apply_scores(series, []).now.ToMicroseconds() >= end, "the reset")
