"""An event of a series has an answer in each of its seasons, and one that sums those up."""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from rankshard.model.events import StoredEvent, WriteAnswer, WriteRequest
from rankshard.model.season import Place, Season
from rankshard.v1 import scores_pb2 as pb

NO_OPEN_SEASON = (
    "the series has no open season for its time: that one has closed or been deleted, "
    "or is from before the series' start or after its stop"
)


def message_of(answer: WriteAnswer) -> str:
    """The commonest refusal is not stored in words."""
    is_unexplained = answer.outcome == pb.OUTCOME_OUT_OF_SEASON and not answer.message
    return NO_OPEN_SEASON if is_unexplained else answer.message


def summed_up(seasons: Sequence[WriteAnswer]) -> WriteAnswer:
    """The outcomes that count have the lowest numbers. A closed season says the least."""
    chief = min(seasons, key=lambda one: (one.outcome == pb.OUTCOME_OUT_OF_SEASON, one.outcome))
    is_duplicate = all(each.is_duplicate for each in seasons)
    return WriteAnswer(chief.outcome, chief.message, None, is_duplicate, seasons=tuple(seasons))


def seen_in(event: StoredEvent, place: Place) -> StoredEvent | None:
    """With that season's answer. None if it did not go there."""
    own = (replace(event, answer=each) for each in event.answer.seasons if each.place == place)
    return next(own, None)


def taking_ids(
    events: Sequence[StoredEvent], place: Place, wandering: Container[str]
) -> list[StoredEvent]:
    """As that season must know them, its own first.

    A score event's id is taken in the whole period. So is that of an action which is `wandering`:
    sent by a name that stands for another season after a reset.
    """
    known = []
    for event in events:
        is_wide = event.request.action == pb.ACTION_SCORE or event.request.event_id in wandering
        for answer in event.answer.seasons:
            if answer.place == place or (is_wide and answer.place and answer.place[0] == place[0]):
                known.append(replace(event, answer=answer))
    return sorted(known, key=lambda event: event.answer.place != place)


def is_misdirected(event: StoredEvent, place: Place, requests: Container[WriteRequest]) -> bool:
    """Whether it was sent to another season, which refused it, and now comes to this one."""
    is_refused = event.answer.outcome == pb.OUTCOME_OUT_OF_SEASON and event.answer.place != place
    return is_refused and event.request.completed_at is not None and event.request in requests


def alone(answer: WriteAnswer, season: Season) -> WriteAnswer:
    """For a write to one season, whose caller need not be shown a score in another."""
    [own] = answer.seasons
    if season.in_series and own.place != season.in_series.place:
        message = "this is its answer in another season of the period, to which it was sent before"
        return replace(own, score_after=None, message=message)
    return own
