"""The command line: runs a range of seeds, and says how to replay each that fails."""

import argparse
import gc
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from chaos.simulator.plants import PLANTS
from chaos.simulator.simulation import FAULT_SECONDS, simulate

PROGRESS_SEEDS = 500

# A seed, what went wrong if anything, what happened, and the CPU seconds that it took.
Summary = tuple[int, str, Counter[str], float]


def main() -> int:
    options = _parse()
    if options.trace:
        verdict = simulate(options.seed, options.plant, options.seconds)
        print(*verdict.trace.lines(), verdict.detail or "passed", sep="\n")
        return bool(verdict.check)
    replay = f" --plant {options.plant}" if options.plant else ""
    replay += f" --seconds {options.seconds}" if options.seconds != FAULT_SECONDS else ""
    failures, cpu_seconds, counts = 0, 0.0, Counter[str]()
    for done, (seed, detail, happened, seconds) in enumerate(_summaries(options), 1):
        counts += happened
        cpu_seconds += seconds
        if detail:
            failures += 1
            print(f"seed {seed} FAILED: {detail}")
            print(f"  replay: python -m chaos.simulator --seed {seed}{replay} --trace", flush=True)
        if not done % PROGRESS_SEEDS:
            print(f"{done:,} seeds, {failures:,} failed", file=sys.stderr)
    print(", ".join(f"{kind} {count:,}" for kind, count in sorted(counts.items())))
    each = cpu_seconds / options.seeds
    print(f"{options.seeds - failures:,} passed, {failures:,} failed; {each:.3f} s of CPU a seed")
    return bool(failures)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m chaos.simulator",
        description="Runs the servers on a virtual clock and a faulty network, and checks every "
        "answer. Exits with 1 if a seed fails.",
    )
    add = parser.add_argument
    add("--seed", type=int, metavar="N", help="the first seed (default: 0)")
    add("--seeds", type=int, metavar="N", help="how many to run (default: 100, or 1 with --seed)")
    add("--jobs", type=int, metavar="N", default=1, help="processes to run them in (default: 1)")
    add("--plant", choices=PLANTS, default="", help="plant a bug, which the checks should catch")
    add("--seconds", type=float, default=FAULT_SECONDS, help="virtual seconds of faults a seed")
    add("--trace", action="store_true", help="print all that happens in one seed")
    options = parser.parse_args()
    if options.seeds is None:
        options.seeds = 100 if options.seed is None and not options.trace else 1
    options.seed = options.seed or 0
    if options.seed < 0:
        parser.error("--seed cannot be negative")
    if min(options.seeds, options.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if not 1 <= options.seconds <= 3_600:
        parser.error("--seconds must be from 1 to 3600")
    if options.trace and options.seeds > 1:
        parser.error("--trace is for one seed")
    return options


def _summaries(options: argparse.Namespace) -> Iterator[Summary]:
    seeds = range(options.seed, options.seed + options.seeds)
    run = partial(_summarize, options.plant, options.seconds)
    if options.jobs == 1:
        yield from map(run, seeds)
        return
    # The workers cannot be forked, since grpcio is loaded.
    pool = ProcessPoolExecutor(options.jobs, get_context("spawn"))
    try:
        yield from pool.map(run, seeds, chunksize=5)
    finally:
        pool.shutdown(cancel_futures=True)


def _summarize(plant: str, seconds: float, seed: int) -> Summary:
    started = time.process_time()
    verdict = simulate(seed, plant, seconds)
    if seed % 50 == 49:
        # Runs turn the collector off, so it never gets to the oldest objects by itself.
        gc.collect()
    return seed, verdict.detail, verdict.trace.counts, time.process_time() - started
