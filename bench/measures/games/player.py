"""One player among many small seasons: their profile, and a ban everywhere."""

import time
from typing import Any

from bench.drivers.load import in_parallel, percentiles
from bench.options import Options, Record
from rankshard import AsyncClient, ScoreEvent

PROFILE_BOARDS = 240
# The share of the seasons that the cheat is in.
CHEATED_SHARE = 0.1321


async def measure(
    client: AsyncClient, seasons: list[str], options: Options, record: Record
) -> None:
    """Each season has `player-0` and `player-1` already."""
    tracks = [f"track-{number}" for number in range(min(PROFILE_BOARDS, len(seasons)))]

    async def make(name: str) -> None:
        await client.create_season(
            name, order="asc", score_format="time3", details=True, group_by=["country"]
        )
        fields: dict[str, Any] = {
            "metadata": "https://replays.invalid/0123456789",
            "groups": {"country": "jp"},
        }
        events = [ScoreEvent(player_id=f"racer-{n}", score=89_000 + n, **fields) for n in range(50)]
        await client.top(name, 1, after=(await client.apply_scores(name, events)).write_token)

    async def cheat_in(name: str) -> None:
        await client.top(name, 1, after=(await client.submit(name, "cheat", 10**6)).write_token)

    await in_parallel(make, tracks)
    for name, prefix in {"profile": "track-", "profile_unprefixed": ""}.items():
        latencies: list[float] = []
        while sum(latencies) < options.seconds:
            started, rank = time.perf_counter(), len(latencies) % 50 + 1
            profile = await client.player(f"racer-{rank - 1}", prefix=prefix)
            latencies.append(time.perf_counter() - started)
            if [each.entry.rank for each in profile.seasons] != [rank] * len(tracks):
                raise RuntimeError("wrong answer: a profile")
        record(name, percentiles(latencies))

    await in_parallel(cheat_in, cheated := seasons[: round(CHEATED_SHARE * len(seasons))])
    for name, (player_id, count) in {
        "ban": ("cheat", len(cheated)),
        "ban_in_all": ("player-1", len(seasons)),
    }.items():
        started = time.perf_counter()
        banned = await client.ban_player(player_id, reason="benchmark")
        answered = time.perf_counter() - started
        if banned.seasons != count:
            raise RuntimeError("wrong answer: the seasons of a ban")
        while (await client.player(player_id)).seasons:
            pass
        record(
            name,
            {
                "seasons": count,
                "answer_seconds": answered,
                "shown_seconds": time.perf_counter() - started,
            },
        )
