"""Every error that rankshard raises. Each has a gRPC status code and a machine-readable reason."""

import re
from typing import ClassVar

ERROR_DOMAIN = "rankshard"
_BY_REASON: dict[str, type["RankshardError"]] = {}


class RankshardError(Exception):
    """The root of all errors. `metadata` holds values that a program can act on."""

    code: ClassVar[str] = "INTERNAL"
    reason: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, **metadata: str) -> None:
        super().__init__(message)
        self.metadata = metadata

    def __init_subclass__(cls) -> None:
        _BY_REASON.setdefault(cls.reason, cls)


class InvalidArgument(RankshardError):
    code = reason = "INVALID_ARGUMENT"


class LimitExceeded(InvalidArgument):
    reason = "LIMIT_EXCEEDED"


class Unauthenticated(RankshardError):
    code = reason = "UNAUTHENTICATED"


class PermissionDenied(RankshardError):
    code = reason = "PERMISSION_DENIED"


class NotFound(RankshardError):
    code = reason = "NOT_FOUND"


class SeasonNotFound(NotFound):
    reason = "SEASON_NOT_FOUND"


class SeriesNotFound(NotFound):
    reason = "SERIES_NOT_FOUND"


class PlayerNotFound(NotFound):
    reason = "PLAYER_NOT_FOUND"

    @classmethod
    def on(cls, season_id: str, region: str, player_id: str, group: str = "") -> "PlayerNotFound":
        """The group is as a read names it."""
        if group and ":" not in group:
            return cls(f"{player_id!r} is not on the board of any {group} of season {season_id}")
        where = f"group {group!r} of " if group else f"region {region!r} of " if region else ""
        return cls(f"{player_id!r} is not on the board of {where}season {season_id}")


class RevisionNotFound(NotFound):
    reason = "REVISION_NOT_FOUND"


class AlreadyExists(RankshardError):
    code = reason = "ALREADY_EXISTS"


class SeasonExists(AlreadyExists):
    reason = "SEASON_EXISTS"


class FailedPrecondition(RankshardError):
    code = reason = "FAILED_PRECONDITION"


class SeasonNotOpen(FailedPrecondition):
    reason = "SEASON_NOT_OPEN"


class SeasonNotFinal(FailedPrecondition):
    reason = "SEASON_NOT_FINAL"


class ReconciliationFailed(FailedPrecondition):
    reason = "RECONCILIATION_FAILED"


class VersionExpired(FailedPrecondition):
    """When paging, `metadata["page_token"]` resumes at the same key on the current version."""

    reason = "VERSION_EXPIRED"


class WriteLost(FailedPrecondition):
    """The ledger has been restored from before the write in `after`. Send the write again."""

    reason = "WRITE_LOST"


class Overloaded(RankshardError):
    """The call was shed. Resend it unchanged, after a pause."""

    code = "RESOURCE_EXHAUSTED"
    reason = "OVERLOADED"


class DeadlineExceeded(RankshardError):
    """A write may still be applied. Resending it unchanged is harmless."""

    code = reason = "DEADLINE_EXCEEDED"


class Unavailable(RankshardError):
    """A write may be partly applied. Resend it unchanged."""

    code = reason = "UNAVAILABLE"


class LedgerUnavailable(Unavailable):
    reason = "LEDGER_UNAVAILABLE"


class ControlUnavailable(Unavailable):
    reason = "CONTROL_STORE_UNAVAILABLE"


class TooStale(Unavailable):
    """The board is further behind than the read's `max_staleness`."""

    reason = "TOO_STALE"


def error_class(reason: str, code: str) -> type[RankshardError]:
    """The class for an error off the wire: by its reason if that is known, else by its code."""
    return _BY_REASON.get(reason) or _BY_REASON.get(code, RankshardError)


def without_secrets(message: str) -> str:
    """For a message that may quote a URL from a command line."""
    return re.sub(r"(:/+).*(?=@)|(password=)[^&\s']*", r"\1\2***", message)
