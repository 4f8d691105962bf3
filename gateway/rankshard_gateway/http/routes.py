"""The HTTP API: a path for each gRPC method. No I/O."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Route:
    verb: str
    path: str
    # The gRPC method.
    method: str
    # The request's field that the body fills. Empty for the whole request.
    body_field: str = ""

    @property
    def has_body(self) -> bool:
        return self.verb in ("POST", "PATCH")

    @property
    def is_cacheable(self) -> bool:
        """What an admin reads is kept out of caches."""
        return self.verb == "GET" and not self.path.startswith("/internal")

    @property
    def is_watch(self) -> bool:
        return self.path.endswith(":watch")


# For each gRPC status code. Any other is 500.
HTTP_STATUS = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "NOT_FOUND": 404,
    "ALREADY_EXISTS": 409,
    "RESOURCE_EXHAUSTED": 429,
    "UNAVAILABLE": 503,
    "DEADLINE_EXCEEDED": 504,
}

_SEASON = "/v1/seasons/{season_id}"
_PLAYER = _SEASON + "/players/{player_id}"
_SERIES = "/v1/series/{series_id}"
# Whatever needs more than a read key is under /internal, so that a proxy can keep it private.
_OWN_SEASON = "/internal" + _SEASON

# They are tried in order, so the busiest come first.
ROUTES = (
    Route("GET", f"{_PLAYER}/neighbors", "GetNeighbors"),
    Route("GET", f"{_SEASON}/leaderboard/top", "GetTop"),
    Route("GET", f"{_PLAYER}/rank", "GetRank"),
    Route("GET", f"{_SEASON}/leaderboard/score-rank", "GetScoreRank"),
    Route("GET", f"{_SEASON}/leaderboard/distribution", "GetDistribution"),
    Route("GET", f"{_SEASON}/leaderboard/top:watch", "WatchTop"),
    Route("GET", f"{_PLAYER}/rank:watch", "WatchRank"),
    Route("GET", f"{_SEASON}/leaderboard:export", "Export"),
    Route("POST", f"{_SEASON}/ranks:batchGet", "BatchGetRanks"),
    Route("POST", f"{_SEASON}/neighbors:batchGet", "BatchGetNeighbors"),
    Route("POST", f"{_SEASON}/friends:rank", "GetFriends"),
    Route("GET", "/v1/players/{player_id}", "GetPlayer"),
    Route("GET", "/v1/seasons", "ListSeasons"),
    Route("GET", _SEASON, "GetSeason"),
    Route("GET", f"{_SEASON}/revisions", "ListRevisions"),
    Route("GET", f"{_SEASON}/revisions:diff", "DiffRevisions"),
    Route("GET", "/v1/revisions:watch", "WatchRevisions"),
    Route("GET", "/v1/series", "ListSeries"),
    Route("GET", _SERIES, "GetSeries"),
    Route("POST", f"{_OWN_SEASON}/scores:apply", "ApplyScores"),
    Route("POST", f"{_OWN_SEASON}/players:adjust", "AdjustPlayers"),
    Route("GET", f"/internal{_PLAYER}/history", "GetHistory"),
    Route("POST", "/internal/v1/players:erase", "ErasePlayer"),
    Route("POST", "/internal/v1/players:readmit", "ReadmitPlayer"),
    Route("POST", "/internal/v1/players:ban", "BanPlayer"),
    Route("POST", "/internal/v1/players:unban", "UnbanPlayer"),
    Route("POST", "/internal/v1/seasons", "CreateSeason", "season"),
    Route("POST", f"{_OWN_SEASON}:close", "CloseSeason"),
    Route("POST", f"{_OWN_SEASON}:prune", "PruneSeason"),
    Route("POST", f"{_OWN_SEASON}:verify", "Verify"),
    Route("POST", f"{_OWN_SEASON}:rebuild", "Rebuild"),
    Route("PATCH", _OWN_SEASON, "UpdateSeason"),
    Route("DELETE", _OWN_SEASON, "DeleteSeason"),
    Route("GET", f"{_OWN_SEASON}/layout", "GetLayout"),
    Route("POST", "/internal/v1/series", "CreateSeries", "series"),
    Route("POST", f"/internal{_SERIES}:stop", "StopSeries"),
    Route("PATCH", f"/internal{_SERIES}", "UpdateSeries"),
    Route("DELETE", f"/internal{_SERIES}", "DeleteSeries"),
    Route("GET", "/internal/v1/status", "GetStatus"),
    Route("POST", "/internal/v1/keys", "CreateKey"),
    Route("GET", "/internal/v1/keys", "ListKeys"),
    Route("POST", "/internal/v1/keys/{name}:revoke", "RevokeKey"),
)
