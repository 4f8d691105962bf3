"""Requests that schemathesis makes from the OpenAPI document: some that fit it, and some not."""

import json
from pathlib import Path

import pytest
import requests
import schemathesis
from hypothesis import strategies as st

from rankshard_gateway.http.routes import ROUTES

DOCUMENT = json.loads((Path(__file__).parents[2] / "docs/openapi.json").read_text())
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
# They would take away the seasons that the other calls need.
ENDING = ("DeleteSeason", "CloseSeason", "UpdateSeason")


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.method)
def test_no_request_gets_a_500_or_no_answer(cluster, fuzz, route):
    headers = {"Authorization": f"Bearer {cluster.variables['RANKSHARD_KEY']}"}
    statuses = set()

    def send(case, season):
        # A made-up season would stop nearly every request at the door.
        if season and route.method not in ENDING and "season_id" in (case.path_parameters or ()):
            case.path_parameters["season_id"] = season
        sent = case.as_transport_kwargs(cluster.variables["RANKSHARD_HTTP"], headers)
        try:
            response = session.request(**sent, timeout=60, stream=True)
        except requests.exceptions.InvalidHeader:
            return
        with response:
            statuses.add(response.status_code)
            assert response.status_code < 500 or "TOO_STALE" in response.text, response.text
            assert route.is_watch or b'"INTERNAL"' not in response.content

    operation = SCHEMA[route.path][route.verb]
    seasons = st.sampled_from([cluster.open, cluster.final, ""])
    has_input = any(operation.iter_parameters()) or route.has_body
    with requests.Session() as session:
        session.trust_env = False
        for mode in list(schemathesis.GenerationMode)[: 1 + has_input]:
            fuzz(send, operation.as_strategy(generation_mode=mode), seasons, examples=10)
    assert statuses
