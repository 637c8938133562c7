"""One run's report and plots, from the files in its folder."""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phonetorch.core.files import read_json, unguarded, write_text
from phonetorch.core.folders import MARKER, Results
from phonetorch.evaluation.boundary_errors import TOLERANCE
from phonetorch.reporting import plots, run_plots
from phonetorch.reporting.figures import write_plot
from phonetorch.reporting.pages import page
from phonetorch.reporting.summary import percent, summarize
from phonetorch.reporting.suspects import with_audio
from phonetorch.reporting.tables import Table
from phonetorch.reporting.wording import wording_of

MOST_SUSPECTS = 12
THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
SCREEN_DPI = 96


class Plot(NamedTuple):
    name: str
    title: str
    remark: str
    figure: Any

    @property
    def pixels(self) -> int:
        return round(self.figure.get_figwidth() * SCREEN_DPI)


def report_run(folder: Path, sound: bool = False) -> Path:
    """Returns the page's path."""
    results = Results(folder, "page")
    with Results(folder).locked(), results.drafted(keep_earlier=False) as draft:
        metrics = {"task": "classify"} | read_json(folder / MARKER)
        drawn, tables, suspects = [], [], []
        if metrics["accuracy"] is not None:
            drawn, tables = list(_plots(metrics, folder)), list(_tables(metrics))
        if metrics["task"] == "classify":
            more, thresholds = _of_predictions(metrics, list(_rows(folder / "predictions.csv")))
            drawn, tables = [*drawn[:1], *more, *drawn[1:]], thresholds + tables
            suspects = with_audio(list(islice(_rows(folder / "suspects.csv"), MOST_SUSPECTS)))
        pictures = {plot.name: write_plot(draft, plot.name, plot.figure) for plot in drawn}
        parts = {"plots": drawn, "pictures": pictures, "tables": tables, "suspects": suspects}
        about = {
            "title": folder.name,
            "summary": summarize(metrics),
            "versions": metrics["versions"],
        }
        write_text(draft / "report.html", page("run", sound=sound, **parts, **about))
    return folder / "report.html"


def _rows(path: Path) -> Iterator[dict[str, str]]:
    """None, if the user has removed the file."""
    if path.is_file():
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from ({k: unguarded(x) for k, x in row.items()} for row in csv.DictReader(file))


def _plots(metrics: dict[str, Any], folder: Path) -> Iterator[Plot]:
    words, view = wording_of(metrics), read_json(folder / "view.json")
    if "confusion" in metrics:
        remark = "Each row shows what its class was taken for."
        yield Plot("confusions", words.pictures, remark, plots.confusions(metrics["confusion"]))
    else:
        errors = np.array([float(x["error_ms"] or "nan") for x in _rows(folder / "boundaries.csv")])
        yield Plot("errors", words.pictures, "", plots.boundary_errors(errors, TOLERANCE))
    if "formants" in view:
        figure = run_plots.vowels(np.array(view["formants"]), view["labels"])
        remark = "At the midpoints of some tokens. An ellipse reaches one standard deviation."
        yield Plot("vowels", "Formants", remark, figure)
    if lost := sorted(metrics.get("importance", {}).items(), key=lambda item: -item[1]):
        remark = (
            "When one is shuffled among test tokens. Inputs that say the same cover for each other."
        )
        yield Plot(
            "inputs", "Which inputs matter", remark, run_plots.bars(dict(lost), "Points lost")
        )

    def bars(groups: dict[str, Any], key: str, ranked: bool = False) -> Any:
        shares = [(name, words.shown(x[key])) for name, x in groups.items() if x["segments"]]
        shares = sorted(shares, key=lambda item: item[1]) if ranked else shares
        return run_plots.bars(dict(shares), "%", words.shown(metrics["accuracy"]))

    remark = f"The dashed line is the figure for all {words.unit}."
    yield Plot("classes", words.by_class[0], remark, bars(metrics["classes"], words.by_class[1]))
    voices = {_voice(name, metrics): x for name, x in metrics["speakers"].items()}
    yield Plot("speakers", f"{words.measure} by speaker", remark, bars(voices, "accuracy", True))


def _voice(name: str, metrics: dict[str, Any]) -> str:
    """An unknown speaker goes by a recording's path, which must not be passed on."""
    return name if metrics["speakers_known"] else "/".join(Path(name).parts[-2:])


def _of_predictions(metrics: dict[str, Any], rows: list[dict]) -> tuple[list[Plot], list[Table]]:
    """Calibration and, for two classes, what each threshold does for the rarer."""
    if not rows:
        return [], []
    confidence = np.array([float(row["confidence"]) for row in rows])
    figure = run_plots.calibration(
        confidence, np.array([x["label"] == x["predicted"] for x in rows])
    )
    drawn = [Plot("calibration", "Calibration", "On the diagonal, confidences come true.", figure)]
    if "auc" not in metrics:
        return drawn, []
    rare = min(metrics["classes"], key=lambda label: metrics["classes"][label]["segments"])
    # Rounding must not take a label across a half.
    confidence = confidence.clip(min=0.50001)
    scores = np.where([row["predicted"] == rare for row in rows], confidence, 1 - confidence)
    positive = np.array([row["label"] == rare for row in rows])
    (roc, found), remark = (
        run_plots.curves(scores, positive, rare),
        "The dot is a threshold of 0.5.",
    )
    drawn += [Plot("roc", f"ROC: AUC {metrics['auc']:.3f}", remark, roc)]
    drawn += [Plot("precision_recall", "Precision and recall", remark, found)]

    def figures(taken: np.ndarray) -> list[str]:
        precision = positive[taken].mean() if taken.any() else None
        return list(map(percent, (taken[positive].mean(), precision, (taken == positive).mean())))

    body = [[f"{least:g}", *figures(scores >= least)] for least in THRESHOLDS]
    return drawn, [
        Table(f"Thresholds for {rare}, %", ["from", "recall", "precision", "accuracy"], body)
    ]


def _tables(metrics: dict[str, Any]) -> Iterator[Table]:
    words = wording_of(metrics)

    def table(title: str, groups: dict[str, Any]) -> Table:
        keys = [
            x for x in ("accuracy", "recall", "precision", "f1") if x in next(iter(groups.values()))
        ]
        header = [words.measure.lower() if key == "accuracy" else key for key in keys]
        rows = [
            [
                name or "(none)",
                f"{x['segments']:,}",
                *(percent(words.shown(x[key])) for key in keys),
            ]
            for name, x in groups.items()
        ]
        return Table(f"By {title}, %", ["", words.unit, *header], rows)

    yield table("class", metrics["classes"])
    yield table("speaker", {_voice(name, metrics): x for name, x in metrics["speakers"].items()})
    yield from (table(name, groups) for name, groups in metrics["groups"].items())
