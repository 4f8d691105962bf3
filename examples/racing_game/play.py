"""Runs the racing game against a cluster. Its own tables are in racing.sqlite.

python play.py race             creates the boards, and reports a made-up race on each track
python play.py profile PLAYER   prints the player's page
python play.py ban PLAYER       bans them everywhere
python play.py pay              pays and promotes after each week, until it is stopped
"""

import random
import sqlite3
import sys
import uuid
from contextlib import closing, suppress
from datetime import UTC, datetime

from game import Finisher, Game

from rankshard import Client

TRACKS = ["monza", "suzuka"]
DRIVERS = [("ana", "br", "pc"), ("jun", "kr", "console"), ("ren", "jp", "pc"), ("zoe", "jp", "pc")]


def race(game: Game, track: str) -> None:
    race_id = uuid.uuid4().hex
    replay = f"https://replays.example.com/{race_id}"
    finishers = [
        Finisher(name, f"1:{random.uniform(20, 30):.3f}", random.randrange(4), replay, *groups)
        for name, *groups in DRIVERS
    ]
    finishers.sort(key=lambda each: each.best_lap)
    print(f"{finishers[0].player_id} wins at {track}, with a lap of {finishers[0].best_lap}")
    for refusal in game.report_race(race_id, track, datetime.now(UTC), finishers):
        print(f"Refused {refusal}")


def main(game: Game, arguments: list[str]) -> None:
    match arguments:
        case ["race"]:
            game.create_boards(TRACKS)
            for track in TRACKS:
                race(game, track)
        case ["profile", player_id]:
            print(game.profile_page(player_id))
        case ["ban", player_id]:
            game.ban(player_id, "speed hack")
        case ["pay"]:
            game.pay_rewards()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    with (
        suppress(KeyboardInterrupt),
        Client() as client,
        closing(sqlite3.connect("racing.sqlite")) as database,
    ):
        main(Game(client, database), sys.argv[1:])
