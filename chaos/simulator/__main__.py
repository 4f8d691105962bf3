"""python -m chaos.simulator: runs a range of seeds, and says how to replay each that fails."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Annotated

from typer import BadParameter, Exit, Option, run

from chaos.bugs import BUGS
from chaos.simulator.simulation import FAULT_SECONDS, simulate, summarize

PROGRESS_SEEDS = 500


def main(
    seed: Annotated[int | None, Option(min=0, help="The first seed. 0 by default.")] = None,
    seeds: Annotated[int, Option(min=0, help="How many to run: 100, or 1 with --seed.")] = 0,
    jobs: Annotated[int, Option(min=1, help="Processes to run them in.")] = 1,
    plant: Annotated[str, Option(help=f"A bug to plant: {', '.join(BUGS)}.")] = "",
    seconds: Annotated[float, Option(min=1, max=3_600, help="Of faults.")] = FAULT_SECONDS,
    trace: Annotated[bool, Option("--trace", help="Print all that happens in one seed.")] = False,
) -> None:
    """Runs the servers on a virtual clock and a faulty network. Exits with 1 if a seed fails."""
    if plant not in ("", *BUGS) or (trace and seeds > 1):
        raise BadParameter(f"--trace is for one seed, and --plant takes {', '.join(BUGS)}")
    if trace:
        verdict = simulate(seed or 0, plant, seconds)
        print(*verdict.trace.lines(), verdict.detail or "passed", sep="\n")
        raise Exit(bool(verdict.check))
    numbers = range(seed or 0, (seed or 0) + (seeds or (100 if seed is None else 1)))
    replay = f" --plant {plant}" * bool(plant) + f" --seconds {seconds}" * (
        seconds != FAULT_SECONDS
    )
    failures, counts = 0, Counter[str]()
    # The workers cannot be forked, since grpcio is loaded.
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        results = pool.map(partial(summarize, plant, seconds), numbers, chunksize=5)
        for done, (number, (detail, happened)) in enumerate(zip(numbers, results, strict=True), 1):
            counts += happened
            if detail:
                failures += 1
                print(f"seed {number} FAILED: {detail}")
                print(f"  replay: python -m chaos.simulator --seed {number}{replay} --trace")
            if not done % PROGRESS_SEEDS:
                print(f"{done:,} seeds, {failures:,} failed", file=sys.stderr)
    print(", ".join(f"{kind} {count:,}" for kind, count in sorted(counts.items())))
    print(f"{len(numbers) - failures:,} passed, {failures:,} failed")
    raise Exit(bool(failures))


if __name__ == "__main__":
    run(main)
