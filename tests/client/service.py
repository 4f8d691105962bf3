"""A game service, which runs where only the client is installed, and checks its answers."""

import asyncio
import sys
from contextlib import aclosing, closing

from rankshard import AsyncClient, Client, LimitExceeded, PlayerNotFound, ScoreEvent, SeasonExists

PLAYERS = [f"p{index}" for index in range(200)]
BEST = 2**63 - 1


def failure(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except Exception as error:
        return error


def play(client, season):
    client.create_season(season)
    events = [ScoreEvent(player_id=name, score=-index) for index, name in enumerate(PLAYERS)]
    after = client.apply_scores(season, events).write_token
    assert client.ranks(season, ["p7", "absent"], after=after).ranks == [8, 0]
    assert client.batch_neighbors(season, ["p0", "p7"], radius=1).counts == [2, 3]

    assert type(failure(client.create_season, season, order="asc")) is SeasonExists
    assert type(failure(client.rank, season, "absent")) is PlayerNotFound
    too_wide = failure(client.neighbors, season, "p7", radius=101)
    assert (type(too_wide), too_wide.metadata) == (LimitExceeded, {"limit": "100"})
    assert "score" in str(failure(ScoreEvent, player_id="p7", score=1.5))

    with closing(client.watch_top(season, 1)) as tops:
        assert next(tops).entries[0].player_id == "p0"
        client.submit(season, "p1", 1)
        assert any(top.entries[0].player_id == "p1" for top in tops)


async def play_concurrently(season):
    async with AsyncClient(timeout=60) as client:
        async with aclosing(client.watch_rank(season, "p9")) as changes:
            assert (await anext(changes)).entry.rank == 10
            await asyncio.gather(*(client.submit(season, name, BEST) for name in PLAYERS[:10]))
            while (await anext(changes)).entry.score != BEST:
                pass
        await client.wait_until_readable(
            season, (await client.apply_scores(season, [])).write_token
        )

        calls = [client.rank(season, name) for name in [*PLAYERS, "absent"]]
        *found, absent = await asyncio.gather(*calls, return_exceptions=True)
        assert [each.entry.rank for each in found] == [1] * 10 + list(range(11, 201))
        assert type(absent) is PlayerNotFound
        (missing,) = await asyncio.gather(client.top("missing"), return_exceptions=True)
        assert missing.reason == "SEASON_NOT_FOUND"


if __name__ == "__main__":
    with Client(timeout=60) as blocking:
        play(blocking, sys.argv[1])
    asyncio.run(play_concurrently(sys.argv[1]))
    print("played")
