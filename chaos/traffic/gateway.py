"""A connection to one gateway."""

from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

from rankshard.v1.leaderboard_pb2_grpc import LeaderboardServiceStub
from rankshard.v1.operations_pb2_grpc import OperationsServiceStub
from rankshard.v1.scores_pb2_grpc import ScoreServiceStub
from rankshard.v1.seasons_pb2_grpc import SeasonServiceStub

CALL_SECONDS = 4.0
_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 300),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]


class Gateway:
    def __init__(self, name: str, address: str, key: str) -> None:
        self.name = name
        self.channel = grpc.aio.insecure_channel(address, _OPTIONS)
        self.metadata = (("authorization", f"Bearer {key}"),)
        self.board = LeaderboardServiceStub(self.channel)
        self.scores = ScoreServiceStub(self.channel)
        self.seasons = SeasonServiceStub(self.channel)
        self.operations = OperationsServiceStub(self.channel)

    def call(self, method: Any, request: Any, seconds: float = CALL_SECONDS) -> Any:
        return method(request, timeout=seconds, metadata=self.metadata)


def describe(error: grpc.aio.AioRpcError) -> str:
    """As "REASON: message"."""
    reason = error.code().name
    if details := (error.trailing_metadata() or grpc.aio.Metadata()).get("grpc-status-details-bin"):
        info = error_details_pb2.ErrorInfo()
        status_pb2.Status.FromString(details).details[0].Unpack(info)
        reason = info.reason
    return f"{reason}: {(error.details() or '')[:200]}"
