"""A label map in a file: a table of two columns, with or without a header."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from pathlib import Path

from phonetorch.core.errors import InputError, printable
from phonetorch.data.formats import cells
from phonetorch.data.spelling import spelled
from phonetorch.data.text import canonical, numbered_lines, read_text

FIRST_COLUMN = {"label", "phone", "phoneme", "from", "old", "source", "symbol", "original"}
SECOND_COLUMN = {"class", "to", "new", "target", "category", "group", "phone", "phoneme", "label"}
MOST_COLUMNS = 20
# The line with which a file tells Excel its delimiter.
DELIMITER_LINE = re.compile(r'"?sep=.')
# "#" and a class is an entry, and "#" and several words is not.
REMARK = re.compile(r"^# [^\s,;]+ [^\t\n]+$", re.MULTILINE)

Rows = list[tuple[int, list[str]]]


def read_map(path: Path, encoding: str) -> dict[str, str]:
    """Each label's class. An empty class leaves the label out."""
    if path.suffix.lower() in cells.WORKBOOKS:
        raise InputError(f"{path}: a workbook cannot be read. Save the sheet as CSV in UTF-8.")
    first: dict[str, tuple[int, str]] = {}
    for line, (label, group, *_) in _rows(path, read_text(path, encoding)):
        earlier, known = first.setdefault(spelled(label), (line, canonical(group)))
        if known != canonical(group):
            raise InputError(
                f'{path}: lines {earlier} and {line} disagree about "{printable(label)}": '
                f'"{printable(known)}" or "{printable(group)}". Remove one.'
            )
    if not first:
        raise InputError(f"{path}: the map is empty.")
    return {label: group for label, (_, group) in first.items()}


def _rows(path: Path, text: str) -> Rows:
    """The first reading that gives every line a label and a class."""
    text = REMARK.sub("", text)
    lines = text.split("\n")
    if header := cells.find_header(lines, _is_header):
        rows = list(cells.read_cells(path, text, *header))
        # Under a header, further columns are the user's own remarks.
        names = [name.lower() for name in rows[0][1]] if rows else []
        width, order = len(names), _columns(names) or (0, 1)
        rows = [(n, row) for n, row in rows if not _is_header([x.lower() for x in row])]
        rows = [(n, [*(row[i] for i in order if i < len(row)), *row[2:]]) for n, row in rows]
        readings = iter([rows])
    else:
        readings, width = _readings(path, text, above=int(bool(DELIMITER_LINE.match(text)))), 2
    fewest: list[int] = []
    for rows in readings:
        wrong = [n for n, row in rows if len(row) < 2 or not row[0] or any(row[width:])]
        if not wrong:
            return rows
        fewest = min(fewest or wrong, wrong, key=len)
    found = printable(lines[fewest[0] - 1][:60])
    raise InputError(f'{path}, line {fewest[0]}: expected "label class", found "{found}".')


def _is_header(names: list[str]) -> bool:
    return _columns(names) is not None


def _columns(names: list[str]) -> tuple[int, int] | None:
    """Where the label and the class are, if these names are a header."""
    pairs = permutations(range(min(len(names), MOST_COLUMNS)), 2)
    return next(
        ((a, b) for a, b in pairs if names[a] in FIRST_COLUMN and names[b] in SECOND_COLUMN), None
    )


def _readings(path: Path, text: str, above: int) -> Iterator[Rows]:
    """SAMPA's labels may hold commas and quotation marks, so only a .csv file starts with those."""
    commas = path.suffix.lower() == ".csv"
    for delimiter in [*cells.DELIMITERS, None] if commas else ["\t", None, *cells.DELIMITERS[1:]]:
        if delimiter is None:
            lines = numbered_lines(text)[above:]
            yield [(n, [_unquoted(x) for x in line.split()]) for n, line in lines]
        elif delimiter in text:
            with suppress(cells.QuotingError):
                yield list(cells.read_cells(path, text, delimiter, above))


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell
