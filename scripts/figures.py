"""Draw the manual's pictures.

    python -m scripts.figures curve          docs/curve.png, from docs/curve.csv
    python -m scripts.figures speed          docs/speed.png, from docs/speed.csv
    python -m scripts.figures report SWEEP   docs/report.png: the top of that sweep's report

The last needs Chromium.
"""

import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import cycle
from pathlib import Path
from statistics import mean

from benchmarks.harness import read_rows
from phonetorch.reporting.figures import COLOURS, MARKERS, plot, saved, styled

DOCS = Path(__file__).parents[1] / "docs"


@styled()
def curve() -> None:
    runs = defaultdict(lambda: defaultdict(list))
    for row in read_rows(DOCS / "curve.csv"):
        runs[row["recipe"]][float(row["minutes"])].append(float(row["accuracy"]))
    axes = plot(7, 3.4)
    axes.set_position(axes.get_position().shrunk(0.62, 1))
    ranked = sorted(runs.items(), key=lambda item: -mean(item[1][max(item[1])]))
    for (recipe, own), colour, marker in zip(ranked, COLOURS, cycle(MARKERS), strict=False):
        minutes = sorted(own)
        axes.plot(minutes, [mean(own[m]) for m in minutes], marker + "-", c=colour, label=recipe)
        lowest, highest = ([end(own[m]) for m in minutes] for end in (min, max))
        axes.fill_between(minutes, lowest, highest, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="Minutes of labelled speech", ylabel="Accuracy, %", xlim=(0, None))
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    (DOCS / "curve.png").write_bytes(saved(axes.figure, "png"))


@styled()
def speed() -> None:
    ratios = defaultdict(list)
    for row in read_rows(DOCS / "speed.csv"):
        if row["peer"]:
            ratios[row["task"]].append(float(row["peer_seconds"]) / float(row["seconds"]))
    axes = plot(7, 0.7 + 0.14 * len(ratios), left=2.6)
    tasks = sorted(ratios, key=lambda task: min(ratios[task]))
    for place, task in enumerate(tasks):
        axes.plot(ratios[task], [place] * len(ratios[task]), "o-", c=COLOURS[0], ms=3, lw=0.7)
    axes.axvline(1, c="black", lw=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the peer, with a dot for each input")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.set_yticks(range(len(tasks)), tasks, size=8)
    axes.set_ylim(-1, len(tasks))
    axes.grid()
    (DOCS / "speed.png").write_bytes(saved(axes.figure, "png"))


def report(sweep: str) -> None:
    quiet = "--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"
    # Chromium's sandbox refuses to start as root.
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with tempfile.TemporaryDirectory() as profile:
        output = f"--screenshot={DOCS / 'report.png'}", "--window-size=1150,620"
        page = Path(sweep, "report.html").resolve(strict=True).as_uri()
        command = ["chromium", *quiet, *as_root, f"--user-data-dir={profile}", *output, page]
        subprocess.run(command, check=True, capture_output=True)


if __name__ == "__main__":
    {"curve": curve, "speed": speed, "report": report}[sys.argv[1]](*sys.argv[2:])
