import io
import json
import secrets
from dataclasses import dataclass

import pytest

from rankshard.cli.main import main


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cluster(cluster, own_data_folder, monkeypatch):
    monkeypatch.setenv("RANKSHARD_DATA", str(cluster.data))
    return cluster


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command in this process, which saves starting Python, and checks its status."""

    def run(*arguments, stdin="", status=0):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        ran = Ran(ended.value.code, *capsys.readouterr())
        assert ran.status == status, ran
        return ran

    return run


@pytest.fixture
def new_season(cluster, run):
    def create(*options, rows=None):
        season = f"season-{secrets.token_hex(4)}"
        run("season", "create", season, *options)
        if rows:
            run("import", season, "-", stdin="player_id,score\n" + rows.replace(" ", "\n"))
        return season

    return create


@pytest.fixture
def scores(cluster):
    """A season's whole board, as {player: score}."""

    def read(season, **options):
        with cluster.client() as client:
            entries = client.top(season, 100_000, **options).entries
        return {entry.player_id: entry.score for entry in entries}

    return read
