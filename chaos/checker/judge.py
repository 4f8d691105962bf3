"""What the checker of a season and that of a series have in common."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from chaos.checker.findings import Broken, require
from chaos.checker.history import BanSent, BanSet, Fault, Prepared, Record, Violation
from chaos.checker.tracking.bans import Bans
from chaos.checker.tracking.versions import Preparations

# What a caller may be told while something is broken.
OUTAGES = {
    *("UNAVAILABLE", "LEDGER_UNAVAILABLE", "CONTROL_STORE_UNAVAILABLE"),
    *("DEADLINE_EXCEEDED", "OVERLOADED"),
}
KEPT_VIOLATIONS = 50
# Below these totals and rates, a pass would mean little.
LEAST = {"reads checked": (30, 2.0), "write calls answered": (10, 1.0), "versions read": (4, 0.1)}


class Judge(ABC):
    def __init__(self, whole: "Judge | None" = None) -> None:
        """A season of a series keeps its findings with those of the whole."""
        self.violations: list[Violation] = whole.violations if whole else []
        self.counts: Counter[str] = whole.counts if whole else Counter()
        self.bans: Bans = whole.bans if whole else Bans()
        self.preparations: Preparations = whole.preparations if whole else Preparations()

    @abstractmethod
    def take(self, record: Record) -> None:
        """A call must come after the commits and the manifests that preceded its end."""

    @abstractmethod
    def forget(self, now: float) -> None:
        """Drops what no later record can need."""

    @contextmanager
    def noting(self, at: float, prefix: str = "") -> Iterator[None]:
        try:
            yield
        except Broken as broken:
            if len(self.violations) < KEPT_VIOLATIONS:
                self.violations.append(Violation(at, broken.check, f"{prefix}{broken}"))

    def check_traffic(self, now: float, seconds: float) -> None:
        with self.noting(now):
            require(self.counts["faults"], "fault", "no fault was injected")
        with self.noting(now):
            self.require_traffic(seconds)

    def require_traffic(self, seconds: float) -> None:
        for name, (total, rate) in LEAST.items():
            least = max(total, rate * seconds)
            count = self.counts[name]
            require(count >= least, "traffic", f"{count} {name}; {least:.0f} are needed")

    def _take_of_no_season(self, record: Record) -> None:
        match record:
            case Fault():
                self.counts["faults"] += 1
            case Prepared():
                self.preparations.add(record)
            case BanSent():
                self.bans.send(record)
            case BanSet() if record.error:
                check_error(record.error)
            case BanSet():
                self.bans.acknowledge(record)


def check_error(error: str, *also_allowed: str) -> None:
    require(error.partition(":")[0] in (*OUTAGES, *also_allowed), "error", error)
