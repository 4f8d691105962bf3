"""A score and its tie-breaks, as the API's messages give them and show them. No I/O."""

from typing import Any

from rankshard.errors import InvalidArgument
from rankshard.kernels.texts import written_numbers
from rankshard.keys.columns import Ints, Keys
from rankshard.limits import metadata_fault
from rankshard.model.season import Rules
from rankshard.score_formats import ScoreFormat


def read_values(rules: Rules, sent: Any) -> tuple[int, tuple[int, ...]]:
    """From a ScoreEvent, or any message with the same four fields."""
    score, text = sent.score, sent.score_text
    has_score = score or sent.HasField("score")
    if has_score and text:
        raise InvalidArgument("give score or score_text, but not both")
    if not has_score and not text:
        raise InvalidArgument("score is missing")
    return rules.format.parse(text) if text else score, _tiebreaks(rules, sent)


def _tiebreaks(rules: Rules, sent: Any) -> tuple[int, ...]:
    numbers, texts, count = sent.tiebreaks, sent.tiebreak_texts, len(rules.tiebreaks)
    if not (numbers or texts or count):
        return ()
    for given in [len(each) for each in (numbers, texts) if each] or [0]:
        if given < count:
            raise InvalidArgument(f"the tie-break {rules.tiebreaks[given].name} is missing")
        if given > count:
            names = ", ".join(each.name for each in rules.tiebreaks) or "none"
            raise InvalidArgument(f"there are too many tie-breaks: the season has {names}")
    if not texts:
        return tuple(numbers)
    values = []
    for number, (rule, text) in enumerate(zip(rules.tiebreaks, texts, strict=True)):
        what = f"the tie-break {rule.name}"
        if not text and not numbers:
            raise InvalidArgument(f"{what} is missing")
        values.append(rule.format.parse(text, what) if text else numbers[number])
    return tuple(values)


def read_metadata(rules: Rules, metadata: str) -> str:
    if metadata and not rules.details:
        raise InvalidArgument("metadata needs a season that was created with details")
    if metadata and (fault := metadata_fault(metadata)):
        raise InvalidArgument(fault)
    return metadata


def written(score_format: ScoreFormat, values: Ints) -> Keys:
    return written_numbers(values, score_format.decimals, score_format.is_time)
