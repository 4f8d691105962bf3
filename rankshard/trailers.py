"""Reads a server's error from the trailers of a failed call, with no need of Google's packages."""

from typing import Any

from rankshard.errors import RankshardError, error_class
from rankshard.v1.errors_pb2 import ErrorInfo, ErrorStatus


def error_sent(failed_call: Any) -> RankshardError | None:
    """None if the call failed on its way, and not by a rankshard server's answer."""
    for name, value in failed_call.trailing_metadata() or ():
        if name != "grpc-status-details-bin":
            continue
        for detail in ErrorStatus.FromString(value).details:
            if detail.TypeName() == "google.rpc.ErrorInfo":
                info = ErrorInfo.FromString(detail.value)
                kind = error_class(info.reason, failed_call.code().name)
                error = kind(failed_call.details() or "")
                error.metadata.update(info.metadata)
                return error
    return None
