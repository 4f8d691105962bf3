import json
import re
import sys
from urllib.parse import urlencode

import jsonschema
import openapi_spec_validator

from rankshard_gateway.api import METHODS
from tests.product.support import events, run
from tests.support.clusters import ROOT

TEXT = (ROOT / "docs/openapi.json").read_text()
DOCUMENT = json.loads(TEXT)
OPERATIONS = {
    operation["operationId"]: (verb.upper(), path, operation)
    for path, verbs in DOCUMENT["paths"].items()
    for verb, operation in verbs.items()
}

BAN = {"adjustments": [{"player_id": "b", "action": "ACTION_BAN"}], "request_id": "ban-b"}
EVENTS = [{"event_id": "1", "player_id": name, "score": "5", "region": "north"} for name in "abc"]
# A season's whole life. Each step has what it sends beside the path.
WHILE_OPEN = {
    "CreateSeason": {"season_id": "openapi", "regions": ["north"], "grace": "1.5s"},
    "UpdateSeason": {"ends_at": "2100-01-01T00:00:00Z"},
    "ApplyScores": {"events": [*EVENTS, {"player_id": "no-score"}]},
    "BanPlayer": {"player_id": "never-banned", "request_id": "ban-1", "reason": "cheated"},
    "UnbanPlayer": {"player_id": "never-banned", "request_id": "unban-1", "reason": "appealed"},
    "GetPlayer": {"prefix": "openapi"},
    "CloseSeason": {},
    "WatchRevisions": {"season_id": "openapi"},
}
ONCE_FINAL = {
    "AdjustPlayers": BAN | {"reason": "why", "evidence": "replay", "approver": "support"},
    "GetTop": {"limit": 1, "revision": 2, "max_staleness": "5s"},
    "GetRank": {"region": "north"},
    "GetNeighbors": {"radius": 1, "top": 2},
    "BatchGetNeighbors": {"player_ids": ["a", "nobody"], "radius": 1, "top": 2},
    "GetScoreRank": {"score": "-4"},
    "GetDistribution": {},
    "BatchGetRanks": {"player_ids": ["a", "nobody"], "include_positions": True},
    "GetFriends": {"player_ids": ["a", "c"]},
    "WatchTop": {"limit": 1},
    "WatchRank": {},
    "Export": {"live": False},
    "GetSeason": {},
    "ListSeasons": {},
    "ListRevisions": {},
    "DiffRevisions": {},
    "GetHistory": {},
    "GetLayout": {},
    "GetStatus": {},
    "Verify": {},
    "Rebuild": {},
    "ReadmitPlayer": {"player_id": "never-erased", "request_id": "readmit-1", "reason": "asked"},
    "ErasePlayer": {"player_id": "never-played", "request_id": "erase-1", "reason": "asked"},
    "PruneSeason": {},
    "DeleteSeason": {},
    "CreateSeries": {"series_id": "openapi", "periods": ["daily"], "rules": {"public_top": 3}},
    "GetSeries": {},
    "ListSeries": {"prefix": "open"},
    "UpdateSeries": {"keep": 2},
    "StopSeries": {},
    "DeleteSeries": {},
    "CreateKey": {"name": "openapi", "role": "ROLE_READ"},
    "ListKeys": {},
    "RevokeKey": {},
}


def check(value, schema):
    jsonschema.Draft202012Validator(schema | {"components": DOCUMENT["components"]}).validate(value)


def call(http, name, fields, key=None):
    """Makes the request from the document alone, and holds the answer to it."""
    verb, path, operation = OPERATIONS[name]
    path = path.format(season_id="openapi", series_id="openapi", player_id="a", name="openapi")
    if "requestBody" in operation:
        check(fields, operation["requestBody"]["content"]["application/json"]["schema"])
        response = http(path, verb, fields, key)
    else:
        schemas = {each["name"]: each["schema"] for each in operation["parameters"]}
        for field, value in fields.items():
            check(value, schemas[field])
        response = http(f"{path}?{urlencode(fields).lower()}", verb, key=key)

    error = DOCUMENT["components"]["responses"]["Error"]
    described = operation["responses"].get(str(response.status), error)
    media_type = response.headers["Content-Type"]
    is_events = media_type == "text/event-stream"
    replies = [next(events(response))[1]] if is_events else list(map(json.loads, response))
    for reply in replies:
        check(reply, described["content"][media_type]["schema"])
    assert ("ETag" in response.headers) == ("ETag" in described.get("headers", {})), name
    return response.status, replies[-1]


def test_the_document_is_valid_and_current():
    openapi_spec_validator.validate(DOCUMENT)
    assert run(sys.executable, ROOT / "scripts/openapi.py") == TEXT, "run 'make stubs'"


def test_every_operation_answers_as_the_document_says(http):
    steps = WHILE_OPEN | ONCE_FINAL
    assert steps.keys() == OPERATIONS.keys() == METHODS.keys()
    for name, fields in steps.items():
        status, reply = call(http, name, fields)
        assert status == 200, (name, reply)
        assert "error" not in reply, name


def test_no_operation_answers_a_key_below_its_stated_role(http, cluster):
    keys = {role: cluster.variables[f"RANKSHARD_{role.upper()}_KEY"] for role in ("read", "write")}
    too_weak = {"read": ("", 401), "write": (keys["read"], 403), "admin": (keys["write"], 403)}
    for name, (_, _, operation) in OPERATIONS.items():
        key, status = too_weak[re.search(r"Needs the role (\w+)", operation["description"])[1]]
        assert call(http, name, {}, key)[0] == status, name
