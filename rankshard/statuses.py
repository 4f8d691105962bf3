"""An error as it travels in a gRPC status. `trailers.py` reads it back."""

from typing import Any

from google.rpc import code_pb2, error_details_pb2, status_pb2

from rankshard.errors import ERROR_DOMAIN, RankshardError


def to_status(error: RankshardError) -> Any:
    status = status_pb2.Status(code=code_pb2.Code.Value(error.code), message=str(error)[:1_000])
    info = error_details_pb2.ErrorInfo(
        reason=error.reason, domain=ERROR_DOMAIN, metadata=error.metadata
    )
    status.details.add().Pack(info)
    return status
