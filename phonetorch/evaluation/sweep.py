"""A sweep's folder, read as cells: the runs that differ only in their seed."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.errors import InputError
from phonetorch.evaluation.intervals import LEAST_SPEAKERS_FOR_TEST, paired_tests, speaker_interval

AXES = ("title", "data", "classifier", "features", "pooling", "model", "transform")


@dataclass
class Cell:
    """One combination of settings, over all its seeds.

    Attributes:
        choices: What this cell chose on each axis along which the sweep varies.
        metrics: Of each seed that finished.
        status: What to show for a cell that has no result.
        best: Whether it leads on validation speakers, among the cells scored on the same segments.
        p: Of its difference from that cell on the test speakers, corrected for all comparisons.
        p_alone: The same without the correction.
    """

    choices: dict[str, str]
    record: dict[str, Any]
    folders: list[Path] = field(default_factory=list)
    metrics: list[dict[str, Any]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    status: str = "unfinished"
    best: bool = False
    p: float | None = None
    p_alone: float | None = None

    @property
    def name(self) -> str:
        return " ".join(filter(None, self.choices.values()))

    def mean(self, key: str) -> Any:
        """The mean over seeds of a number or a list of numbers, or None."""
        values = [metrics.get(key) for metrics in self.metrics]
        return np.mean(values, axis=0).tolist() if values and None not in values else None  # type: ignore[arg-type]

    @property
    def spread(self) -> float | None:
        accuracies = [metrics["accuracy"] for metrics in self.metrics]
        return float(np.std(accuracies, ddof=1)) if len(accuracies) > 1 else None

    def by_speaker(self, key: str) -> np.ndarray:
        return np.mean([[s[key] for s in m["speakers"].values()] for m in self.metrics], axis=0)

    @property
    def interval(self) -> tuple[float, float] | None:
        return speaker_interval(self.by_speaker("correct"), self.by_speaker("segments"))


def read_sweep(folder: Path) -> list[Cell]:
    runs = [(path.parent, _json(path)) for path in sorted(folder.glob("*/run.json"))]
    if not runs:
        raise InputError(f"{folder}: there are no runs here. Give the folder of a sweep.")
    runs.sort(key=lambda run: run[1]["number"])
    axes = _varying([record for _, record in runs])
    cells: dict[str, Cell] = {}
    for run, record in runs:
        choices = {axis: _choice(record, axis) for axis in axes}
        cell = cells.setdefault(record["cell"], Cell(choices, record))
        if (run / "failure.txt").exists():
            cell.failures.append((run / "failure.txt").read_text(encoding="utf-8").strip())
        elif (run / "metrics.json").exists():
            cell.folders.append(run)
            cell.metrics.append(_json(run / "metrics.json"))
    _drop_outdated(list(cells.values()))
    _compare([cell for cell in cells.values() if cell.metrics])
    return list(cells.values())


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path}: the file is damaged. Delete its folder and run again.") from None


def _choice(record: dict[str, Any], axis: str) -> str:
    if axis in AXES:
        return str(record["choices"].get(axis) or "")
    return f"{axis}={record['overrides'][axis]}" if axis in record["overrides"] else ""


def _varying(records: list[dict[str, Any]]) -> list[str]:
    """The axes that tell the cells apart. A preset's titles stand for the stages that they set."""
    settings = dict.fromkeys(key for record in records for key in record["overrides"])
    axes = [a for a in (*settings, *AXES) if len({_choice(r, a) for r in records}) > 1]
    if "title" in axes and all(record["choices"]["title"] for record in records):
        named = defaultdict(set)
        for record in records:
            for axis in axes:
                named[axis, record["choices"]["title"]].add(_choice(record, axis))
        axes = [
            a
            for a in axes
            if a == "title" or any(len(v) > 1 for k, v in named.items() if k[0] == a)
        ]
    return axes or ["model"]


def _drop_outdated(cells: list[Cell]) -> None:
    """Forget the runs on a corpus that has been edited since, as a later run on it shows."""
    runs = [(c, folder, m) for c in cells for folder, m in zip(c.folders, c.metrics, strict=True)]
    runs.sort(key=lambda run: (run[1] / "run.json").stat().st_mtime_ns)
    latest = {str(cell.record["settings"]["data"]): m["data_digest"] for cell, _, m in runs}
    for cell, folder, metrics in runs:
        if metrics["data_digest"] != latest[str(cell.record["settings"]["data"])]:
            del cell.metrics[cell.folders.index(folder)]
            cell.folders.remove(folder)
            cell.status = "outdated"


def _compare(cells: list[Cell]) -> None:
    alike = defaultdict(list)
    for cell in cells:
        if cell.mean("validation_accuracy") is not None:
            alike[cell.metrics[0]["test_set"]].append(cell)
    for group in alike.values():
        best = max(group, key=lambda cell: cell.mean("validation_accuracy"))
        best.best = True
        others = [cell for cell in group if cell is not best]
        right = best.by_speaker("correct")
        if others and len(right) >= LEAST_SPEAKERS_FOR_TEST:
            tests = paired_tests(np.array([cell.by_speaker("correct") - right for cell in others]))
            for cell, alone, corrected in zip(others, *tests, strict=True):
                cell.p_alone, cell.p = float(alone), float(corrected)
