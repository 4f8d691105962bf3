"""The players of a benchmark, and the true board. A player is a number, and ids rise with it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bench.ids import Ids, serial_ids, short_ids, steam_ids, uuids
from rankshard.kernels.hashing import hashes
from rankshard.keys.columns import Ints, Keys, Words, to_texts
from rankshard.keys.details import Details
from rankshard.limits import MAX_METADATA_BYTES
from rankshard.model.season import Rules

SCORES = 1_000_000
# With skewed reads, one player in this many is active, and they get this share of the reads.
ACTIVE_ONE_IN = 20
ACTIVE_SHARE = 0.8
EVENT_ID_BYTES = 32
METADATA_BYTES = 100
PLAIN = Rules()
_FIRST_DAY = 1_767_225_600_000_000

Scores = NDArray[np.int32]


def bell(random: Generator, count: int) -> Scores:
    """At 50 million players, 200 share each middling score."""
    drawn = random.standard_normal(count, np.float32) * (SCORES / 10) + SCORES / 2
    return drawn.clip(0, SCORES).astype(np.int32)


def heavy_ties(random: Generator, count: int) -> Scores:
    """A tenth have 0. The rest have tens, around 1,100 and with a long tail."""
    tens = np.exp(random.standard_normal(count, np.float32) * 1.5 + 4.7).clip(1, SCORES // 10)
    return np.where(random.random(count, np.float32) < 0.1, 0, 10 * tens.astype(np.int32))


@dataclass(frozen=True)
class Game:
    ids: Ids
    scores: Callable[[Generator, int], Scores]
    has_skewed_reads: bool


UUIDS = Game(uuids, heavy_ties, has_skewed_reads=True)
STEAM = Game(steam_ids, heavy_ties, has_skewed_reads=True)
SHORT = Game(short_ids, bell, has_skewed_reads=False)
SERIAL = Game(serial_ids, bell, has_skewed_reads=False)


class Population:
    def __init__(self, size: int, game: Game, rules: Rules = PLAIN, long_one_in: int = 0) -> None:
        """With details, one player in so many has the longest metadata that there may be."""
        self.rules = rules
        self._long_one_in = long_one_in
        self.size = size
        self.game = game
        self.random = np.random.default_rng(0)
        self.ids = game.ids(self.random, size)
        self.scores = self.draw_scores(size)

    def draw_scores(self, count: int) -> Scores:
        return self.game.scores(self.random, count)

    def pick(self, count: int) -> Ints:
        return self.random.integers(self.size, size=count)

    def pick_readers(self, count: int) -> Ints:
        players = self.pick(count)
        if self.game.has_skewed_reads:
            players -= players % ACTIVE_ONE_IN * (self.random.random(count) < ACTIVE_SHARE)
        return players

    def names(self, players: Ints) -> list[str]:
        return to_texts(self.ids[players])

    def entries(self, players: Ints) -> Keys:
        tails, tiebreaks = self.ids.take(players), self.tiebreaks(players)
        if self.rules.details:
            tails = self.details(players).after(tails)
        return self.rules.key_format.entries(tails, tiebreaks, score=self.scores[players])

    def tiebreaks(self, players: Ints) -> list[Ints]:
        """A small count, and a time in milliseconds."""
        sizes = (20, 600_000)[: len(self.rules.tiebreaks)]
        return [(self._noise(players, size) % size).astype(np.int64) for size in sizes]

    def details(self, players: Ints) -> Details:
        def text(size: int) -> Keys:
            words = [self._noise(players, size + n) for n in range(-(-size // 16))]
            digits = np.stack(words, axis=1).tobytes().hex().encode()
            return np.frombuffer(digits, f"S{16 * len(words)}").astype(f"S{size}")

        times = _FIRST_DAY + (self._noise(players, 1) >> 23).astype(np.int64)
        metadata = text(METADATA_BYTES)
        if self._long_one_in:
            metadata = np.where(players % self._long_one_in, metadata, b"x" * MAX_METADATA_BYTES)
        return Details(times, text(EVENT_ID_BYTES), metadata)

    def _noise(self, players: Ints, salt: int) -> Words:
        """The same for as long as a player's score is, so that nothing has to be kept."""
        return hashes((players << 32 | self.scores[players]).view("S8"), salt)


class Truth:
    """The board as the population now stands, worked out with none of the product's code."""

    def __init__(self, population: Population) -> None:
        self._ids = population.ids
        self.scores = population.scores[: population.size].astype(np.int64)
        self._listed = np.sort((SCORES - self.scores) << 32 | np.arange(population.size))
        self._as_good = np.bincount(self.scores, minlength=SCORES + 2)[::-1].cumsum()[::-1]

    def ranks(self, players: Ints) -> Ints:
        ranks: Ints = self._as_good[self.scores[players] + 1] + 1
        return ranks

    def places(self, players: Ints) -> Ints:
        return self._listed.searchsorted((SCORES - self.scores[players]) << 32 | players)

    def places_in_valkey(self, players: Ints) -> Ints:
        """Going down, it lists equals by falling id."""
        behind_in_tie: Ints = self._as_good[self.scores[players]] - 1 - self.places(players)
        return self.ranks(players) - 1 + behind_in_tie

    def players_at(self, places: Ints) -> Ints:
        return self._listed[places] & 0xFFFFFFFF

    def rows(self, start: int, stop: int) -> list[tuple[str, int, int, int]]:
        """Each entry's id, score, rank and position."""
        places = np.arange(max(start, 0), min(stop, len(self._listed)))
        players = self.players_at(places)
        numbers = self.scores[players], self.ranks(players), places + 1
        names = [name.decode() for name in self._ids[players].tolist()]
        return list(zip(names, *(each.tolist() for each in numbers), strict=True))

    def windows(self, players: Ints, radius: int) -> list[list[tuple[str, int, int, int]]]:
        return [self.rows(at - radius, at + radius + 1) for at in self.places(players).tolist()]
