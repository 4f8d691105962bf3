"""What an import's events would make of an empty season, by the ledger's own rules."""

from collections.abc import Sequence
from heapq import nsmallest

import numpy as np

from rankshard.cli.terminal.wording import optional
from rankshard.cli.transfer.tuning import PREVIEW_ENTRIES
from rankshard.keys.columns import to_texts
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.model.decision import Decision, Occasion
from rankshard.model.events import WriteRequest
from rankshard.model.ranking import tier_names
from rankshard.model.season import PlayWindow, Rules, Tiebreak, Tier
from rankshard.model.standing import Standing
from rankshard.score_formats import format_named
from rankshard.v1 import seasons_pb2 as pb
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.scores_pb2 import ApplyScoresResponse, Result, ScoreEvent


class Preview:
    """Is given events in order of player, and keeps only the best few players."""

    def __init__(self, season: pb.Season, now: int) -> None:
        self._rules = _rules_of(season)
        self._tiers = [
            Tier(tier.name, *(optional(tier, name) for name in ("rank", "percent", "score")))
            for tier in season.tiers
        ]
        window = PlayWindow(_time(season, "starts_at"), _time(season, "ends_at"))
        self._occasion = Occasion(self._rules, window, season.state != pb.STATE_OPEN, now)
        self._best: list[Standing] = []
        self._finished = 0
        # Between calls it holds only the last player, who may have more events to come.
        self._decision = Decision(self._occasion)

    @property
    def total(self) -> int:
        return self._finished + len(self._decision.standings)

    def apply(self, events: Sequence[ScoreEvent]) -> ApplyScoresResponse:
        decision, last = self._decision, events[-1].player_id
        answers = [decision.decide(_to_request(event)) for event in events]
        if decision.kept[0].request.player_id != last:
            standings = decision.standings
            own = {last: standings.pop(last)} if last in standings else {}
            self._finished += len(standings)
            self._best = self._first([*self._best, *standings.values()])
            kept = [each for each in decision.kept if each.request.player_id == last]
            self._decision = Decision(self._occasion, own, kept=kept)
            self._decision.remember(kept)
        return ApplyScoresResponse(
            results=[
                Result(outcome=each.outcome, message=each.message, duplicate=each.is_duplicate)
                for each in answers
            ]
        )

    def entries(self) -> list[Entry]:
        standings = self._first([*self._best, *self._decision.standings.values()])
        ranks: list[int] = []
        for at, standing in enumerate(standings):
            if at and not self._rules.first_wins and standing.has_score_of(standings[at - 1]):
                ranks.append(ranks[-1])
            else:
                ranks.append(ranks[-1] + 1 if at and self._rules.dense else at + 1)
        scores = np.array([each.score for each in standings], np.int64)
        tiers = tier_names(
            self._tiers, self._rules.descending, self.total, scores, np.array(ranks, np.int64)
        )
        return list(map(self._entry, standings, ranks, range(1, len(ranks) + 1), to_texts(tiers)))

    def _first(self, standings: list[Standing]) -> list[Standing]:
        rules = self._rules
        orders = rules.descending, *(each.descending for each in rules.tiebreaks)

        def place(standing: Standing) -> tuple[list[int], int, str]:
            values = zip((standing.score or 0, *standing.tiebreaks), orders, strict=True)
            signed = [-value if descending else value for value, descending in values]
            return signed, standing.reached_at * rules.first_wins, standing.player_id

        return nsmallest(PREVIEW_ENTRIES, standings, key=place)

    def _entry(self, standing: Standing, rank: int, position: int, tier: str) -> Entry:
        rules, score = self._rules, standing.score or 0
        entry = Entry(
            player_id=standing.player_id,
            score=score,
            score_text=None if rules.format.is_whole else rules.format.write(score),
            tiebreaks=standing.tiebreaks,
            rank=rank,
            position=position,
            tier=tier or None,
            metadata=standing.metadata if rules.details else None,
        )
        if not all(each.format.is_whole for each in rules.tiebreaks):
            pairs = zip(rules.tiebreaks, standing.tiebreaks, strict=True)
            entry.tiebreak_texts.extend(rule.format.write(value) for rule, value in pairs)
        if standing.achieved_at:
            entry.achieved_at.FromMicroseconds(standing.achieved_at)
        return entry


def _rules_of(season: pb.Season) -> Rules:
    return Rules(
        descending=season.order != pb.ORDER_ASC,
        operator=season.operator,
        first_wins=season.ties == pb.TIES_FIRST,
        dense=season.ties == pb.TIES_DENSE,
        min_score=season.min_score if season.HasField("min_score") else MIN_SCORE,
        max_score=season.max_score if season.HasField("max_score") else MAX_SCORE,
        min_total=optional(season, "min_total"),
        max_total=optional(season, "max_total"),
        regions=tuple(season.regions),
        format_name=format_named(season.score_format).name,
        tiebreaks=tuple(
            Tiebreak(each.name, each.order != pb.ORDER_ASC, format_named(each.format).name)
            for each in season.tiebreaks
        ),
        details=season.details,
    )


def _to_request(event: ScoreEvent) -> WriteRequest:
    return WriteRequest(
        event.player_id,
        event.event_id,
        score=event.score,
        match_id=event.match_id,
        score_version=optional(event, "score_version"),
        completed_at=_time(event, "completed_at"),
        region=event.region,
        assumed_at=_time(event, "assumed_at"),
        tiebreaks=tuple(event.tiebreaks),
        metadata=event.metadata,
    )


def _time(message: ScoreEvent | pb.Season, field: str) -> int | None:
    time = optional(message, field)
    return None if time is None else int(time.seconds * 10**6 + time.nanos // 1_000)
