"""The ledger's answers as the API's results. No I/O."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from rankshard.kernels.encoding import Table
from rankshard.keys.blobs import FieldColumn, to_messages, to_table
from rankshard.keys.columns import Flags, Ints, Records, from_texts
from rankshard.model.events import WriteAnswer
from rankshard.model.score_columns import AnswerColumns
from rankshard.model.season import Rules
from rankshard.model.series.answers import NO_OPEN_SEASON, message_of
from rankshard.model.series.record import Series
from rankshard.v1 import scores_pb2
from rankshard.v1.scores_pb2 import OUTCOME_OUT_OF_SEASON
from rankshard_gateway.values import written

Response = scores_pb2.ApplyScoresResponse | scores_pb2.AdjustPlayersResponse


def add_results(
    rules: Rules, response: Response, answers: Sequence[WriteAnswer], series: Series | None
) -> None:
    name_of = cache(series.season_id) if series else str
    for answer in answers:
        _fill(rules, response.results.add(), answer, name_of)


def add_answers(
    rules: Rules,
    response: scores_pb2.ApplyScoresResponse,
    answers: AnswerColumns,
    series: Series | None = None,
) -> None:
    count = len(answers.outcomes)
    if len(answers.others) == count:
        add_results(rules, response, [answers.others[row] for row in range(count)], series)
        return
    is_plain = np.ones(count, np.bool_)
    is_plain[list(answers.others)] = False
    fields: dict[str, Any] = {"outcome": (answers.outcomes, None)}
    if series and answers.seasons is not None:
        fields["seasons"] = (
            [_of_period(series, own, is_plain) for own in answers.seasons.T],
            is_plain,
        )
    else:
        fields |= _scores(rules, answers.scores, is_plain)
    results = to_messages(scores_pb2.Result.DESCRIPTOR, fields, response.RESULTS_FIELD_NUMBER)
    response.MergeFromString(results.tobytes())
    name_of = cache(series.season_id) if series else str
    for row, answer in answers.others.items():
        _fill(rules, response.results[row], answer, name_of)


def _fill(rules: Rules, result: Any, answer: WriteAnswer, name_of: Callable[..., str]) -> None:
    result.outcome = answer.outcome
    # Each field that is set costs time, even an empty one.
    if (message := message_of(answer)) or answer.is_duplicate:
        result.message, result.duplicate = message, answer.is_duplicate
    if answer.score_after is not None:
        result.score = answer.score_after
        if text := rules.score_text(answer.score_after):
            result.score_text = text
    for own in answer.seasons:
        _fill(rules, result.seasons.add(season_id=name_of(*own.place or ())), own, name_of)


def _scores(rules: Rules, scores: Ints, are_set: Flags) -> dict[str, FieldColumn]:
    fields: dict[str, FieldColumn] = {"score": (scores, are_set)}
    if not rules.format.is_whole:
        fields["score_text"] = written(rules.format, scores), are_set
    return fields


def _of_period(series: Series, verdicts: Records, is_plain: Flags) -> Table:
    period = int(verdicts["period"][is_plain.argmax()])
    indexes, which = np.unique(verdicts["index"][is_plain], return_inverse=True)
    names = from_texts([series.season_id(period, index) for index in indexes.tolist()])
    season_ids = np.zeros(len(verdicts), names.dtype)
    season_ids[is_plain] = names[which]
    outcomes = verdicts["outcome"].copy()
    is_open = outcomes != OUTCOME_OUT_OF_SEASON
    fields = _scores(series.rules, verdicts["score"].copy(), is_open)
    fields |= {"outcome": (outcomes, None), "season_id": (season_ids, None)}
    if not is_open.all():
        fields["message"] = np.where(is_open, b"", NO_OPEN_SEASON.encode()), None
    return to_table(scores_pb2.SeasonResult.DESCRIPTOR, fields)
