"""Tables as spreadsheets and editors save them, whatever they hold."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from phonetorch.core.errors import InputError, printable
from phonetorch.core.files import unguarded
from phonetorch.data.formats.lines import first_lines
from phonetorch.data.text import canonical, read_text

SUFFIXES = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
DELIMITERS = "\t;,|"
LINES_ABOVE_HEADER = 20
# What a spreadsheet leaves of a label such as -a or =x.
SPOILT = ("#NAME?", "#ERROR!")


class QuotingError(InputError):
    """The text does not divide into cells."""


def read_cells(
    path: Path, text: str, delimiter: str, above: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with its line number, after the first `above` lines."""
    lines = (match[0] for match in re.finditer(".*\n|.+", text))
    for _ in range(above):
        next(lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    guarded, spoilt = "'" in text, any(mark in text for mark in SPOILT)
    line = 0
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if spoilt and (marks := set(SPOILT) & set(cells)):
                raise InputError(
                    f"{path}, line {reader.line_num + above}: a spreadsheet took a cell for a "
                    f"formula, and left {marks.pop()}. Type it again, after an apostrophe."
                )
            if reader.line_num > line + 1 and any(
                c.count(delimiter) > 2 for c in cells if "\n" in c
            ):
                raise csv.Error("a cell runs over several rows")
            line = reader.line_num
            if any(cells):
                yield reader.line_num + above, list(map(unguarded, cells)) if guarded else cells
    except csv.Error as error:
        long = f"a cell may have {csv.field_size_limit():,} characters at most"
        cause = long if "field limit" in str(error) else error
        raise QuotingError(
            f"{path}, line {line + 1 + above}: {cause}. Is a quotation mark left open? In a label, "
            "write it twice and put quotes around the cell."
        ) from None


def read_rows(
    path: Path, required: Sequence[str], encoding: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header with its line number. Column names are in lower case."""
    text = read_text(path, encoding)
    lines = text.split("\n", LINES_ABOVE_HEADER + 1)[: LINES_ABOVE_HEADER + 1]
    if (found := find_header(lines, lambda names: set(required) <= set(names))) is None:
        raise InputError(
            f"{path}: the table needs a header with the columns {', '.join(required)}. "
            f'It begins "{printable(lines[0][:80])}".'
        )
    rows = read_cells(path, text, *found)
    header = [canonical(name).lower() for name in next(rows)[1]]
    if twice := {name for name in header if name and header.count(name) > 1}:
        raise InputError(f'{path}: two columns are named "{twice.pop()}".')
    if not set(required) <= set(header):
        raise InputError(f"{path}: a quotation mark in the header is out of place.")
    least = max(map(header.index, required)) + 1
    for line, cells in rows:
        if cells[0].lower() == header[0] and [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]) or len(cells) < least:
            raise InputError(
                f"{path}, line {line}: {len(cells)} values under {len(header)} columns. "
                f'Put quotes around a value that holds "{found[0]}".'
            )
        cells += [""] * (len(header) - len(cells))
        yield line, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def find_header(lines: list[str], fits: Callable[[list[str]], bool]) -> tuple[str, int] | None:
    """The delimiter, and the number of lines above the first whose names fit."""
    for above, line in enumerate(lines[: LINES_ABOVE_HEADER + 1]):
        for delimiter in DELIMITERS:
            if fits([canonical(name).strip('" ').lower() for name in line.split(delimiter)]):
                return delimiter, above
    return None


def has_columns(path: Path, required: Sequence[str]) -> bool:
    return find_header(first_lines(path), lambda names: set(required) <= set(names)) is not None
