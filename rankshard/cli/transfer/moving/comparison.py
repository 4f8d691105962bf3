"""Finds the players on whom a season and a sorted set differ, and may mend them."""

import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import islice
from typing import NamedTuple

from rich.progress import Progress

from rankshard.cli.terminal.results import describe_refusal
from rankshard.cli.transfer import tuning
from rankshard.cli.transfer.checking.bad_rows import BadRows
from rankshard.cli.transfer.moving import mending
from rankshard.cli.transfer.moving.boards import Boards
from rankshard.cli.transfer.moving.watching import Watch
from rankshard.client.blocking import Client
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.v1 import scores_pb2 as pb
from rankshard.v1.seasons_pb2 import OPERATOR_LATEST, OPERATOR_SUM, Season


class Difference(NamedTuple):
    player_id: str
    in_set: int | None
    in_season: int | None
    cause: str


@dataclass
class Findings:
    players: int = 0
    mended: int = 0
    # Their scores never rested, and nothing was found wrong with them.
    busy: int = 0
    different: int = 0
    # The first of those.
    differences: list[Difference] = field(default_factory=list)


class _Verdict(NamedTuple):
    is_different: bool
    mend: pb.ScoreEvent | None = None
    cause: str = ""


@dataclass
class Comparison:
    client: Client
    season: Season
    boards: Boards
    # The longest that a score takes to reach one board once it has reached the other.
    settle: timedelta
    # Under `sum`, of each member's first import.
    event_id: str
    has_sent_key: bool
    mends: bool
    _findings: Findings = field(default_factory=Findings)

    def run(self, bad_rows: BadRows, bar: Progress) -> Findings:
        for suspects in (self.boards.suspects(bad_rows, bar), self.boards.only_in_season()):
            while player_ids := dict.fromkeys(islice(suspects, tuning.PLAYERS_WATCHED)):
                task = bar.add_task("Waiting for writes in flight", total=None)
                self._resolve(list(player_ids))
                bar.remove_task(task)
        self._findings.players = self.boards.players_seen
        return self._findings

    def _resolve(self, player_ids: list[str]) -> None:
        mended: set[str] = set()
        # Why a mend changed nothing, by player. It is not tried again.
        failed: dict[str, str] = {}
        for attempt in range(tuning.MOST_MENDING_ROUNDS + 1):
            watches, mends = self._watch(player_ids), []
            may_mend = self.mends and attempt < tuning.MOST_MENDING_ROUNDS
            for player_id, verdict in self._judge_all(watches, attempt):
                if verdict.mend is not None and may_mend and player_id not in failed:
                    mends.append(verdict.mend)
                elif verdict.is_different:
                    self._report(
                        player_id, watches[player_id], failed.get(player_id, verdict.cause)
                    )
                else:
                    self._findings.busy += 1
            if not (player_ids := [event.player_id for event in mends]):
                break
            results = self.client.apply_scores(self.season.season_id, mends).results
            for player_id, result in zip(player_ids, results, strict=True):
                if result.outcome == pb.OUTCOME_APPLIED:
                    mended.add(player_id)
                elif result.outcome == pb.OUTCOME_UNCHANGED:
                    failed[player_id] = "the season's score wins under its operator"
                elif result.outcome != pb.OUTCOME_CONFLICT:
                    failed[player_id] = describe_refusal(result)
        self._findings.mended += len(mended)

    def _watch(self, player_ids: list[str]) -> dict[str, Watch]:
        """Those on whom the boards never agree, each until their scores rest or time is up."""
        watches: dict[str, Watch] = {}
        ends_at = 0
        while True:
            now, looks = self.boards.look(player_ids)
            ends_at = ends_at or now + tuning.MOST_SETTLINGS * self._settle_microseconds
            for player_id, look in zip(player_ids, looks, strict=True):
                if look.agrees:
                    watches.pop(player_id, None)
                else:
                    watches.setdefault(player_id, Watch(look, now, now)).see(look, now)
            player_ids = [each for each, watch in watches.items() if not self._has_rested(watch)]
            if not player_ids or now >= ends_at:
                return watches
            time.sleep(self.settle.total_seconds() / tuning.LOOKS_PER_SETTLING)

    @property
    def _settle_microseconds(self) -> int:
        return self.settle // timedelta(microseconds=1)

    def _has_rested(self, watch: Watch) -> bool:
        return watch.has_rested(self._settle_microseconds)

    def _judge_all(self, watches: dict[str, Watch], attempt: int) -> Iterable[tuple[str, _Verdict]]:
        """A verdict may take a call for the player's history."""
        threads = ThreadPoolExecutor(tuning.CALLS_IN_FLIGHT)
        try:
            verdicts = threads.map(lambda each: self._judge(each, watches[each], attempt), watches)
            return list(zip(watches, verdicts, strict=True))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _judge(self, player_id: str, watch: Watch, attempt: int) -> _Verdict:
        season_id, operator, look = self.season.season_id, self.season.operator, watch.last
        if look.in_set is None:
            return _Verdict(True)
        if self.has_sent_key:
            history = self.client.history(season_id, player_id)
            imported = mending.Imported.find(history, self.event_id)
            if (rest := look.unsent - imported.score) and MIN_SCORE <= rest <= MAX_SCORE:
                mend = mending.rest_of_unsent(player_id, watch, imported)
                return _Verdict(True, mend, "what only the set was sent is not all imported")
        is_latest = operator == OPERATOR_LATEST
        if not self._has_rested(watch):
            return _Verdict(not watch.keeps_pace(is_latest=is_latest), cause="it is still changing")
        if not self.mends:
            return _Verdict(True)
        if operator == OPERATOR_SUM:
            if not MIN_SCORE <= look.in_set - (look.in_season or 0) <= MAX_SCORE:
                return _Verdict(True)
            return _Verdict(True, mending.lost_sum(player_id, watch, self.event_id, attempt))
        if is_dated := is_latest and look.in_season is not None:
            with closing(self.client.history(season_id, player_id, newest_first=True)) as history:
                if mending.is_corrected(history):
                    return _Verdict(True, cause="an admin has corrected it")
        mend = mending.score_in_set(player_id, watch, self.event_id, is_dated=is_dated)
        return _Verdict(True, mend)

    def _report(self, player_id: str, watch: Watch, cause: str) -> None:
        self._findings.different += 1
        if len(self._findings.differences) < tuning.MOST_ROWS_NAMED:
            difference = Difference(player_id, watch.last.in_set, watch.last.in_season, cause)
            self._findings.differences.append(difference)
