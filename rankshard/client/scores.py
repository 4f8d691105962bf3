"""Scores and tie-breaks as Python gives them, into the fields of a message."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, SupportsIndex

from rankshard.client.arguments import check_int64, check_type
from rankshard.errors import InvalidArgument
from rankshard.limits import MAX_SCORE, MIN_SCORE
from rankshard.score_formats import ScoreFormat

# An int counts the smallest unit of the season's format. The others are the score as it is written.
Score = int | str | Decimal

# A Decimal such as 1E+999999999 is small until it is written out.
_FURTHEST_EXPONENT = 400


def count_or_text(what: str, value: Any) -> int | str:
    if type(value) is int and MIN_SCORE <= value <= MAX_SCORE:
        return value
    if isinstance(value, str):
        if not value:
            raise InvalidArgument(f"{what} cannot be empty")
        return value
    if isinstance(value, Decimal):
        if not value.is_finite() or abs(value.adjusted()) > _FURTHEST_EXPONENT:
            raise InvalidArgument(f"{what} cannot be {value:.6}: it fits no score format")
        return f"{value:f}"
    if isinstance(value, float):
        raise InvalidArgument(
            f"{what} cannot be {value}: a float is not exact. Give a str such as '{value}', "
            "a Decimal, or an int that counts the format's smallest unit"
        )
    check_type(what, value, SupportsIndex, "an int, a str or a Decimal")
    check_int64(**{what: value})
    count: int = value
    return count


def to_count(what: str, value: Score | None, score_format: ScoreFormat) -> int | None:
    """For a field that has no text beside it."""
    if value is None:
        return None
    given = count_or_text(what, value)
    return score_format.parse(given, what) if isinstance(given, str) else given


def score_fields(score: Any, score_text: str, tiebreaks: Any = ()) -> dict[str, Any]:
    """For a message that must have a score."""
    if score is None and not score_text:
        raise InvalidArgument("score is missing")
    if score is not None and score_text:
        raise InvalidArgument("give score or score_text, not both")
    fields = tiebreak_fields(tiebreaks)
    given = score_text or count_or_text("score", score)
    fields["score_text" if score_text or isinstance(given, str) else "score"] = given
    return fields


def tiebreak_fields(tiebreaks: Any) -> dict[str, Any]:
    if isinstance(tiebreaks, tuple) and not tiebreaks:
        return {}
    if isinstance(tiebreaks, str | bytes) or not isinstance(tiebreaks, Sequence):
        raise InvalidArgument("tiebreaks must be a list, with a value for each of the season's")
    values = [count_or_text("a tie-break", each) for each in tiebreaks]
    texts = [each if isinstance(each, str) else "" for each in values]
    if all(texts):
        return {"tiebreak_texts": texts}
    counts = [0 if isinstance(each, str) else each for each in values]
    return {"tiebreaks": counts, "tiebreak_texts": texts if any(texts) else []}


def with_texts_apart(fields: dict[str, Any]) -> dict[str, Any]:
    """A message's arguments, with each str and Decimal moved to the field for text."""
    rest = dict(fields)
    if rest.get("score") is not None:
        rest |= score_fields(rest.pop("score"), rest.pop("score_text", ""))
    if rest.get("tiebreaks") is not None and not rest.get("tiebreak_texts"):
        rest |= tiebreak_fields(rest.pop("tiebreaks"))
    return rest
