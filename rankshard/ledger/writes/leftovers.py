"""Each call goes in columns as far as it can, and what is left over is decided plainly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from rankshard.keys.columns import Ints
from rankshard.model.events import WriteAnswer, WriteRequest
from rankshard.model.score_columns import AnswerColumns, ScoreColumns

Share = ScoreColumns | Sequence[WriteRequest]


@dataclass(frozen=True)
class Leftovers:
    _answers: AnswerColumns
    rows: Ints
    requests: Sequence[WriteRequest]

    @staticmethod
    def of(events: Share, in_columns: Iterator[AnswerColumns]) -> "Leftovers":
        if not isinstance(events, ScoreColumns):
            return Leftovers(AnswerColumns.blank(len(events)), np.arange(len(events)), events)
        rows = np.flatnonzero((answers := next(in_columns)).outcomes == 0)
        return Leftovers(answers, rows, events.take(rows).requests() if len(rows) else [])

    def all_answers(self, plain: Sequence[WriteAnswer] | None) -> AnswerColumns | None:
        if plain:
            self._answers.put(self.rows, plain)
        return None if plain is None else self._answers
