"""The plots of one run's report, and of rates."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Ellipse

from phonetorch.evaluation.metrics import detections
from phonetorch.evaluation.rates import Rate
from phonetorch.reporting.figures import COLOURS, MARKERS, annotate, plot, short, styled

SQUARE, MOST_LABELS, BINS, CURVE_POINTS = (3.7, 3.5), 80, 10, 400
DIAGONAL: Any = {"color": "#999999", "linestyle": "--", "linewidth": 0.8}


@styled()
def bars(shares: Mapping[str, float], measure: str, mean: float | None = None) -> Any:
    """A bar for each name, in percent. Of very many, only some are labelled."""
    names, every = list(shares), len(shares) // (MOST_LABELS + 1) + 1
    labels, values = [short(name, 18) for name in names], [100 * shares[name] for name in names]
    width = min(max(1.4 + 0.22 * len(names), SQUARE[0]), 10.5)
    room = (width - 0.75) / len(names) * every
    size = min(9.0, 62 * room)
    length = max(map(len, labels)) * size / 105
    turned = length > 0.9 * room
    bottom = 0.2 + (length if turned else 0.15)
    axes = plot(width, 2.3 + bottom, bottom=bottom)
    edges = np.add.outer(np.arange(len(names)), [-0.36, 0.36]).ravel()
    axes.stairs(
        np.c_[values, np.zeros(len(names))].ravel()[:-1], edges, fill=True, color=COLOURS[0]
    )
    if mean is not None:
        axes.axhline(100 * mean, **DIAGONAL | {"color": "black"})
    # Plain texts in place of ticks, of which each costs matplotlib a millisecond to make.
    place: Any = {"ha": "center", "va": "top", "transform": axes.get_xaxis_transform()}
    for i, label in list(enumerate(labels))[::every]:
        axes.text(i, -0.03, label, size=size, rotation=90 * turned, **place)
    axes.set(xticks=[], xlim=(-0.7, len(names) - 0.3), ylabel=measure)
    axes.grid(axis="y")
    return axes.figure


def _square(x: str, y: str) -> Any:
    axes = plot(*SQUARE)
    axes.set(xlim=(-2, 102), ylim=(-2, 102), xlabel=f"{x}, %", ylabel=f"{y}, %")
    axes.grid()
    return axes


@styled()
def calibration(confidence: np.ndarray, right: np.ndarray) -> Any:
    """Each point is a tenth of the segments, with a bar of two standard errors."""
    parts = np.array_split(confidence.argsort(), min(BINS, len(right) // 20 + 1))
    said, true = (np.array([x[part].mean() for part in parts]) for x in (confidence, right))
    errors = 200 * np.sqrt(true * (1 - true) / len(parts[-1]))
    axes = _square("Confidence", "Right")
    axes.plot([0, 100], [0, 100], **DIAGONAL)
    axes.errorbar(
        100 * said, 100 * true, errors, marker="o", ms=4, color=COLOURS[0], elinewidth=0.8
    )
    return axes.figure


@styled()
def curves(scores: np.ndarray, positive: np.ndarray, label: str) -> tuple[Any, Any]:
    """The ROC curve and that of precision and recall, with a dot at a threshold of a half."""
    thresholds, hits, alarms = detections(scores, positive)
    shown = np.unique(np.linspace(0, len(hits) - 1, CURVE_POINTS).astype(int))
    half, name = np.flatnonzero(thresholds >= 0.5)[-1:], short(label)
    recall, false = 100 * hits / hits[-1], 100 * alarms / alarms[-1]
    precision = 100 * hits / (hits + alarms)
    roc = _square(f"Others taken for {name}", f"Recall of {name}")
    roc.plot([0, 100], [0, 100], **DIAGONAL)
    roc.plot(np.r_[0, false[shown]], np.r_[0, recall[shown]], color=COLOURS[0])
    roc.plot(false[half], recall[half], "ko")
    found = _square(f"Recall of {name}", "Precision")
    found.axhline(precision[-1], **DIAGONAL)
    found.plot(recall[shown], precision[shown], color=COLOURS[0])
    found.plot(recall[half], precision[half], "ko")
    return roc.figure, found.figure


@styled()
def vowels(formants: np.ndarray, labels: list[str]) -> Any:
    """F1 and F2, with each class's label at its median, in an ellipse of one standard deviation."""
    axes, points, names = plot(5.4, 4.4, left=0.7), formants[:, ::-1], np.array(labels)
    centres: list[Any] = []
    for number, label in enumerate(sorted(set(labels))):
        own, colour = points[names == label], COLOURS[number % len(COLOURS)]
        axes.plot(*own.T, ".", color=colour, alpha=0.55, ms=5, mew=0)
        centres.append((short(label), *np.median(own, axis=0)))
        if len(own) >= 5:
            sizes, directions = np.linalg.eigh(np.cov(own.T))
            angle = np.degrees(np.arctan2(*directions[::-1, 0]))
            width, height = 2 * np.sqrt(sizes.clip(min=0))
            axes.add_patch(
                Ellipse(centres[-1][1:], width, height, angle=angle, ec=colour, fc="none")
            )
    axes.set(xlabel="F2, Hz", ylabel="F1, Hz")
    axes.xaxis.set_inverted(True)
    axes.yaxis.set_inverted(True)
    backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
    annotate(axes, centres, 11, 0, weight="bold", bbox=backing)
    return axes.figure


@styled()
def rate_plot(rates: Sequence[Rate], classes: Sequence[str], column: str) -> Any:
    """A row for each group, and a mark for each class but the commonest. One without an interval
    is hollow."""
    table = np.array([[x.rate, x.low, x.high] for x in rates], float).reshape(-1, len(classes), 3)
    shown = np.argsort(
        [-sum(x.rate * x.tokens for x in rates[i :: len(classes)]) for i in range(len(classes))]
    )[1:]
    order = table[:, shown[0], 0].argsort(kind="stable")
    names = [short(rates[i * len(classes)].group or "(none)", 20) for i in order]
    height, left = 0.9 + len(names) * (0.08 + 0.1 * len(shown)), 0.5 + 0.08 * max(map(len, names))
    axes = plot(left + 3.6, height + 0.3 * (len(shown) > 1), left, 0.5 + 0.3 * (len(shown) > 1))
    for i, number in enumerate(shown):
        rate, low, high = 100 * table[order, number].T
        rows = np.arange(len(names)) + 0.7 * ((i + 0.5) / len(shown) - 0.5)
        style: Any = {
            "color": COLOURS[i],
            "marker": MARKERS[i],
            "linestyle": "",
            "ms": 4.5,
            "clip_on": False,
        }
        axes.hlines(rows, low, high, COLOURS[i], linewidth=1)
        axes.plot(
            rate[~np.isnan(low)], rows[~np.isnan(low)], label=f" {short(classes[number])}", **style
        )
        axes.plot(rate[np.isnan(low)], rows[np.isnan(low)], mfc="white", **style)
    axes.set_yticks(range(len(names)), names)
    what = short(classes[shown[0]]) if len(shown) == 1 else "Rate"
    axes.set(
        xlabel=f"{what}, % with 95% interval",
        ylabel=short(column, 24),
        ylim=(-0.7, len(names) - 0.3),
    )
    axes.set_xlim(left=0)
    axes.grid(axis="x")
    if len(shown) > 1:
        axes.figure.legend(loc="lower center", ncols=len(shown), handletextpad=0, columnspacing=0.8)
    return axes.figure
