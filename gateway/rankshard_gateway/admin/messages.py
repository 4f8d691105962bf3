"""Seasons, revisions and API keys, between the API's messages and the ledger's records. No I/O."""

from google.protobuf.message import Message
from msgspec.structs import asdict

from rankshard.errors import InvalidArgument
from rankshard.ledger.catalog.api_keys import ApiKey
from rankshard.limits import MAX_PAGE, check_at_most
from rankshard.model.season import SECOND, PlayWindow, Revision, Season
from rankshard.v1 import operations_pb2, seasons_pb2
from rankshard_gateway.fields import microseconds

_LONGEST_GRACE_DAYS = 3_650


def check_window(window: PlayWindow) -> PlayWindow:
    if not 0 <= window.grace <= _LONGEST_GRACE_DAYS * 86_400 * SECOND:
        raise InvalidArgument(f"grace must be from 0 to {_LONGEST_GRACE_DAYS:,} days")
    start, end = window.starts_at, window.ends_at
    if start is not None and end is not None and start >= end:
        raise InvalidArgument("ends_at must be after starts_at")
    return window


def check_public_top(count: int) -> int:
    if count < 0:
        raise InvalidArgument("public_top cannot be negative")
    check_at_most("public_top", count, MAX_PAGE)
    return count


def given_fields(update: Message) -> set[str]:
    """Refuses an update that both sets and clears a field."""
    given = [field.name for field, _ in update.ListFields()]
    for name in given:
        if f"clear_{name}" in given:
            raise InvalidArgument(f"give {name} or clear_{name}, but not both")
    return set(given)


def to_window(season: seasons_pb2.Season) -> PlayWindow:
    given = {
        field.name: microseconds(value, field.name)
        for field, value in season.ListFields()
        if field.name in PlayWindow.__struct_fields__
    }
    return check_window(PlayWindow(**given))


def from_revision(season: Season, revision: Revision, is_admin: bool) -> seasons_pb2.Revision:
    message = seasons_pb2.Revision(
        season_id=season.season_id,
        revision=revision.number,
        leaderboard_version=season.version_of(revision.number),
        total=revision.count,
        checksum=f"{revision.checksum:016x}",
    )
    message.finalized_at.FromMicroseconds(revision.finalized_at)
    if is_admin:
        message.MergeFrom(seasons_pb2.Revision(actor=revision.actor, **asdict(revision.note)))
    return message


def from_key(key: ApiKey) -> operations_pb2.Key:
    message = operations_pb2.Key(name=key.name, role=key.role, seasons=key.seasons)
    message.created_at.FromMicroseconds(key.created_at)
    if key.revoked_at is not None:
        message.revoked_at.FromMicroseconds(key.revoked_at)
    return message
