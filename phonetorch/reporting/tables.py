"""A sweep's tables, as rows of text that the terminal, LaTeX and HTML all render."""

import re
from dataclasses import dataclass
from typing import Any

from phonetorch.core.errors import printable
from phonetorch.evaluation.intervals import LEAST_SPEAKERS_FOR_TEST
from phonetorch.evaluation.sweep import Cell
from phonetorch.reporting.summary import percent, scored
from phonetorch.reporting.wording import Wording, wording_of

LEVEL = 0.05


@dataclass(frozen=True)
class Table:
    """The first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]


def wording(cells: list[Cell]) -> Wording:
    return wording_of(next((cell.metrics[0] for cell in cells if cell.metrics), {}))


def entry(cell: Cell | None) -> str:
    if cell is None or not cell.metrics:
        return "" if cell is None else "failed" if cell.failures else cell.status
    spread = "" if cell.spread is None else f" ± {percent(cell.spread)}"
    return percent(wording([cell]).shown(cell.mean("accuracy"))) + spread + " *" * cell.best


def grid(cells: list[Cell]) -> Table:
    """Accuracy, with the last axis across if there are several."""
    *down, across = cells[0].choices
    measure = wording(cells).measure

    def row_name(cell: Cell) -> str:
        return " ".join(filter(None, (cell.choices[axis] for axis in down)))

    placed = {(row_name(cell), cell.choices[across]): cell for cell in cells}
    if not down or len(placed) < len(cells):
        return Table(
            f"{measure}, %", ["", measure.lower()], [[cell.name, entry(cell)] for cell in cells]
        )
    rows, columns = (list(dict.fromkeys(key[i] for key in placed)) for i in (0, 1))
    body = [[row, *(entry(placed.get((row, column))) for column in columns)] for row in rows]
    return Table(f"{measure}, %", ["", *columns], body)


def levels(cells: list[Cell]) -> Table | None:
    done = [cell for cell in cells if cell.metrics]
    rates = [cell.mean("levels") or [] for cell in done]
    if not any(rates):
        return None
    rows = [
        [f"level {i + 1}", *(percent(own[i]) if i < len(own) else "" for own in rates)]
        for i in range(max(map(len, rates)))
    ]
    rows.append(["mean of levels", *(percent(cell.mean("mean_of_levels")) for cell in done)])
    rows.append(["end to end", *(percent(cell.mean("accuracy")) for cell in done)])
    title = "Accuracy at each level, given the true parent, %"
    return Table(title, ["", *(cell.name for cell in done)], rows)


def details(cells: list[Cell]) -> Table:
    rows, words = [], wording(cells)
    for cell in sorted((c for c in cells if c.metrics), key=lambda c: -c.mean("accuracy")):
        interval = (
            " to ".join(map(percent, words.shown_interval(cell.interval))) or "too few speakers"
        )
        shares = [
            *map(cell.mean, words.details.values()),
            words.shown(cell.mean("validation_accuracy")),
        ]
        tests = ["" if p is None else f"{p:.3f}" for p in (cell.p_alone, cell.p)]
        seconds = f"{cell.mean('seconds'):.1f}"
        rows.append([cell.name, entry(cell), interval, *map(percent, shares), *tests, seconds])
    header = ["", words.measure.lower(), "95% interval", *words.details, "validation"]
    return Table("Each cell, in %", [*header, "p against *", "corrected p", "seconds"], rows)


def breakdowns(cells: list[Cell]) -> list[Table]:
    """Recall by class, and accuracy by speaker and by each kind of metadata."""
    done = [cell for cell in cells if cell.metrics]

    def table(title: str, key: str, *path: str) -> Table:
        def part(metrics: Any) -> Any:
            for step in path:
                metrics = metrics.get(step, {})
            return metrics

        def mean(cell: Cell, name: str) -> str:
            found = [
                part(m)[name][key]
                for m in cell.metrics
                if key in part(m).get(name, {}) and part(m)[name]["segments"]
            ]
            return percent(wording(cells).shown(sum(found) / len(found))) if found else ""

        names = dict.fromkeys(name for cell in done for name in part(cell.metrics[0]))
        rows = [[name, *(mean(cell, name) for cell in done)] for name in names]
        return Table(title, ["", *(cell.name for cell in done)], rows)

    groups = dict.fromkeys(name for cell in done for name in cell.metrics[0]["groups"])
    measure, _, (title, key), *_ = wording(cells)
    return [
        table(f"{title}, %", key, "classes"),
        table(f"{measure} by speaker, %", "accuracy", "speakers"),
        *(table(f"{measure} by {name}, %", "accuracy", "groups", name) for name in groups),
    ]


def remarks(cells: list[Cell]) -> list[str]:
    """What was scored, and what the comparison does and does not show."""
    done = [cell for cell in cells if cell.metrics]
    firsts = {cell.metrics[0]["test_set"]: cell.metrics[0] for cell in done}
    lines = [f"{scored(metrics)}." for metrics in firsts.values()]
    if len(firsts) > 1:
        lines.append("Only cells that were scored on the same segments are compared.")
    if any(cell.spread is not None for cell in done):
        lines.append("± is the standard deviation over seeds.")
    for best in (cell for cell in done if cell.best):
        first = best.metrics[0]
        rivals = [
            c for c in done if c is not best and c.metrics[0]["test_set"] == first["test_set"]
        ]
        lines.append(f"* {best.name} is the best on validation speakers.")
        if rivals and first.get("folds", 1) > 1:
            lines.append("Those are test speakers of other folds, so its figure is not blind.")
        speakers = len(first["speakers"])
        tested = [cell for cell in rivals if cell.p is not None]
        if rivals and speakers < LEAST_SPEAKERS_FOR_TEST:
            lines.append(f"Too few test speakers ({speakers}) to tell the cells apart.")
        elif tested:
            level = [cell.name for cell in tested if (cell.p or 0) > LEVEL]
            lines.append(f"Not significantly different from it: {', '.join(level) or 'none'}.")
    return lines


def csv_rows(cells: list[Cell]) -> tuple[list[str], list[list[object]]]:
    means = ["balanced_accuracy", "macro_f1", "validation_accuracy", "calibration_error", "seconds"]
    means += ["error_rate", *wording(cells).details.values()] * wording(cells).errors
    means += ["auc"] * any("auc" in metrics for cell in cells for metrics in cell.metrics)
    depth = max(len(cell.mean("levels") or []) for cell in cells)
    means += ["mean_of_levels"] * (depth > 0)
    settings = [axis for axis in cells[0].choices if axis not in cells[0].record["choices"]]
    axes = [
        axis for axis in cells[0].record["choices"] if any(c.record["choices"][axis] for c in cells)
    ]
    header = [
        *axes,
        *settings,
        "status",
        "accuracy",
        "accuracy_sd",
        "interval_low",
        "interval_high",
    ]
    header += ["p_against_best", "p_uncorrected", "best", "segments", "seeds", *means]
    header += [*(f"level_{i + 1}" for i in range(depth)), "folder"]
    rows = []
    for cell in cells:
        row: list[object] = [cell.record["choices"][axis] for axis in axes]
        row += [cell.record["overrides"].get(axis) for axis in settings]
        row.append("done" if cell.metrics else "failed" if cell.failures else cell.status)
        if cell.metrics:
            row += [cell.mean("accuracy"), cell.spread, *(cell.interval or (None, None))]
            row += [cell.p, cell.p_alone, cell.best, cell.metrics[0]["segments"], len(cell.metrics)]
            row += [
                *map(cell.mean, means),
                *[*(cell.mean("levels") or []), *[None] * depth][:depth],
            ]
            row.append(cell.folders[0].name)
        rows.append(row + [None] * (len(header) - len(row)))
    return header, rows


def as_text(table: Table) -> str:
    rows = [[printable(text) for text in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n  ".join([table.title, *lines])


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    special = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    special |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    special |= {"[": "{[}", "*": "{*}"} | {c: "\\" + c for c in "&%$#_{}"}

    def escaped(text: str) -> str:
        return re.sub(".", lambda match: special.get(match[0], match[0]), printable(text))

    header, *rows = (" & ".join(map(escaped, row)) + r" \\" for row in (table.header, *table.rows))
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    lines = [f"% {printable(table.title)}", opening, r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
