"""Writes as a game makes them: a first import, and then score events through the public client."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from bench.drivers.prepared import SEASON
from bench.population import EVENT_ID_BYTES, Population
from rankshard import AsyncClient, Outcome, ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from rankshard.keys.columns import Ints

_FILE_ROWS = 1_000_000


def write_shuffled(population: Population, file: Path) -> Path:
    order = np.random.default_rng(1).permutation(population.size)
    with file.open("w") as lines:
        lines.write("player_id,score\n")
        for start in range(0, population.size, _FILE_ROWS):
            players = order[start : start + _FILE_ROWS]
            rows = zip(population.names(players), population.scores[players].tolist(), strict=True)
            lines.writelines(f"{name},{score}\n" for name, score in rows)
    return file


def import_file(cluster: LocalCluster, file: Path, season: str = SEASON) -> None:
    """Returns once every row can be read."""
    command = [sys.executable, "-m", "rankshard.cli.main", "import", season, str(file)]
    subprocess.run(command, env=os.environ | cluster.variables, check=True, capture_output=True)


async def play(
    client: AsyncClient, population: Population, players: Ints, season: str = SEASON
) -> str:
    """Sends a result for each, with a random id, in one call. Returns its write token."""
    scores = population.draw_scores(len(players))
    drawn = population.random.bytes(len(players) * EVENT_ID_BYTES // 2)
    event_ids = drawn.hex(" ", EVENT_ID_BYTES // 2).split()
    events = [
        ScoreEvent(player_id=player_id, score=score, event_id=event_id)
        for player_id, score, event_id in zip(
            population.names(players), scores.tolist(), event_ids, strict=True
        )
    ]
    written = await client.apply_scores(season, events)
    if written.results[0].outcome not in (Outcome.OUTCOME_APPLIED, Outcome.OUTCOME_UNCHANGED):
        raise RuntimeError(written.results[0].message)
    np.maximum.at(population.scores, players, scores)
    return written.write_token
