"""A picture of a run: its faults, over the latency and the staleness that callers saw."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from chaos.checker.checker import STALE_AFTER_SECONDS
from chaos.checker.history import Attempt, Fault, Read, Record, Violation

MOST_STEPS = 1_200
MOST_LABELS = 12
_COLORS = {"read": "#0072b2", "write": "#d55e00"}


class Timeline:
    """It keeps the worst value of each step of time, so a long run takes no more memory."""

    def __init__(self, began_at: float, seconds: float) -> None:
        self._began_at = began_at
        self._step_seconds = max(0.25, seconds / MOST_STEPS)
        self._series: defaultdict[str, defaultdict[int, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self._faults: list[Fault] = []

    def add(self, record: Record) -> None:
        step = int((record.at - self._began_at) / self._step_seconds)
        if isinstance(record, Fault):
            self._faults.append(record)
        if not isinstance(record, Read | Attempt):
            return
        kind = "read" if isinstance(record, Read) else "write"
        if record.error and not record.error.startswith("PLAYER_NOT_FOUND"):
            self._series[f"failed {kind}"][step] += 1 / self._step_seconds
            return
        # A read with a write's token waits for an epoch on purpose.
        if isinstance(record, Attempt) or not record.question.after:
            self._raise(kind, step, 1_000 * (record.at - record.sent_at))
        if isinstance(record, Read) and record.answer and not record.question.version:
            lag = 0 if record.answer.revision else record.at - record.answer.as_of
            self._raise("staleness", step, lag)

    def worst(self, name: str) -> float:
        return max(self._series[name].values(), default=0.0)

    def draw(self, file: Path, title: str, violations: Sequence[Violation]) -> None:
        # Slow to import, and not needed to list the scenarios.
        from matplotlib.figure import Figure

        figure = Figure(figsize=(11, 7), layout="constrained")
        figure.suptitle(title)
        latency, staleness, failures = panels = figure.subplots(3, sharex=True)
        for kind, color in _COLORS.items():
            latency.plot(*self._points(kind), ".", color=color, label=f"{kind}s", markersize=4)
            failures.plot(*self._points(f"failed {kind}"), "x", color=color, label=f"{kind}s")
        staleness.plot(*self._points("staleness"), ".", color=_COLORS["read"], markersize=4)
        staleness.axhline(STALE_AFTER_SECONDS, color="grey", linestyle=":", label="marked stale")
        latency.set(ylabel="slowest answer (ms)", yscale="log", ylim=(1, 10_000))
        staleness.set(ylabel="time since as_of (s)", ylim=(0, None))
        failures.set(ylabel="failed calls a second", xlabel="seconds")
        failures.set_ylim(0, max(10, failures.get_ylim()[1]))
        for panel in panels:
            panel.legend(loc="upper right")
            for fault in self._faults:
                span = fault.began_at - self._began_at, fault.at - self._began_at
                panel.axvspan(*span, facecolor="#e69f00", alpha=0.2)
            for violation in violations:
                panel.axvline(violation.at - self._began_at, color="red", linewidth=1)
        for number, fault in enumerate(self._faults if len(self._faults) <= MOST_LABELS else ()):
            place = fault.began_at - self._began_at, 1.02 + 0.08 * (number % 2)
            latency.text(*place, fault.name, transform=latency.get_xaxis_transform(), fontsize=8)
        figure.savefig(file, dpi=90)

    def _raise(self, name: str, step: int, value: float) -> None:
        self._series[name][step] = max(self._series[name].get(step, -math.inf), value)

    def _points(self, name: str) -> tuple[list[float], list[float]]:
        series = self._series[name]
        return [step * self._step_seconds for step in series], list(series.values())
