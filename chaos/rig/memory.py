"""Each process's resident memory through a run, and whether it has stayed flat."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from chaos.checker.findings import require

# Old versions are kept for five minutes, so a younger process is still filling up.
WARM_SECONDS = 360.0
# From the middle of a run to its end, a flat process grows by no more than both together.
GROWTH_SHARE = 0.05
GROWTH_MEGABYTES = 4.0
# Each figure is a median over this share of the run.
WINDOW_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Sample:
    seconds: float
    pid: int
    megabytes: float


@dataclass(frozen=True)
class Usage:
    name: str
    start: float
    middle: float
    end: float
    # Only a process that was warm at the middle, and lived to the end, can show a leak.
    is_judged: bool

    @property
    def has_grown(self) -> bool:
        return self.is_judged and self.end > self.middle * (1 + GROWTH_SHARE) + GROWTH_MEGABYTES

    def __str__(self) -> str:
        verdict = (
            "GROWING" if self.has_grown else "flat" if self.is_judged else "too young to judge"
        )
        return f"{self.name:14} {self.start:6.0f} {self.middle:6.0f} {self.end:6.0f}  {verdict}"


class Memory:
    def __init__(self) -> None:
        self.samples: defaultdict[str, list[Sample]] = defaultdict(list)

    def usages(self) -> list[Usage]:
        return [_usage(name, samples) for name, samples in self.samples.items()]

    def check(self) -> None:
        grown = [usage.name for usage in self.usages() if usage.has_grown]
        require(not grown, "memory", f"memory is growing in {', '.join(grown)}")


def _usage(name: str, samples: list[Sample]) -> Usage:
    width, half = max(1, int(WINDOW_SHARE * len(samples))), len(samples) // 2
    windows = samples[:width], samples[half : half + width], samples[-width:]
    start, middle, end = (median(each.megabytes for each in window) for window in windows)
    born = next(sample for sample in samples if sample.pid == samples[-1].pid)
    return Usage(name, start, middle, end, samples[half].seconds - born.seconds >= WARM_SECONDS)
