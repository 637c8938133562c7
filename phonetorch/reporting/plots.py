"""The plots that sweeps, runs and TensorBoard share."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from phonetorch.core.errors import printable
from phonetorch.reporting.figures import COLOURS, DPI, MARKERS, annotate, saved, short, styled

MOST_LABELS = 150


def confusion_png(confusion: dict[str, Any]) -> bytes:
    return saved(confusions(confusion), "png")


@styled()
def confusions(confusion: dict[str, Any]) -> Figure:
    """Each row shows, in percent, what its class was taken for."""
    counts = np.array(confusion["counts"])
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(min=1)
    labels = [short(label) for label in confusion["labels"]] * (len(counts) <= MOST_LABELS)
    count, longest = len(counts), max(map(len, labels), default=1)
    side = min(max(0.14 * count, 3.0), 14.0)
    size = min(9.0, 47 * side / count)
    margin = 0.4 + longest * size / 100
    width, height = margin + side + 0.95, margin + side + 0.1
    figure = Figure((width, height), DPI)
    # Plain texts in place of ticks, of which each costs matplotlib a millisecond to make.
    axes = figure.add_axes((margin / width, margin / height, side / width, side / height))
    axes.set_axis_off()
    colours = matplotlib.colormaps["Blues"]
    # On a square-root scale the rare confusions stay visible.
    paint = colours(np.sqrt(shares / 100))[..., :3]
    edges = np.arange(count + 1) - 0.5
    axes.imshow(paint, interpolation="none")
    axes.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]])
    if count > 16:
        # Rules lead the eye from a cell to its labels.
        for rule in axes.hlines, axes.vlines:
            rule(edges[5:-1:5], edges[0], edges[-1], "#c8c8c8", linewidth=0.4)
    pad = 0.5 + 0.04 * count / side
    turned = 90 if longest * size / 100 > 0.85 * side / count else 0
    for i, label in enumerate(labels):
        axes.text(-pad, i, label, size=size, ha="right", va="center_baseline")
        axes.text(i, count - 1 + pad, label, size=size, ha="center", va="top", rotation=turned)
    for i, j in np.argwhere(shares >= 0.5) if count <= 16 else []:
        colour = "white" if shares[i, j] > 40 else "black"
        axes.text(
            j,
            i,
            f"{shares[i, j]:.0f}",
            size=7 if count > 6 else 10,
            ha="center",
            va="center",
            color=colour,
        )
    middle = margin + side / 2
    figure.text(middle / width, 0.08 / height, "Predicted", ha="center")
    figure.text(0.08 / width, middle / height, "Given label", va="center", rotation=90)
    box = (margin + side + 0.15) / width, (middle - 1.2) / height, 0.12 / width, 2.4 / height
    bar = figure.add_axes(box)
    bar.set_axis_off()
    steps = np.linspace(0, 1, 65)
    bar.imshow(steps[::-1, None], colours, aspect="auto", interpolation="none", extent=(0, 1, 0, 1))
    for tick in 0, 5, 25, 50, 100:
        bar.text(1.4, (tick / 100) ** 0.5, str(tick), size=8, va="center")
    bar.text(4.4, 0.5, "% of the given label", rotation=90, va="center", size=8)
    return figure


@styled()
def boundary_errors(errors: np.ndarray, tolerance: int) -> Figure:
    """A histogram of boundary errors in milliseconds. The outer bars hold all that lie beyond."""
    edges = np.arange(-5 * tolerance, 5 * tolerance + 1, tolerance / 4)
    counts = np.histogram(errors[np.isfinite(errors)].clip(edges[0], edges[-1]), edges)[0]
    figure = Figure((5.0, 3.0), DPI)
    axes = figure.add_axes((0.13, 0.17, 0.83, 0.78))
    axes.axvspan(-tolerance, tolerance, color="#e6e6e6")
    axes.stairs(100 * counts / len(errors), edges, fill=True, color=COLOURS[0])
    axes.set(xlabel="Found less given time, ms", ylabel="% of the boundaries")
    return figure


@styled()
def accuracy_against_time(
    points: Sequence[tuple[str, str, float, float]], measure: str = "Accuracy"
) -> Figure:
    """Points are a series (the legend's entry), a remark, seconds and accuracy."""
    figure = Figure((7.2, 3.8))
    axes = figure.add_axes((0.09, 0.13, 0.7, 0.83))
    for number, series in enumerate(dict.fromkeys(point[0] for point in points)):
        own = np.array([(s, 100 * a) for name, _, s, a in points if name == series])
        style: Any = {
            "color": COLOURS[number % len(COLOURS)],
            "marker": MARKERS[number % len(MARKERS)],
        }
        axes.plot(*own.T, linestyle="", label=f" {printable(series)[:24]}", **style)
    axes.set(xscale="log", xlabel="Seconds to fit and score", ylabel=f"{measure}, %")
    axes.margins(0.12)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    annotate(axes, [(printable(remark), s, 100 * a) for _, remark, s, a in points], 7, 5)
    return figure


@styled()
def view(points: np.ndarray, labels: list[str], groups: dict[str, str]) -> Figure:
    """Segments in a transform's first two dimensions, with each label at its class's centre."""
    names, flat = np.array(labels), not points[:, 1].any()
    if len(groups) <= len(MARKERS):
        groups = {label: f" {short(label)}" for label in groups}
    if flat:
        points = np.c_[points[:, 0], np.random.default_rng(0).random(len(points))]
    figure = Figure((4.6, 4.2))
    axes = figure.add_axes((0.07, 0.16, 0.91, 0.82), xticks=[], yticks=[])
    for number, group in enumerate(dict.fromkeys(groups.values())):
        own = np.isin(names, [label for label in groups if groups[label] == group])
        colour = COLOURS[number % len(COLOURS)]
        marker = MARKERS[number % len(MARKERS)]
        axes.plot(*points[own].T, marker, color=colour, alpha=0.45, ms=3, mew=0, label=group)
    low, high = np.percentile(points, [0.5, 99.5], axis=0) + np.array([[-1e-6], [1e-6]])
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set(xlabel="First dimension", ylabel="Spread at random" if flat else "Second dimension")
    if len(set(groups.values())) > 1:
        place: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.06), "ncols": 4}
        axes.legend(fontsize=7.5, markerscale=2, handletextpad=0, **place)
    centres: list[Any] = [(short(c), *np.median(points[names == c], axis=0)) for c in groups]
    annotate(axes, centres, 8, 0, weight="bold")
    return figure
