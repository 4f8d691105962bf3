"""Reads and writes that run beside a fault, with every answer held against the model."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from chaos.checker.model import Board
from harness.servers import PATIENCE, wait_until
from rankshard import DeadlineExceeded, Outcome, ScoreEvent, Unavailable, VersionExpired
from tests.support.clusters import new_season
from tests.support.reads import check_reads, exported


class Traffic:
    """Under `sum` with positive scores, a lost event and a doubled one both show in the total."""

    def __init__(self, cluster, players=150):
        self.client = cluster.client()
        self.names = [f"player-{number}" for number in range(players)]
        self.sent = Counter(dict.fromkeys(self.names, 1))
        self.season = new_season(self.client, self.sent, operator="sum")
        # When each batch was acknowledged, and the totals by then.
        self.acknowledged = [(0, self.sent.copy())]
        self.versions = {}
        self.reads = 0
        self.failed_reads = []
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2)
        self._work = []

    def __enter__(self):
        self._work = [self._threads.submit(self._write), self._threads.submit(self._read)]
        self.wait_for_progress()
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.wait_for_progress()
        finally:
            self._stopping.set()
            self._threads.shutdown()
        for work in self._work:
            work.result()
        if not failure:
            everything = self.client.apply_scores(self.season, [], timeout=PATIENCE).write_token
            board = exported(self.client, self.season, after=everything, timeout=PATIENCE)
            assert board == Board.of(self.sent).entries
        self.client.close()

    def wait_for_progress(self, versions=3):
        wanted = len(self.versions) + versions
        wait_until(lambda: self._raise_failure() or len(self.versions) >= wanted, "new versions")

    def _raise_failure(self):
        return any(work.done() and work.result() for work in self._work)

    def _write(self):
        chance = random.Random(1)
        batch = 0
        while not self._stopping.wait(0.03):
            batch += 1
            scores = {name: chance.randint(1, 3) for name in chance.sample(self.names, 12)}
            self.sent = self.sent + Counter(scores)
            events = [
                ScoreEvent(event_id=str(batch), player_id=n, score=s) for n, s in scores.items()
            ]
            results = self.client.apply_scores(self.season, events, timeout=PATIENCE).results
            assert {result.outcome for result in results} == {Outcome.OUTCOME_APPLIED}
            assert [result.score for result in results] == [self.sent[name] for name in scores]
            self.acknowledged.append((time.time_ns() // 1000, self.sent))

    def _read(self):
        chance = random.Random(2)
        newest = 0
        while not self._stopping.wait(0.02):
            try:
                top = self.client.top(self.season, 1000, timeout=10)
                scores = {entry.player_id: entry.score for entry in top.entries}
                as_of, version = top.as_of.ToMicroseconds(), top.leaderboard_version
                least = next(totals for at, totals in reversed(self.acknowledged) if at < as_of)
                most = self.sent
                assert all(least[name] <= scores[name] <= most[name] for name in self.names)
                assert self.versions.setdefault(version, scores) == scores
                assert version >= newest
                newest = version
                check_reads(self.client, self.season, Board.of(scores), chance, version=version)
                self.reads += 1
            except (Unavailable, DeadlineExceeded, VersionExpired) as error:
                self.failed_reads.append(error)
