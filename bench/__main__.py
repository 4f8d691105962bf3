"""Runs rankshard and Valkey on the same data, one after the other. Run nothing else meanwhile."""

import argparse
import gc
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path

from bench.drivers.load import Figures
from bench.measures import board, job, long_work, rules, seasons, tie, writes
from bench.measures.games import leagues, resets, series, year
from bench.options import Options, Record
from bench.population import SHORT, STEAM, UUIDS, Game


def _smaller_board(game: Game, folder: Path, options: Options, record: Record) -> None:
    feed_seconds = min(options.feed_seconds, 6 * options.seconds)
    smaller = replace(options, players=options.fewer_players, feed_seconds=feed_seconds)
    board.run(game, folder, smaller, record)


PARTS: dict[str, Callable[[Path, Options, Record], None]] = {
    "uuid": partial(board.run, UUIDS),
    "short": partial(board.run, SHORT),
    "uuid-small": partial(_smaller_board, UUIDS),
    "short-small": partial(_smaller_board, SHORT),
    "steam-small": partial(_smaller_board, STEAM),
    "rules": rules.run,
    "writes": writes.run,
    "veterans": writes.run_veterans,
    "job": job.run,
    "long-work": long_work.run,
    "tie": tie.run,
    "seasons": seasons.run,
    "series": series.run,
    "resets": resets.run,
    "year": year.run,
    "leagues": leagues.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--out", type=Path, help="a JSON file, in which these parts are replaced")
    for option in fields(Options):
        flag = "--" + option.name.replace("_", "-")
        parser.add_argument(
            flag,
            type=type(option.default),
            default=option.default,
            help=option.metadata["description"] + " [%(default)s]",
        )
    given = vars(parser.parse_args())
    parts, out = given.pop("parts") or list(PARTS), given.pop("out")
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    options = Options(**given)
    results = json.loads(out.read_text()) if out and out.exists() else {}
    # A pause of the load generator would be counted against the servers.
    gc.freeze()
    gc.set_threshold(100_000, 50, 50)

    def record(part: str, name: str, figures: Figures) -> None:
        rounded = {key: float(f"{value:.4g}") for key, value in figures.items()}
        print(
            part,
            name,
            " ".join(f"{key}={value:,.10g}" for key, value in rounded.items()),
            flush=True,
        )
        results[part][name] = rounded
        if out:
            out.write_text(json.dumps(results, indent=1) + "\n")

    for part in parts:
        results[part] = {"options": asdict(options) | {"cores": os.cpu_count()}}
        with tempfile.TemporaryDirectory(prefix="rankshard-bench-") as folder:
            PARTS[part](Path(folder), options, partial(record, part))


if __name__ == "__main__":
    main()
