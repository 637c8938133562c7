"""What the formats with one segment a line have in common."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from phonetorch.core.errors import InputError, printable
from phonetorch.core.files import require_regular
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Trace, Utterance
from phonetorch.data.text import number, numbered_lines, read_text

TIME = r"[-+]?[\d.,]++(?:[eE][-+]?\d++)?"
NUMBER = re.compile(TIME)
HEAD_BYTES = 2**14
EXTRA_TEXT = "Rows have more text after their label, which is no part of it"

# Lines with their numbers.
Lines = list[tuple[int, str]]


def read_lines(path: Path, options: Options) -> Lines:
    return numbered_lines(read_text(path, options.encoding))


def first_lines(path: Path) -> list[str]:
    """Enough of a file, in any encoding, to tell a label file from, say, a transcript."""
    require_regular(path)
    try:
        with path.open("rb") as file:
            # Dropping zero bytes and the byte-order mark leaves the digits of UTF-16 readable.
            head = file.read(HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    return [line for line in head.splitlines() if line.strip()]


def split_lines(
    path: Path, lines: Lines, form: str, least: int, separator: str | None = None, most: int = -1
) -> Iterator[tuple[int, list[str]]]:
    """Each line's fields. With `most`, that many are split off, and the rest stays whole."""
    for n, line in lines:
        fields = line.split(separator, most)
        if len(fields) < least:
            raise _unexpected(path, n, line, form)
        yield n, fields


def _unexpected(path: Path, n: int, line: str, form: str) -> InputError:
    return InputError(f'{path}, line {n}: expected "{form}", found "{printable(line[:60])}".')


def timed_rows(path: Path, lines: Lines) -> list[tuple[float, float, list[str]]]:
    """`start end label ...` as the two numbers and the other fields, of which there is one or more.

    In a line whose columns are set off by tabs, the label may hold spaces.
    """
    rows = []
    for n, line in lines:
        fields = line.split()
        if len(fields) < 2:
            raise _unexpected(path, n, line, "start end label")
        others = fields[2:] or [""]
        if len(others) > 1 and line.count("\t") >= 2:
            cell, _, further = line.split(None, 2)[2].partition("\t")
            if not any(map(NUMBER.fullmatch, cell.split()[1:])):
                others = [cell, *further.split()]
        rows.append((number(fields[0], path, n), number(fields[1], path, n), others))
    return rows


def extra_text(fields: Sequence[str]) -> list[str]:
    """What follows a row's label, less the scores."""
    return [field for field in fields[1:] if not NUMBER.fullmatch(field)]


def utterance_of(
    path: Path,
    audio: Path,
    segments: Sequence[Segment],
    lines: Sequence[int],
    repairs: Sequence[str] = (),
) -> Utterance:
    trace = Trace(lines, repairs=repairs)
    return Utterance(audio, segments=tuple(segments), source=path, trace=trace)


def companion(path: Path, suffix: str) -> Path | None:
    """The file of the same stem with this suffix, in either case."""
    return next((p for s in (suffix, suffix.upper()) if (p := path.with_suffix(s)).exists()), None)
