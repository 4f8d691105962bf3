"""What each method needs of its caller. A gateway does not start if one is missing. No I/O."""

from enum import Enum, auto
from typing import NamedTuple

from rankshard.v1.operations_pb2 import ROLE_ADMIN, ROLE_READ, ROLE_WRITE, Role


class Reach(Enum):
    """What a call touches, which decides whether a limited key may make it."""

    # What its `season_id` stands for.
    SEASON = auto()
    SERIES = auto()
    NEW_SEASON = auto()
    NEW_SERIES = auto()
    # The handler leaves out what the key may not see. A season or a series may be named too.
    LIST = auto()
    # Refused.
    CLUSTER = auto()


class Keyless(Enum):
    """When a call may be made with no key."""

    NEVER = auto()
    UNDER_PUBLIC_READS = auto()
    # At any time, and the handler gives no more than is public.
    ALWAYS = auto()


class Policy(NamedTuple):
    role: Role.ValueType
    reach: Reach
    keyless: Keyless = Keyless.NEVER


_BOARD_READ = Policy(ROLE_READ, Reach.SEASON, Keyless.UNDER_PUBLIC_READS)
_SEASON_ADMIN = Policy(ROLE_ADMIN, Reach.SEASON)
_SERIES_ADMIN = Policy(ROLE_ADMIN, Reach.SERIES)
_CLUSTER_ADMIN = Policy(ROLE_ADMIN, Reach.CLUSTER)
_LIST = Policy(ROLE_READ, Reach.LIST)

POLICIES = {
    "GetTop": Policy(ROLE_READ, Reach.SEASON, Keyless.ALWAYS),
    "GetRank": _BOARD_READ,
    "BatchGetRanks": _BOARD_READ,
    "GetScoreRank": _BOARD_READ,
    "GetFriends": _BOARD_READ,
    "GetNeighbors": _BOARD_READ,
    "BatchGetNeighbors": _BOARD_READ,
    "GetDistribution": _BOARD_READ,
    "WatchTop": _BOARD_READ,
    "WatchRank": _BOARD_READ,
    "Export": Policy(ROLE_READ, Reach.SEASON),
    "DiffRevisions": Policy(ROLE_READ, Reach.SEASON),
    "ApplyScores": Policy(ROLE_WRITE, Reach.SEASON),
    "AdjustPlayers": _SEASON_ADMIN,
    "GetHistory": _SEASON_ADMIN,
    "ErasePlayer": _CLUSTER_ADMIN,
    "ReadmitPlayer": _CLUSTER_ADMIN,
    "GetPlayer": _LIST,
    "BanPlayer": _CLUSTER_ADMIN,
    "UnbanPlayer": _CLUSTER_ADMIN,
    "CreateSeason": Policy(ROLE_ADMIN, Reach.NEW_SEASON),
    "GetSeason": _BOARD_READ,
    "ListSeasons": _LIST,
    "UpdateSeason": _SEASON_ADMIN,
    "CloseSeason": _SEASON_ADMIN,
    "PruneSeason": _SEASON_ADMIN,
    "DeleteSeason": _SEASON_ADMIN,
    "ListRevisions": _BOARD_READ,
    "WatchRevisions": _LIST,
    "CreateSeries": Policy(ROLE_ADMIN, Reach.NEW_SERIES),
    "GetSeries": Policy(ROLE_READ, Reach.SERIES),
    "ListSeries": _LIST,
    "UpdateSeries": _SERIES_ADMIN,
    "StopSeries": _SERIES_ADMIN,
    "DeleteSeries": _SERIES_ADMIN,
    "GetStatus": _CLUSTER_ADMIN,
    "GetLayout": _SEASON_ADMIN,
    "Verify": _SEASON_ADMIN,
    "Rebuild": _SEASON_ADMIN,
    "CreateKey": _CLUSTER_ADMIN,
    "ListKeys": _CLUSTER_ADMIN,
    "RevokeKey": _CLUSTER_ADMIN,
}
# It describes the API, and no season.
REFLECTION = Policy(ROLE_READ, Reach.LIST, Keyless.UNDER_PUBLIC_READS)
