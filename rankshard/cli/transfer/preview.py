"""What an import's events would make of an empty season, by the ledger's own rules."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rankshard.cli.terminal.wording import optional
from rankshard.cli.transfer.tuning import PREVIEW_ENTRIES
from rankshard.keys.columns import Keys, to_texts
from rankshard.model.decision import Decision, Occasion, entry_delta
from rankshard.model.events import WriteRequest
from rankshard.model.groups import to_groups
from rankshard.model.ranking import ranked, tier_names
from rankshard.model.season import PlayWindow, Rules
from rankshard.model.season_messages import to_rules, to_tiers
from rankshard.model.standing import Standing
from rankshard.v1 import seasons_pb2 as pb
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.scores_pb2 import ApplyScoresResponse, Result, ScoreEvent


class Preview:
    """Is given events in order of player, and keeps only the best few players."""

    def __init__(self, season: pb.Season, now: int) -> None:
        # Who shares a league depends on the ledger's partitions, and changes no rank here.
        self._rules = rules = replace(to_rules(season), league_size=0)
        self._tiers = to_tiers(rules, season.tiers)
        # The keys of the whole board, with only what orders them.
        self._order = replace(rules, regions=(), group_by=(), details=False)
        window = PlayWindow(_time(season, "starts_at"), _time(season, "ends_at"))
        # If not, its window would refuse rows for when the dry run is made.
        self.is_in_play = season.state == pb.STATE_OPEN and (
            (window.starts_at or 0) <= now < (window.ends_at or now + 1)
        )
        self._occasion = Occasion(rules, window if self.is_in_play else PlayWindow(), False, now)
        self._best: list[Standing] = []
        self._finished = 0
        # Between calls it holds only the last player, who may have more events to come.
        self._decision = Decision(self._occasion)

    @property
    def total(self) -> int:
        return self._finished + len(self._decision.standings)

    def apply(self, events: Sequence[ScoreEvent]) -> ApplyScoresResponse:
        decision, last = self._decision, events[-1].player_id
        answers = [decision.decide(_to_request(self._rules, event)) for event in events]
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
        ranks = ranked(self._order.key_format, self._keys(standings)).ranks
        scores = np.array([each.score for each in standings], np.int64)
        tiers = tier_names(self._tiers, self._rules.descending, self.total, scores, ranks)
        positions = range(1, len(ranks) + 1)
        return list(map(self._entry, standings, ranks.tolist(), positions, to_texts(tiers)))

    def _first(self, standings: list[Standing]) -> list[Standing]:
        return [standings[at] for at in self._keys(standings).argsort()[:PREVIEW_ENTRIES]]

    def _keys(self, standings: list[Standing]) -> Keys:
        nobody = Standing("")
        return entry_delta(self._order, ((nobody, each) for each in standings)).keys

    def _entry(self, standing: Standing, rank: int, position: int, tier: str) -> Entry:
        rules, score = self._rules, standing.score or 0
        entry = Entry(
            player_id=standing.player_id,
            score=score,
            score_text=rules.score_text(score),
            tiebreaks=standing.tiebreaks,
            tiebreak_texts=rules.tiebreak_texts(standing.tiebreaks),
            rank=rank,
            position=position,
            tier=tier or None,
            metadata=standing.metadata if rules.details else None,
        )
        if standing.achieved_at:
            entry.achieved_at.FromMicroseconds(standing.achieved_at)
        return entry


def _to_request(rules: Rules, event: ScoreEvent) -> WriteRequest:
    groups = {name: event.groups[name] for name in rules.group_by if name in event.groups}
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
        groups=to_groups(rules, groups) if groups else "",
        profile_version=optional(event, "profile_version"),
    )


def _time(message: ScoreEvent | pb.Season, field: str) -> int | None:
    time = optional(message, field)
    return None if time is None else int(time.seconds * 10**6 + time.nanos // 1_000)
