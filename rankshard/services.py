"""The services of the public API."""

from rankshard.v1 import (
    leaderboard_pb2,
    operations_pb2,
    players_pb2,
    scores_pb2,
    seasons_pb2,
    series_pb2,
)

_FILES = leaderboard_pb2, scores_pb2, players_pb2, seasons_pb2, series_pb2, operations_pb2
SERVICES = [service for each in _FILES for service in each.DESCRIPTOR.services_by_name.values()]
