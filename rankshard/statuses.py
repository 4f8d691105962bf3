"""An error as it travels in a gRPC status, and back."""

from typing import Any

from google.rpc import code_pb2, error_details_pb2, status_pb2

from rankshard.errors import ERROR_DOMAIN, RankshardError, error_class


def to_status(error: RankshardError) -> Any:
    status = status_pb2.Status(code=code_pb2.Code.Value(error.code), message=str(error)[:1_000])
    info = error_details_pb2.ErrorInfo(
        reason=error.reason, domain=ERROR_DOMAIN, metadata=error.metadata
    )
    status.details.add().Pack(info)
    return status


def error_sent(failed_call: Any) -> RankshardError | None:
    """None if the call failed on its way, and not by a rankshard server's answer."""
    for name, value in failed_call.trailing_metadata() or ():
        if name == "grpc-status-details-bin":
            info = error_details_pb2.ErrorInfo()
            if any(detail.Unpack(info) for detail in status_pb2.Status.FromString(value).details):
                kind = error_class(info.reason, failed_call.code().name)
                error = kind(failed_call.details() or "")
                error.metadata.update(info.metadata)
                return error
    return None
