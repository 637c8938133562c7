"""What the formats with one segment a line have in common."""

from collections.abc import Iterator
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.core.files import require_regular
from phonetorch.data.records import Segment
from phonetorch.data.text import number

TIME = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
HEAD_BYTES = 4096

# Lines with their numbers.
Lines = list[tuple[int, str]]


def first_lines(path: Path) -> list[str]:
    """Enough of a file to tell a label file from, say, a transcript."""
    require_regular(path)
    with path.open("rb") as file:
        # Dropping zero bytes and the byte-order mark leaves the digits of UTF-16 readable.
        head = file.read(HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    return [line for line in head.splitlines() if line.strip()]


def start_end_label(path: Path, lines: Lines, ticks: int) -> list[Segment]:
    return [
        Segment(number(f[0], path, n) / ticks, number(f[1], path, n) / ticks, "".join(f[2:3]))
        for n, f in split_lines(path, lines, "start end label", least=2)
    ]


def split_lines(
    path: Path, lines: Lines, form: str, least: int, separator: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    for n, line in lines:
        fields = line.split(separator)
        if len(fields) < least:
            raise InputError(f'{path}, line {n}: expected "{form}", found "{line[:60]}".')
        yield n, fields
