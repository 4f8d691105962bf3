"""Many score events and their answers, in columns, so that none needs a Python object."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from rankshard.keys.columns import Flags, Ints, Keys, Records, to_texts
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.v1.scores_pb2 import ACTION_SCORE

VERDICT = np.dtype([(name, np.int64) for name in ("period", "index", "outcome", "score")])


@dataclass(frozen=True, slots=True)
class ScoreColumns:
    """Well-formed events."""

    player_ids: Keys
    event_ids: Keys
    match_ids: Keys
    regions: Keys
    scores: Ints
    has_score_version: Flags
    score_versions: Ints
    # No event has both. `times` holds whichever it has.
    has_completed_at: Flags
    has_assumed_at: Flags
    times: Ints
    metadata: Keys
    # A row for each event. Where seasons are joined, those with fewer have zeros for the rest.
    tiebreaks: Ints
    groups: Keys
    has_profile_version: Flags
    profile_versions: Ints

    @staticmethod
    def join(parts: Sequence["ScoreColumns"]) -> "ScoreColumns":
        count = max(part.tiebreaks.shape[1] for part in parts)
        columns = [[getattr(part, name) for part in parts] for name in _COLUMNS]
        columns[_COLUMNS.index("tiebreaks")] = [_widened(part.tiebreaks, count) for part in parts]
        return ScoreColumns(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Ints) -> "ScoreColumns":
        return ScoreColumns(*(getattr(self, name).take(rows, 0) for name in _COLUMNS))

    def requests(self) -> list[WriteRequest]:
        def optional(values: Ints, are_set: Flags) -> list[int | None]:
            pairs = zip(values.tolist(), are_set.tolist(), strict=True)
            return [value if is_set else None for value, is_set in pairs]

        count = len(self)
        columns: tuple[list[Any], ...] = (
            *map(to_texts, (self.player_ids, self.event_ids)),
            [ACTION_SCORE] * count,
            self.scores.tolist(),
            to_texts(self.match_ids),
            optional(self.score_versions, self.has_score_version),
            optional(self.times, self.has_completed_at),
            to_texts(self.regions),
            optional(self.profile_versions, self.has_profile_version),
            # What only an admin's action has.
            *[[""] * count] * 2,
            optional(self.times, self.has_assumed_at),
            list(map(tuple, self.tiebreaks.tolist())),
            to_texts(self.metadata),
            to_texts(self.groups),
        )
        return list(map(WriteRequest, *columns))


_COLUMNS = [column.name for column in fields(ScoreColumns)]


def _widened(rows: Ints, count: int) -> Ints:
    return np.pad(rows, ((0, 0), (0, count - rows.shape[1]))) if rows.shape[1] < count else rows


@dataclass(frozen=True, slots=True)
class AnswerColumns:
    outcomes: Ints
    scores: Ints
    # By row: each answer that may be more than an outcome and a score.
    others: dict[int, WriteAnswer] = field(default_factory=dict)
    # For a series, in place of the scores: a VERDICT for each event and each of its seasons.
    seasons: Records | None = None

    @staticmethod
    def blank(count: int, seasons: int = 0) -> "AnswerColumns":
        by_season = np.zeros((count, seasons), VERDICT) if seasons else None
        return AnswerColumns(np.zeros(count, np.int64), np.zeros(count, np.int64), {}, by_season)

    @property
    def season_count(self) -> int:
        return 0 if self.seasons is None else self.seasons.shape[1]

    def put(self, rows: Ints, answers: Sequence[WriteAnswer]) -> None:
        self.outcomes[rows] = [answer.outcome for answer in answers]
        self.others.update(zip(rows.tolist(), answers, strict=True))

    def put_all(self, rows: Ints, answers: "AnswerColumns") -> None:
        self.outcomes[rows], self.scores[rows] = answers.outcomes, answers.scores
        if self.seasons is not None and answers.seasons is not None:
            self.seasons[rows] = answers.seasons
        places = rows[list(answers.others)].tolist()
        self.others.update(zip(places, answers.others.values(), strict=True))
