"""Where a write goes: to a season, or to a series."""

from rankshard.client.blocking import Client
from rankshard.errors import NotFound, SeasonNotFound
from rankshard.v1.seasons_pb2 import STATE_OPEN, Season


def find_destination(client: Client, name: str) -> Season:
    """Its rules, with an id that no reset changes. A series is as an open season of its id."""
    try:
        return client.get_season(name)
    except SeasonNotFound as missing:
        try:
            series = client.get_series(name)
        except NotFound:
            raise missing from None
    rules = series.rules
    rules.season_id = rules.series_id = series.series_id
    rules.state = STATE_OPEN
    if series.HasField("starts_at"):
        rules.starts_at.CopyFrom(series.starts_at)
    return rules


def is_series(destination: Season) -> bool:
    return destination.season_id == destination.series_id
