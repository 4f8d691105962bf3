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


_SEASON = "/v1/seasons/{season_id}"
_PLAYER = _SEASON + "/players/{player_id}"
# Whatever needs more than a read key is under /internal, so that a proxy can keep it private.
_OWN_SEASON = "/internal" + _SEASON

ROUTES = (
    Route("GET", f"{_SEASON}/leaderboard/top", "GetTop"),
    Route("GET", f"{_SEASON}/leaderboard/score-rank", "GetScoreRank"),
    Route("GET", f"{_SEASON}/leaderboard:export", "Export"),
    Route("GET", f"{_PLAYER}/rank", "GetRank"),
    Route("GET", f"{_PLAYER}/neighbors", "GetNeighbors"),
    Route("POST", f"{_SEASON}/ranks:batchGet", "BatchGetRanks"),
    Route("POST", f"{_SEASON}/friends:rank", "GetFriends"),
    Route("GET", "/v1/seasons", "ListSeasons"),
    Route("GET", _SEASON, "GetSeason"),
    Route("GET", f"{_SEASON}/revisions", "ListRevisions"),
    Route("GET", f"{_SEASON}/revisions:diff", "DiffRevisions"),
    Route("GET", "/v1/revisions:watch", "WatchRevisions"),
    Route("POST", f"{_OWN_SEASON}/scores:apply", "ApplyScores"),
    Route("POST", f"{_OWN_SEASON}/players:adjust", "AdjustPlayers"),
    Route("GET", f"/internal{_PLAYER}/history", "GetHistory"),
    Route("POST", "/internal/v1/players:erase", "ErasePlayer"),
    Route("POST", "/internal/v1/seasons", "CreateSeason", "season"),
    Route("POST", f"{_OWN_SEASON}:close", "CloseSeason"),
    Route("POST", f"{_OWN_SEASON}:prune", "PruneSeason"),
    Route("POST", f"{_OWN_SEASON}:verify", "Verify"),
    Route("POST", f"{_OWN_SEASON}:rebuild", "Rebuild"),
    Route("PATCH", _OWN_SEASON, "UpdateSeason"),
    Route("DELETE", _OWN_SEASON, "DeleteSeason"),
    Route("GET", f"{_OWN_SEASON}/layout", "GetLayout"),
    Route("GET", "/internal/v1/status", "GetStatus"),
    Route("POST", "/internal/v1/keys", "CreateKey"),
    Route("GET", "/internal/v1/keys", "ListKeys"),
    Route("POST", "/internal/v1/keys/{name}:revoke", "RevokeKey"),
)
