"""Has a release write a ledger of each kind, and notes what it then answers.

Run it once, with the release's own checkout first on PYTHONPATH: `recording.py FOLDER`.
"""

import asyncio
import gzip
import json
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from google.protobuf.json_format import MessageToDict

from harness.servers import Postgres, find_program
from rankshard import ScoreEvent
from rankshard.cli.local.cluster import LocalCluster
from rankshard.ledger import open_ledger

AUDIT = {"reason": "appeal", "evidence": "ticket", "approver": "referee"}
RULES = {
    "best": {},
    "latest": {"operator": "latest", "ties": "first", "regions": ["eu", "us"]},
    "sum": {"operator": "sum", "order": "asc", "max_score": 4_000},
}
SEASONS = [f"{rules}-{state}" for rules in RULES for state in ("open", "final", "pruned")]
PLAYERS = [*(f"player{number}" for number in range(12)), "玩家", "regular"]
ERASED, RETURNED, BANNED, LEAVING = "player5", "player6", "player1", "leaving"


def events_of(season):
    """`regular` has more than a row holds. Some share an id, and some are refused."""
    chance, regions = random.Random(1), RULES[season.split("-")[0]].get("regions", [])
    events = [
        ScoreEvent(
            player_id=chance.choice(PLAYERS) if number % 2 else "regular",
            event_id=f"e{number % 290}",
            score=chance.randrange(-5, 50),
            match_id=chance.choice(["", f"match {number}"]),
            score_version=chance.choice([None] * 9 + [number % 7]),
            region=chance.choice(["", *regions]),
        )
        for number in range(300)
    ]
    for event in events[::3]:
        event.completed_at.FromDatetime(datetime(2020, 1, 1 + event.score % 3, tzinfo=UTC))
    return events


def play(client):
    for season in SEASONS:
        client.create_season(season, **RULES[season.split("-")[0]])
        client.apply_scores(season, events_of(season))
        client.ban(season, [BANNED, "never-played"], reason=f"boosted {ERASED}", request_id="ban")
        client.correct(season, "player2", 7, reason="lag")
        if "latest" in season:
            client.move(season, "player7", "us", profile_version=3, reason="moved")
        if "open" not in season:
            client.close_season(season)
            client.correct(season, "player3", 99, request_id="fix", **AUDIT)
            client.remove(season, ["player4"], **AUDIT)
            client.unban(season, ["player8"], **AUDIT)
            client.submit(season, "too-late", 1, event_id="late")
    for player_id in (ERASED, RETURNED):
        client.erase(player_id, reason="asked")
    client.submit("sum-open", RETURNED, 11, event_id="after the erasure")
    for rules in RULES:
        client.prune_season(f"{rules}-pruned")
    for season in ("closing", "deleted"):
        client.create_season(season)
        events = [ScoreEvent(player_id=name, score=len(name)) for name in ("a", LEAVING)]
        client.apply_scores(season, events)
    client.create_key("revoked", "read")
    client.revoke_key("revoked")


async def leave_work(data, dsns):
    """What a leader that was stopped too soon leaves to the next."""
    ledger = await open_ledger(str(data), dsns)
    uids = {season.season_id: season.uid for season in (await ledger.seasons.news(-1)).seasons}
    await ledger.seasons.begin_close(uids["closing"])
    await ledger.seasons.delete(uids["deleted"])
    await ledger.erasures.request("unfinished", LEAVING, "admin", "asked")
    await ledger.close()


def observe(client):
    def plain(messages):
        return [MessageToDict(message) for message in messages]

    seen = {"keys": plain(client.list_keys())}
    for season in SEASONS:
        after = client.apply_scores(season, []).write_token
        revisions = client.list_revisions(season)
        seen[season] = plain([client.get_season(season), *revisions])
        listed = set(PLAYERS) | {"never-played", "too-late"}
        for revision in [each.revision for each in revisions] or [0]:
            for region in ["", *RULES[season.split("-")[0]].get("regions", [])]:
                where = {"revision": revision} if revision else {"after": after}
                entries = client.top(season, region=region, timeout=60, **where).entries
                seen[f"{season} {revision} {region}"] = [
                    [each.player_id, each.score, each.rank] for each in entries
                ]
                listed |= {each.player_id for each in entries}
        for player_id in sorted(listed):
            seen[f"{season} {player_id}"] = plain(client.history(season, player_id))
    return seen


def record(data, dsns):
    with LocalCluster(data, ledger=dsns) as cluster, cluster.client() as client:
        play(client)
        seen = observe(client)
    asyncio.run(leave_work(data, dsns))
    # The keys are those of a cluster that no longer exists.
    return {"seen": seen, "keys": (data / "keys.env").read_text()}


def main(folder):
    def keep(name, data):
        (folder / f"{name}.gz").write_bytes(gzip.compress(data, mtime=0))

    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Postgres(Path(scratch) / "server") as server:
        data = Path(scratch) / "sqlite"
        keep("sqlite.json", json.dumps(record(data, [])).encode())
        keep("ledger.db", (data / "ledger.db").read_bytes())
        dsns = [server.create_database() for _ in range(2)]
        keep("postgres.json", json.dumps(record(Path(scratch) / "other", dsns)).encode())
        for number, dsn in enumerate(dsns):
            flags = "--no-owner", "--rows-per-insert=1000"
            dump = subprocess.check_output([find_program("pg_dump"), *flags, dsn])
            lines = [line for line in dump.splitlines() if not line.startswith((b"\\", b"--"))]
            keep(f"postgres-{number}.sql", b"\n".join(lines))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
