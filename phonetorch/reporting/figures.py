"""What all plots share: a style, placing labels, and saving. Labels are plain text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from phonetorch.core.errors import printable

DPI = 150
STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "phonetorch",
    # Journals refuse the default, Type 3.
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart. In grey, the markers do that.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
MARKERS = "osD^v"


@contextmanager
def styled() -> Iterator[None]:
    """For drawing and for saving."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def short(label: str, most: int = 12) -> str:
    text = printable(label)
    return text if len(text) <= most else text[: most - 1] + "…"


def plot(width: float, height: float, left: float = 0.6, bottom: float = 0.5) -> Axes:
    """A figure's only axes, with margins in inches."""
    box = left / width, bottom / height, 1 - (left + 0.15) / width, 1 - (bottom + 0.15) / height
    return Figure((width, height), DPI).add_axes(box)


@styled()
def saved(figure: Any, kind: str) -> bytes:
    """As "png", "svg" or "pdf", the same bytes each time."""
    buffer = io.BytesIO()
    if kind == "png":
        (canvas := FigureCanvasAgg(figure)).draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        picture.save(buffer, "png", compress_level=2, dpi=(DPI, DPI))
    else:
        undated = {"Date" if kind == "svg" else "CreationDate": None}
        figure.savefig(buffer, format=kind, dpi=DPI, metadata=undated)
    return buffer.getvalue()


def write_plot(folder: Path, name: str, figure: Any) -> bytes:
    """As SVG and PDF, in the folder's plots/. Returns the SVG."""
    (folder / "plots").mkdir(exist_ok=True)
    (folder / f"plots/{name}.pdf").write_bytes(saved(figure, "pdf"))
    (folder / f"plots/{name}.svg").write_bytes(picture := saved(figure, "svg"))
    return picture


def annotate(
    axes: Axes, notes: list[tuple[str, float, float]], size: float, gap: float, **style: Any
) -> None:
    """Write each text beside its point, where it covers no earlier one."""
    axes.autoscale_view()
    taken: list[tuple[float, float, float]] = []
    for text, x, y in notes:
        px, py = axes.transData.transform((x, y)) * 72 / axes.figure.dpi
        half = 0.32 * size * len(text)
        beside = gap + half if gap else 0
        places = [
            (beside, 0),
            (-beside, 0),
            (0, size),
            (0, -size),
            (beside, size),
            (-beside, -size),
        ]
        free = (
            (dx, dy)
            for dx, dy in places
            if all(abs(px + dx - a) > half + w or abs(py + dy - b) >= size for a, b, w in taken)
        )
        if text and (place := next(free, None)):
            taken.append((px + place[0], py + place[1], half))
            axes.annotate(
                text,
                (x, y),
                place,
                textcoords="offset points",
                size=size,
                ha="center",
                va="center",
                **style,
            )
