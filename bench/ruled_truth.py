"""The true board of a population with tie-breaks, dense ranks or details, by a plain sort."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bench.checks import require
from bench.options import TOP
from bench.population import Population
from rankshard.keys.columns import Ints, to_texts
from rankshard.limits import DEFAULT_RADIUS
from rankshard.v1 import leaderboard_pb2 as pb

Columns = dict[str, list[Any]]


class RuledTruth:
    """Its tie-breaks are ascending. It holds for as long as the population does not change."""

    def __init__(self, population: Population) -> None:
        self._population = population
        everyone = np.arange(population.size)
        parts = np.array([-population.scores, *population.tiebreaks(everyone)])
        self._listed = np.lexsort(parts[::-1])
        self._places = self._listed.argsort()
        begins_a_tie = np.append(True, np.diff(parts[:, self._listed]).any(axis=0))
        shared = np.maximum.accumulate((everyone + 1) * begins_a_tie)
        self._ranks = begins_a_tie.cumsum() if population.rules.dense else shared

    def check_batch(self, players: Ints, answer: pb.BatchGetNeighborsResponse) -> None:
        right = self._columns(self._around(players))
        require({name: list(getattr(answer, name)) for name in right}, right)
        self._check_entries(answer.top_entries, np.arange(TOP))

    def check_screen(self, players: Ints, answer: pb.GetNeighborsResponse) -> None:
        self._check_entries(answer.entries, self._around(players))
        self._check_entries(answer.top_entries, np.arange(TOP))

    def _check_entries(self, entries: Iterable[pb.Entry], places: Ints) -> None:
        right = self._columns(places)
        require([each.player_id for each in entries], right["player_ids"])
        require([each.rank for each in entries], right["ranks"])
        require([value for each in entries for value in each.tiebreaks], right["tiebreaks"])
        require([each.metadata for each in entries if each.metadata], right["metadata"])

    def _around(self, players: Ints) -> Ints:
        steps = np.arange(-DEFAULT_RADIUS, DEFAULT_RADIUS + 1)
        places: Ints = (self._places[players, None] + steps).ravel()
        return places[(places >= 0) & (places < len(self._listed))]

    def _columns(self, places: Ints) -> Columns:
        population, players = self._population, self._listed[places]
        details = population.details(players) if population.rules.details else None
        return {
            "player_ids": population.names(players),
            "scores": population.scores[players].tolist(),
            "ranks": self._ranks[places].tolist(),
            "positions": (places + 1).tolist(),
            "tiebreaks": np.array(population.tiebreaks(players)).T.ravel().tolist(),
            "metadata": to_texts(details.metadata) if details else [],
            "event_ids": to_texts(details.event_ids) if details else [],
            "achieved_microseconds": details.achieved_at.tolist() if details else [],
        }
