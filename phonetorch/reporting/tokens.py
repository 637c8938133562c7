"""The tables that `predict` writes: of tokens, and of rates."""

import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from phonetorch.core.errors import InputError, alternatives, printable
from phonetorch.core.files import csv_text
from phonetorch.data.formats.tiers import PAUSE
from phonetorch.data.records import Corpus, Utterance
from phonetorch.evaluation.coding import Tokens
from phonetorch.evaluation.metrics import is_grouping
from phonetorch.evaluation.rates import Rate, rates
from phonetorch.reporting.summary import percent

CONTEXT = ("word", "previous", "next")
MOST_CHOSEN_GROUPS, MOST_PLOTTED, MOST_SHOWN = 1000, 150, 6
LONGEST_NAME = 200

Columns = dict[str, list]


def places(corpus: Corpus) -> Columns:
    return {
        "audio": [str(u.audio) for u, _ in corpus.rows],
        "start": [s.start for _, s in corpus.rows],
        "end": [s.end for _, s in corpus.rows],
        "speaker": [u.speaker for u, _ in corpus.rows],
        "label": corpus.labels,
    }


def descriptions(corpus: Corpus) -> Columns:
    """Each token's word and neighbours, and then its other metadata and its speaker's."""
    beside = [pair for u in corpus.utterances for pair in _neighbours(u)]
    found = [[""] * len(beside), *map(list, zip(*beside, strict=True))]
    given = {name: corpus.column(name) for name in corpus.columns}
    return dict(zip(CONTEXT, found, strict=True)) | given


def _neighbours(u: Utterance) -> Iterator[tuple[str, str]]:
    before, after = {}, {}
    for first, second in pairwise(sorted((*u.segments, *u.context), key=lambda s: s[:3])):
        if second.start - first.end <= PAUSE:
            after[first[:3]], before[second[:3]] = second.label, first.label
    return ((before.get(s[:3], ""), after.get(s[:3], "")) for s in u.segments)


def with_metadata(columns: dict, metadata: dict) -> Columns:
    """It comes last, and is renamed where it has the name of one of the `columns`."""
    columns = dict(columns)
    for name, values in metadata.items():
        while name in columns:
            name = f"given_{name}"
        columns[name] = values
    return columns


def table(columns: Columns, metadata: Columns, rows: Sequence[int] | None = None) -> str:
    columns = with_metadata(columns, metadata)
    cells = list(zip(*columns.values(), strict=True))
    return csv_text(list(columns), cells if rows is None else [cells[row] for row in rows])


def groupings(described: Columns, metadata: Sequence[str], chosen: Sequence[str]) -> Columns:
    """The chosen columns, and all metadata that has few values."""
    for name in chosen:
        if name not in described:
            raise InputError(f'--by: there is no column "{name}". {alternatives(name, described)}')
        if len(set(described[name])) > MOST_CHOSEN_GROUPS:
            raise InputError(f"--by: {name} has over {MOST_CHOSEN_GROUPS:,} values. Group them.")
    few = [name for name in metadata if name != "speaker" and is_grouping(described[name])]
    return {name: described[name] for name in (*few, *chosen)}


def all_rates(
    tokens: Tokens, voices: list[str], groups: Columns
) -> tuple[list[Rate], dict[str, list[Rate]]]:
    """Those over everyone, and those by each column."""
    found = {name: list(rates(tokens, values, True)) for name, values in groups.items()}
    return list(rates(tokens, [""] * len(voices))), {"speaker": list(rates(tokens, voices))} | found


def rate_tables(
    overall: list[Rate], found: dict[str, list[Rate]], classes: Sequence[str]
) -> dict[Path, str]:
    texts = {}
    for column, own in found.items():
        header = list(with_metadata(dict.fromkeys(("class", *Rate._fields[2:]), ()), {column: ()}))
        rows = ([x.group, classes[x.number], *x[2:]] for x in overall * (column == "speaker") + own)
        texts[_file(column, "csv")] = csv_text([header[-1], *header[:-1]], rows)
    return texts


def plots(found: dict[str, list[Rate]], classes: Sequence[str]) -> dict[Path, bytes]:
    """For each table that has intervals, and neither many classes nor many rows."""
    plotted = {
        column: own
        for column, own in found.items()
        if len(classes) <= MOST_SHOWN and len(own) <= MOST_PLOTTED * len(classes)
        if not all(x.note for x in own)
    }
    if not plotted:
        return {}
    from phonetorch.reporting.figures import saved
    from phonetorch.reporting.run_plots import rate_plot

    figures = {column: rate_plot(own, classes, column) for column, own in plotted.items()}
    return {
        _file(name, kind): saved(x, kind) for name, x in figures.items() for kind in ("svg", "pdf")
    }


def _file(column: str, suffix: str) -> Path:
    plain = "".join(x if x.isalnum() or x in " -_" else quote(x, safe="") for x in column)
    if len(plain.encode()) > LONGEST_NAME:
        plain = f"{plain[: LONGEST_NAME // 4]}_{zlib.crc32(column.encode()):08x}"
    return Path(f"rates.{suffix}" if column == "speaker" else f"rates_by_{plain}.{suffix}")


def summary(overall: list[Rate], classes: Sequence[str]) -> list[str]:
    """A line for each class, if they are few."""
    lines = []
    for x in overall if len(overall) <= MOST_SHOWN else ():
        spread = f"95% interval {percent(x.low)} to {percent(x.high)}"
        spread = f"no interval, since {x.note}" if x.note else spread
        lines.append(f"  {printable(classes[x.number])}: {percent(x.rate)}% ({spread})")
    return lines
