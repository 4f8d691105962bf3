"""Draws the plot of docs/performance.md: `python -m bench.report RESULTS.json PICTURE.png`."""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

# A title, the benchmark's part, and our measure and Valkey's.
PANELS = (
    ("Screens in batches", "uuid", "batch_screens", "valkey_batch_screens"),
    ("Durable writes (PostgreSQL)", "writes", "writes_postgres", "valkey_writes"),
    ("Screens, one a call (HTTP)", "uuid", "http_screen", "valkey_single_screens"),
    ("Changes published (offered rate)", "uuid", "changes", "valkey_changes"),
)
RATES = {"per_second": "a second", "per_cpu_second": "a CPU second"}


def main(results_file: str, picture: str) -> None:
    results = json.loads(Path(results_file).read_text())
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, (title, part, ours, theirs) in zip(figure.subplots(2, 2).flat, PANELS, strict=True):
        for offset, name, measure, colour in (
            (0, "rankshard", ours, "#2166ac"),
            (0.4, "Valkey", theirs, "#b0b0b0"),
        ):
            rates = [results[part][measure][rate] for rate in RATES]
            bars = axes.barh([offset, 1 + offset], rates, 0.38, label=name, color=colour)
            axes.bar_label(bars, fmt="{:,.0f}", padding=3)
        axes.set(title=title, xticks=[], yticks=[0.2, 1.2], yticklabels=RATES.values())
        axes.invert_yaxis()
        axes.margins(x=0.22)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
