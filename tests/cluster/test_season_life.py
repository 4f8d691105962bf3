"""Closing, revisions, history, erasing and pruning, on both ledgers."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice

import grpc
import pytest

from chaos.checker.model import Board
from chaos.traffic.questions import entries_of
from harness.servers import PATIENCE, wait_until
from rankshard import Action, Outcome, State, errors
from rankshard.model.season import PlayWindow
from rankshard.v1.leaderboard_pb2 import ExportRequest
from rankshard.v1.leaderboard_pb2_grpc import LeaderboardServiceStub
from rankshard_gateway import tokens
from rankshard_gateway.tokens import ExportToken, PageToken
from tests.support.clusters import FIVE, new_season, play, ranked, readable
from tests.support.reads import check_reads, exported

AUDIT = {"reason": "appeal", "evidence": "ticket-1", "approver": "lead-referee"}


def wait_until_final(client, season):
    wait_until(lambda: client.get_season(season).state == State.STATE_FINAL, "FINAL")


def test_seasons_close_unattended_each_once_and_on_the_exact_tick(client):
    clock = [100, 100, 200]
    assert [PlayWindow(None, 100, 0).is_over(now) for now in clock] == [True, True, True]
    assert [PlayWindow(None, 200, 0).is_over(now) for now in clock] == [False, False, True]
    seasons = [new_season(client, FIVE) for _ in range(2)]
    for number, season in enumerate(seasons):
        client.update_season(season, ends_at=datetime.now(UTC) + timedelta(seconds=number), grace=0)
    for season in seasons:
        wait_until_final(client, season)
        client.close_season(season)
        assert [(each.revision, each.total) for each in client.list_revisions(season)] == [(1, 5)]
        with pytest.raises(errors.SeasonNotOpen):
            client.update_season(season, grace=60)


def test_the_end_cannot_move_to_before_results_that_have_counted(client):
    with pytest.raises(errors.InvalidArgument, match="into the past"):
        client.update_season(new_season(client, FIVE), ends_at=datetime(2020, 1, 1, tzinfo=UTC))


def test_in_the_grace_only_results_completed_in_time_count(client):
    end = datetime.now(UTC) - timedelta(seconds=1)
    season = new_season(client, ends_at=end, grace=3600)
    in_time = play(client, season, {"a": 1}, completed_at=end - timedelta(microseconds=1))
    late = play(client, season, {"b": 1}, completed_at=end)
    assert [in_time[0].outcome, late[0].outcome] == [
        Outcome.OUTCOME_APPLIED,
        Outcome.OUTCOME_OUT_OF_SEASON,
    ]
    with pytest.raises(errors.SeasonNotFinal):
        next(client.export(season))
    with pytest.raises(errors.SeasonNotFinal):
        client.prune_season(season)
    client.update_season(season, grace=0)
    wait_until_final(client, season)
    assert [name for run in client.export(season) for name in run.player_ids] == ["a"]


def test_a_failed_reconciliation_leaves_the_season_closing_and_says_why(cluster, client):
    season = new_season(client, FIVE | {"tampered": 20, "leaves-meanwhile": 1})
    cluster.tamper("tampered", 45)
    with pytest.raises(errors.ReconciliationFailed, match="score sum"):
        client.close_season(season)
    assert client.get_season(season).state == State.STATE_CLOSING
    cluster.status_when(
        lambda status: not status.healthy and f"{season} stays CLOSING" in str(status.problems),
        "the problem",
    )
    with pytest.raises(errors.SeasonNotOpen):
        client.ban(season, ["a"], reason="test")
    assert not list(client.rebuild(season))[-1].passed
    assert list(client.verify(season, replay=True))[-1].passed
    client.erase("leaves-meanwhile", reason="asked")
    assert not cluster.ledger_holds("leaves-meanwhile")
    cluster.tamper("tampered", 20)
    assert client.close_season(season).revision == 1


def test_later_revisions_need_an_audit_and_leave_the_first_as_it_was(client):
    season = new_season(client, FIVE)
    before_close = client.ban(season, ["d"], reason="test", request_id="early")
    client.close_season(season)
    first = client.top(season)
    with pytest.raises(errors.InvalidArgument, match="evidence and an approver"):
        client.correct(season, "e", 99, reason="appeal")
    again = client.ban(season, ["d"], reason="test", request_id="early")
    assert (again.results[0].duplicate, again.revision) == (True, 1)
    assert again.results[0].outcome == before_close.results[0].outcome

    for _ in range(2):
        assert client.correct(season, "e", 99, request_id="once", **AUDIT).revision == 2
    assert ranked(client.top(season).entries) == "e#1 a#2 b#3 c#3"
    client.unban(season, ["d"], **AUDIT)
    assert client.remove(season, ["a", "e"], **AUDIT).revision == 4
    boards = [ranked(client.top(season, revision=number).entries) for number in (1, 2, 3, 4)]
    assert boards == ["a#1 b#2 c#2 e#4", "e#1 a#2 b#3 c#3", "e#1 a#2 b#3 c#3 d#5", "b#1 c#1 d#3"]
    by_version = client.top(season, version=first.leaderboard_version)
    assert (by_version.revision, by_version.entries) == (1, first.entries)
    with pytest.raises(errors.RevisionNotFound):
        client.top(season, revision=5)

    [page] = client.diff_revisions(season, 1, 3)
    changes = [(each.player_id, each.before.rank, each.after.rank) for each in page.differences]
    assert changes == [("d", 0, 5), ("e", 4, 1)]
    revisions = client.list_revisions(season)
    assert [(each.total, each.approver) for each in revisions[:2]] == [(4, ""), (4, "lead-referee")]
    assert list(client.verify(season))[-1].passed


def test_revision_one_exports_the_same_after_a_correction_a_restart_and_a_rebuild(cluster, client):
    chance = random.Random(0)
    scores = {f"p{number}": chance.randrange(40) for number in range(300)}
    season = new_season(client, scores)
    client.close_season(season)

    def export():
        runs = list(client.export(season, revision=1, timeout=PATIENCE))
        for run in runs:
            run.ClearField("as_of")
        return b"".join(run.SerializeToString() for run in runs)

    original = export()
    client.correct(season, "p7", 999, **AUDIT)
    assert export() == original
    cluster.stop()
    cluster.start()
    assert export() == original
    assert list(client.rebuild(season))[-1].passed
    assert export() == original
    assert client.prune_season(season).events_dropped == 300
    assert export() == original
    assert [item.action for item in client.history(season, "p7")] == [Action.ACTION_CORRECT]
    check_reads(client, season, Board.of(scores | {"p7": 999}), chance)


def test_a_reward_service_can_resume_the_stream_of_revisions(client):
    season = new_season(client, FIVE)
    notices = client.watch_revisions(season)
    client.close_season(season)
    first = next(notices)
    client.ban(season, ["a"], **AUDIT)
    assert [first.revision.revision, next(notices).revision.revision] == [1, 2]
    notices.close()
    client.ban(season, ["b"], **AUDIT)
    resumed = client.watch_revisions(season, resume_token=first.resume_token)
    assert [notice.revision.total for notice in islice(resumed, 2)] == [4, 3]


def test_history_shows_refused_events_and_who_did_what(client):
    season = new_season(client, max_score=99)
    client.submit(season, "a", 5, event_id="1", match_id="final")
    client.submit(season, "a", 6, event_id="1")
    client.submit(season, "a", 100, event_id="2")
    client.correct(season, "a", 3, reason="lag switch", request_id="1")
    client.close_season(season)
    client.ban(season, ["a"], **AUDIT)
    client.submit(season, "a", 7)
    items = list(client.history(season, "a"))
    outcomes = [Outcome.Name(item.outcome).removeprefix("OUTCOME_") for item in items]
    assert outcomes == ["APPLIED", "CONFLICT", "INVALID", "APPLIED", "APPLIED", "OUT_OF_SEASON"]
    assert [item.score_after for item in items] == [5, 5, 5, 3, 3, 3]
    assert [item.revision for item in items] == [0, 0, 0, 0, 2, 0]
    assert items[0].match_id == "final"
    assert (items[3].actor, items[3].reason) == ("local-admin", "lag switch")


@pytest.mark.parametrize("ties", ["shared", "first"])
def test_an_erased_id_is_nowhere_and_final_ranks_stay(cluster, client, ties):
    gone = f"m-gone-{ties}"
    scores = {"a": 50, "k": 40, gone: 40, "x": 40, "y": 40, "z": 10}
    final, still_open = (new_season(client, ties=ties, regions=["eu"]) for _ in range(2))
    sent = {"event_id": f"{gone}:1", "match_id": f"match9{gone}"}
    others = {name: score for name, score in scores.items() if name != gone}
    alike = {"completed_at": datetime(2020, 1, 1, tzinfo=UTC), "region": "eu"}
    for season in (final, still_open):
        play(client, season, others, **alike)
        play(client, season, {gone: 40}, **alike, **sent)
    client.close_season(final)
    client.correct(final, gone, 60, **AUDIT)
    client.ban(final, ["z"], **AUDIT | {"reason": f"boosted {gone}"})
    before = [exported(client, final, revision=number) for number in (1, 2, 3)]
    page = client.top(still_open, 1)
    assert cluster.ledger_holds(gone)

    assert client.erase(gone, reason=f"{gone} asked", request_id=f"erase-{gone}").seasons == 2

    def check():
        assert not cluster.ledger_holds(gone)
        after = [exported(client, final, revision=number) for number in (1, 2, 3)]
        [alias] = {row[0] for board in after for row in board} - scores.keys()
        restored = [
            [(gone if row[0] == alias else row[0], *row[1:]) for row in board] for board in after
        ]
        assert [{row[:3] for row in board} for board in restored] == [
            {row[:3] for row in board} for board in before
        ]
        assert gone not in [row[0] for board in after for row in board]
        assert [row[0] for row in exported(client, still_open, region="eu")] == list("akxyz")
        return alias

    alias = check()
    with pytest.raises(errors.VersionExpired) as expired:
        client.top(still_open, page_token=page.next_page_token)
    resumed = client.top(still_open, 9, page_token=expired.value.metadata["page_token"])
    assert [entry.player_id for entry in resumed.entries] == list("kxyz")
    for season in (final, still_open):
        assert play(client, season, {gone: 40}, **sent)[0].outcome != Outcome.OUTCOME_APPLIED
        assert list(client.rebuild(season))[-1].passed
    client.correct(final, gone, 1, **AUDIT)
    assert list(client.verify(still_open, replay=True))[-1].passed
    assert check() == alias
    assert Action.ACTION_ERASE in [item.action for item in client.history(final, alias)]

    readable(client, final, client.remove(final, [alias, "x"], **AUDIT))
    assert [row[0] for row in entries_of(client.top(final).entries)] == ["a", "k", "y"]
    with pytest.raises(errors.PlayerNotFound):
        client.rank(final, gone, revision=1)
    assert play(client, still_open, {gone: 1})[0].outcome == Outcome.OUTCOME_SUPERSEDED
    assert client.readmit(gone, reason="came back").was_erased
    assert play(client, still_open, {gone: 1})[0].outcome == Outcome.OUTCOME_APPLIED


def test_an_erasure_voids_places_in_a_tie_and_spoils_no_note_on_another(cluster, client):
    final, other = (
        new_season(client, dict.fromkeys(["1", "bb", "cc", "named-only"], 7)),
        new_season(client),
    )
    client.ban(final, ["cc"], reason="rule 4.1", evidence="case/1", approver="1")
    client.ban(other, ["bb"], reason="boosted by named-only")
    client.close_season(final)
    page = client.top(final, 1)
    client.erase("1", reason="asked")
    with pytest.raises(errors.VersionExpired):
        client.top(final, page_token=page.next_page_token)
    ban = list(client.history(final, "cc"))[-1]
    assert (ban.reason, ban.evidence, ban.approver) == ("rule 4.1", "case/1", "1")

    client.submit(final, "only-refused", 1, event_id="late")
    client.prune_season(final)
    for name in ("named-only", "only-refused"):
        client.erase(name, reason="asked")
    client.submit(final, "only-refused", 1, event_id="late")
    assert not cluster.ledger_holds("named-only")
    assert not cluster.ledger_holds("only-refused")


def test_an_erasure_ends_a_final_export_rather_than_let_it_skip_a_player(cluster, client):
    season = new_season(client, {"first-out": 7, "second": 7})
    client.close_season(season)
    after_one = tokens.decode(PageToken, client.top(season, 1).next_page_token, "")
    resume = ExportToken(after_one.season_uid, after_one.version, 0, 1, after_one.rewrites)
    request = ExportRequest(season_id=season, resume_token=tokens.encode(resume))
    metadata = [("authorization", f"Bearer {cluster.variables['RANKSHARD_KEY']}")]
    with grpc.insecure_channel(cluster.variables["RANKSHARD_ADDRESS"]) as channel:
        export = LeaderboardServiceStub(channel).Export
        assert next(export(request, metadata=metadata)).player_ids == ["second"]
        client.erase("first-out", reason="asked")
        with pytest.raises(grpc.RpcError, match="start again"):
            next(export(request, metadata=metadata))


def test_an_erasure_that_is_stuck_holds_up_no_other(cluster, client):
    damaged, _ = new_season(client, {"stuck-one": 1}), new_season(client, {"other-one": 1})
    cluster.tamper("stuck-one", 2)
    with pytest.raises(errors.DeadlineExceeded):
        client.erase("stuck-one", reason="asked", request_id="stuck", timeout=1)
    assert client.erase("other-one", reason="asked", timeout=PATIENCE).seasons == 1
    client.delete_season(damaged)
    client.erase("stuck-one", reason="asked", request_id="stuck", timeout=PATIENCE)
    assert not cluster.ledger_holds("stuck-one")


def test_an_action_that_changes_no_entry_makes_no_revision(client):
    audit = {"reason": "cheat", "evidence": "replay", "approver": "support"}
    season = new_season(client, {"a": 2, "b": 1})
    client.close_season(season)
    assert readable(client, season, client.ban(season, ["never-played"], **audit)).revision == 1
    assert client.correct(season, "never-played", 9, **audit).revision == 1
    assert client.correct(season, "a", 2, completed_at=datetime.now(UTC), **audit).revision == 1
    assert len(client.list_revisions(season)) == 1
    assert readable(client, season, client.unban(season, ["never-played"], **audit)).revision == 2
    assert ranked(client.top(season).entries) == "never-played#1 a#2 b#3"
