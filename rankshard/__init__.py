"""The Python interface to a rankshard cluster. This file is the whole public surface."""

from rankshard.client.asynchronous import AsyncClient
from rankshard.client.blocking import Client
from rankshard.client.messages import Adjustment, ScoreEvent, Tiebreak, Tier
from rankshard.errors import (
    AlreadyExists,
    ControlUnavailable,
    DeadlineExceeded,
    FailedPrecondition,
    InvalidArgument,
    LedgerUnavailable,
    LimitExceeded,
    NotFound,
    Overloaded,
    PermissionDenied,
    PlayerNotFound,
    RankshardError,
    ReconciliationFailed,
    RevisionNotFound,
    SeasonExists,
    SeasonNotFinal,
    SeasonNotFound,
    SeasonNotOpen,
    SeriesNotFound,
    TooStale,
    Unauthenticated,
    Unavailable,
    VersionExpired,
    WriteLost,
)
from rankshard.v1.leaderboard_pb2 import Entry
from rankshard.v1.operations_pb2 import Key, Role
from rankshard.v1.scores_pb2 import Action, Outcome, Result, SeasonResult
from rankshard.v1.seasons_pb2 import Operator, Order, Revision, Season, State, Ties
from rankshard.v1.series_pb2 import Series

__all__ = ["AsyncClient", "Client"]
__all__ += ["Adjustment", "Entry", "Key", "Result", "Revision", "ScoreEvent", "Season"]
__all__ += ["SeasonResult", "Series", "Tiebreak", "Tier"]
__all__ += ["Action", "Operator", "Order", "Outcome", "Role", "State", "Ties"]
# The errors.
__all__ += ["DeadlineExceeded", "Overloaded", "PermissionDenied", "RankshardError"]
__all__ += ["AlreadyExists", "InvalidArgument", "LimitExceeded", "SeasonExists", "Unauthenticated"]
__all__ += ["NotFound", "PlayerNotFound", "RevisionNotFound", "SeasonNotFound", "SeriesNotFound"]
__all__ += ["FailedPrecondition", "ReconciliationFailed", "VersionExpired", "WriteLost"]
__all__ += ["SeasonNotFinal", "SeasonNotOpen"]
__all__ += ["ControlUnavailable", "LedgerUnavailable", "TooStale", "Unavailable"]
