"""The choice of a version, as a table. The live board is at version 20, and revision 1 is 30."""

import pytest
from msgspec.structs import replace

from rankshard.model.manifest import Manifest
from rankshard.model.season import SECOND, PlayWindow, Rules, Season, Watermark
from rankshard_gateway.reads.versions import choice
from rankshard_gateway.tokens import WriteToken

NOW, ALL = 100 * SECOND, set(choice.Topic)
OPEN = Season(1, "s", Rules(), PlayWindow(), (0,), 0)
LIVE = Manifest(1, Rules(), (Watermark(5),), (), (), (0,), version=20, oldest_version=10)
OLDER = replace(LIVE, version=15, watermarks=(Watermark(2),))
FIRST, SECOND_ONE = (replace(LIVE, version=31, revision=n, final_version=30) for n in (1, 2))
REVISED = {"season": replace(OPEN, revision=2, final_version=30), "boards": {"1.0": SECOND_ONE}}
IN, AHEAD, OTHER_ERA = (WriteToken(1, {0: at}, 0, {0: era}) for at, era in ((5, 0), (6, 0), (5, 9)))
LATE = {"waited_seconds": 1, "seconds_left": 0, "refreshed": ALL}


@pytest.mark.parametrize(
    ("wanted", "known", "expected"),
    [
        ({}, {}, "serve 20"),
        ({}, {"as_of": 0}, "serve 20 stale"),
        ({"max_staleness": SECOND}, {"as_of": 0}, "TOO_STALE"),
        ({}, {"boards": {}}, "wait for 0"),
        ({}, {"boards": {}, "seconds_left": 0}, "wait for 0"),
        ({}, {"boards": {}, "waited_seconds": 11}, "UNAVAILABLE"),
        ({"version": 15}, {}, "refresh OLDER"),
        ({"version": 15}, {"refreshed": ALL, "older": OLDER}, "serve 15"),
        ({"version": 15}, {"refreshed": ALL}, "VERSION_EXPIRED"),
        ({"version": 9}, {}, "VERSION_EXPIRED"),
        ({"version": 21}, {}, "refresh MANIFESTS"),
        ({"version": 21}, {"refreshed": {choice.Topic.MANIFESTS}}, "refresh CATALOG"),
        ({"version": 21}, {"refreshed": ALL}, "VERSION_EXPIRED"),
        ({"version": 20, "rewrites": 1}, {}, "VERSION_EXPIRED"),
        ({"after": IN}, {}, "serve 20"),
        ({"after": AHEAD}, {}, "wait for 0"),
        ({"after": AHEAD}, {"waited_seconds": 11}, "refresh WRITE"),
        ({"after": AHEAD}, {"waited_seconds": 11, "refreshed": ALL}, "wait for 0"),
        ({"after": AHEAD}, LATE, "DEADLINE_EXCEEDED"),
        ({"after": AHEAD}, {"is_write_kept": False}, "WRITE_LOST"),
        ({"after": OTHER_ERA}, {}, "refresh HISTORY"),
        ({"after": OTHER_ERA}, {"kept": {(0,)}, "lost": {19}}, "serve 20"),
        ({"after": OTHER_ERA}, {"lost": {20}}, "wait for 0"),
        ({"after": IN, "version": 15}, {"refreshed": ALL, "older": OLDER}, "FAILED_PRECONDITION"),
        ({"after": WriteToken(1, {7: 1})}, {}, "INVALID_ARGUMENT"),
        ({"revision": 1}, {}, "refresh CATALOG"),
        ({"revision": 1}, {"refreshed": ALL}, "SEASON_NOT_FINAL"),
        ({"max_staleness": 0}, {**REVISED, "as_of": 0}, "serve 31"),
        ({"revision": 3}, {**REVISED, "refreshed": ALL}, "REVISION_NOT_FOUND"),
        ({"revision": 2, "version": 30}, REVISED, "INVALID_ARGUMENT"),
        ({"version": 30}, REVISED, "wait for 1"),
        ({"revision": 1}, {**REVISED, "boards": {"1.1": FIRST}}, "serve 30"),
        ({}, {**REVISED, "boards": {"1.0": FIRST}}, "wait for 0"),
        ({}, {**REVISED, "boards": {"1.0": FIRST}, "heartbeat_at": 0}, "serve 30"),
    ],
)
def test_a_read_is_served_waits_refreshes_or_is_refused(wanted, known, expected):
    known = {"season": OPEN, "now": NOW, "heartbeat_at": NOW, "seconds_left": 30} | known
    boards, as_of = known.pop("boards", {"1.0": LIVE}), known.pop("as_of", NOW)
    newest = {name: (manifest, as_of) for name, manifest in boards.items()}.get
    match verdict := choice.choose(
        choice.Wanted(known["season"], **wanted), choice.Known(newest=newest, **known)
    ):
        case choice.Serve(_, manifest, _, is_stale):
            assert f"serve {manifest.leaderboard_version}{' stale' * is_stale}" == expected
        case choice.Wait(earlier_revision, _):
            assert f"wait for {earlier_revision}" == expected
        case choice.Refresh(topic, _):
            assert f"refresh {topic.name}" == expected
        case _:
            assert verdict.error.reason == expected
