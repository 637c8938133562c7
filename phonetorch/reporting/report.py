"""A sweep's report: in the terminal, as CSV and LaTeX, and as one HTML file."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from phonetorch.core.errors import listing, printable
from phonetorch.core.files import write_csv, write_text
from phonetorch.core.folders import Results
from phonetorch.data.trees import phonetic_order
from phonetorch.evaluation.sweep import Cell, read_sweep
from phonetorch.reporting import plots, tables
from phonetorch.reporting.figures import write_plot
from phonetorch.reporting.pages import embedded, page


def report(folder: Path, launch: str | None = None) -> list[str]:
    """Write the report's files and print the grid. Returns the failed cells' messages."""
    cells = read_sweep(folder, launch)
    main = [table for table in (tables.grid(cells), tables.levels(cells)) if table]
    remarks = tables.remarks(cells)
    failed: dict[str, list[str]] = {}
    for cell in cells:
        for message in cell.failures:
            failed.setdefault(message, []).append(cell.name)
    failures = [f"{listing(names, 4)} failed: {message}" for message, names in failed.items()]
    results = Results(folder, "report")
    with results.locked(), results.drafted(keep_earlier=False) as draft:
        write_csv(draft / "results.csv", *tables.csv_rows(cells))
        write_text(draft / "results.tex", "\n".join(map(tables.as_latex, main)))
        write_text(draft / "report.html", _page(folder, draft, cells, main, remarks + failures))
    if any(cell.metrics for cell in cells):
        print("", *map(tables.as_text, main), "\n".join(map(printable, remarks)), sep="\n\n")
        print(f"\nReport: {folder / 'report.html'}, beside results.csv and results.tex")
    return failures


def _page(
    folder: Path, draft: Path, cells: list[Cell], main: list[tables.Table], remarks: list[str]
) -> str:
    done = [cell for cell in cells if cell.metrics]
    points, words = [], tables.wording(cells)
    for cell in done:
        series = next((cell.choices[a] for a in ("title", "model") if a in cell.choices), cell.name)
        remark = " ".join(choice for choice in cell.choices.values() if choice not in series)
        points.append((series, remark, cell.mean("seconds"), words.shown(cell.mean("accuracy"))))

    def kept(name: str, figure: Any) -> str:
        return embedded(write_plot(draft, name, figure), "image/svg+xml")

    classes = max((len(cell.metrics[0]["classes"]) for cell in done), default=0)
    return page(
        "sweep",
        title=folder.name,
        main=main,
        remarks=remarks,
        details=tables.details(cells),
        breakdowns=tables.breakdowns(cells),
        speed=kept("speed", plots.accuracy_against_time(points, words.measure)) if points else None,
        views=[(name, kept(f"view_{n}", x)) for n, (name, x) in enumerate(_views(done), 1)],
        picture_rem=min(16 + 0.6 * classes, 50),
        wording=words,
        pictures=[
            (cell.name, embedded(_picture(cell).read_bytes(), "image/png"))
            for cell in sorted(done, key=lambda cell: not cell.best)
        ],
        commands=dict.fromkeys(cell.record["command"] for cell in cells),
        versions=done[0].metrics[0]["versions"] if done else {},
        settings=[
            (c.name, json.dumps(c.record["settings"], indent=1, ensure_ascii=False)) for c in cells
        ],
    )


def _picture(cell: Cell) -> Path:
    return cell.folders[0] / tables.wording([cell]).picture


def _views(cells: list[Cell]) -> list[tuple[str, Any]]:
    """One picture for each distinct route to the model's input."""
    pictures = {}
    for cell in (cell for cell in cells if (cell.folders[0] / "view.json").exists()):
        view = json.loads((cell.folders[0] / "view.json").read_bytes())
        if view["name"] not in pictures:
            labels = view["labels"]
            picture = plots.view(np.array(view["points"]), labels, phonetic_order(set(labels)))
            pictures[view["name"]] = picture
    return list(pictures.items())
