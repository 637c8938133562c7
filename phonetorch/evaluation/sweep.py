"""A sweep's folder, read as cells: the runs that differ only in their seed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.core.errors import InputError
from phonetorch.core.files import read_json
from phonetorch.core.folders import Results
from phonetorch.evaluation.intervals import LEAST_SPEAKERS_FOR_TEST, paired_tests, speaker_interval
from phonetorch.evaluation.journal import Journal

RECORD_KEYS = {"cell", "number", "command", "choices", "overrides", "settings"}
# Those of these that a run wrote go into the report.
REPORTED = {"metrics.json", "view.json", "confusion.png", "errors.png"}
MODEL_FILE = "model.safetensors"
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


@dataclass
class _Run:
    """A cell's folder. With neither `metrics` nor a `failure`, `status` says why."""

    folder: Path
    record: dict[str, Any]
    metrics: dict[str, Any] | None = None
    failure: str | None = None
    status: str = "unfinished"


def read_sweep(folder: Path, launch: str | None = None) -> list[Cell]:
    """The cells, with the failures of one launch: by default the latest."""
    journal = Journal(folder)
    runs = _drop_outdated(list(_read_runs(journal, launch)), journal.inputs())
    if not runs:
        raise InputError(f"{folder}: there are no runs here. Give the folder of a sweep.")
    runs.sort(key=lambda run: run.record["number"])
    axes = _varying([run.record for run in runs])
    cells: dict[str, Cell] = {}
    for run in runs:
        choices = {axis: _choice(run.record, axis) for axis in axes}
        cell = cells.setdefault(run.record["cell"], Cell(choices, run.record, status=run.status))
        # A command that was refused takes nothing from the result of an earlier one.
        if run.failure and (launch or not run.metrics):
            cell.failures.append(run.failure)
        if run.metrics:
            cell.folders.append(run.folder)
            cell.metrics.append(run.metrics)
    _compare([cell for cell in cells.values() if cell.metrics])
    return list(cells.values())


def _read_runs(journal: Journal, launch: str | None) -> Iterator[_Run]:
    attempts = journal.attempts()
    launch = launch or max((attempt["launch"] for attempt in attempts.values()), default=None)
    names = {path.parent.name for path in journal.sweep.glob("*/run.json")}
    for name in sorted(names | attempts.keys()):
        folder, attempt = journal.sweep / name, attempts.get(name, {})
        run = _Run(folder, attempt.get("record") or read_json(folder / "run.json"))
        if not run.record.keys() >= RECORD_KEYS:
            if Results(folder).ledger().get("run.json"):
                raise InputError(f"{folder}/run.json is damaged. Run its sweep again.")
            continue
        # A cell that failed in an earlier launch has been run again since, or is no longer wanted.
        tried = attempt.get("launch") == launch
        if tried:
            # A sweep of format 1 has no launches.
            run.failure = attempt.get("failure") if launch else _failure_of_format_1(folder)
        if (folder / "metrics.json").exists():
            run.metrics = _whole_metrics(folder)
            run.status = "done" if run.metrics else "damaged"
            if run.metrics and run.metrics["accuracy"] is None:
                run.metrics, run.status = None, "unscored"
        elif not (tried and (run.failure or folder.exists())):
            continue
        yield run


def _failure_of_format_1(folder: Path) -> str | None:
    path = folder / "failure.txt"
    return path.read_text(encoding="utf-8").strip() if path.is_file() else None


def _whole_metrics(folder: Path) -> dict[str, Any] | None:
    results, metrics = Results(folder), read_json(folder / "metrics.json")
    if results.ledger():
        # A model that was deleted to save room leaves the figures as they were.
        models = [path.name for path in folder.glob(MODEL_FILE)]
        return (
            metrics if results.owns("metrics.json", *REPORTED & results.names(), *models) else None
        )
    readable = read_json(folder / "view.json") and (folder / "confusion.png").is_file()
    return metrics if readable and "data_digest" in metrics else None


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


def _drop_outdated(runs: list[_Run], noted: dict[str, str]) -> list[_Run]:
    """Forget the results of inputs that have changed since, as a later attempt on them shows."""

    def inputs(run: _Run) -> dict[str, str]:
        assert run.metrics
        format_1 = {"code": "", str(run.record["settings"]["data"]): run.metrics["data_digest"]}
        return run.metrics.get("inputs", format_1)

    done = [run for run in runs if run.metrics]
    done.sort(key=lambda run: (run.folder / "metrics.json").stat().st_mtime_ns)
    latest = {name: digest for run in done for name, digest in inputs(run).items()} | noted
    for run in done:
        if not inputs(run).items() <= latest.items():
            run.metrics, run.status = None, "outdated"

    # A release with other settings names the same cell's folder differently.
    def asked(run: _Run) -> str:
        return str([run.record["choices"], run.record["overrides"]])

    current = {asked(run): run.record["cell"] for run in runs if run.status != "outdated"}
    return [
        run
        for run in runs
        if run.status != "outdated" or current.get(asked(run)) in (None, run.record["cell"])
    ]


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
