"""Label files with one segment a line: TIMIT, HTK, Festival, Audacity and Kaldi's CTM."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from phonetorch.data.records import Segment
from phonetorch.data.text import number, numbered_lines, read_text
from phonetorch.errors import InputError
from phonetorch.files import require_regular

HTK_TICKS = 10_000_000
TIME = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
TIMED_LINE = {
    ".lab": re.compile(rf"\s*{TIME}\s+{TIME}\s+\S"),
    ".txt": re.compile(rf" *{TIME} *\t *{TIME} *(\t|$)"),
}
FESTIVAL_HEADER = re.compile(r"^[ \t]*#[ \t]*$", re.MULTILINE)

Lines = list[tuple[int, str]]


def holds_times(path: Path) -> bool:
    """Whether a .lab or .txt file is a label file and not, say, a transcript."""
    require_regular(path)
    with path.open("rb") as file:
        # Dropping zero bytes and the byte-order mark leaves the digits of UTF-16 readable.
        head = file.read(4096).replace(b"\0", b"").decode("ascii", "ignore")
    lines, suffix = [line for line in head.splitlines() if line.strip()], path.suffix.lower()
    if suffix == ".lab" and any(line.strip() == "#" for line in lines):
        return True
    return any(TIMED_LINE[suffix].match(line) for line in lines[:2])


def read_timit(path: Path, sample_rate: int) -> list[Segment]:
    """`first_sample end_sample label`, as in .phn and .wrd files."""
    return _start_end_label(path, numbered_lines(read_text(path)), sample_rate)


def read_lab(path: Path) -> list[Segment]:
    """Festival's `end colour label` below a # line, or else HTK's `start end label`."""
    text = read_text(path)
    header = FESTIVAL_HEADER.search(text)
    if header is None:
        return _htk(path, numbered_lines(text))
    blanked = "\n" * text.count("\n", 0, header.end()) + text[header.end() :]
    segments, start = [], 0.0
    for n, fields in _fields(path, numbered_lines(blanked), "end colour label", least=2):
        end = number(fields[0], path, n)
        segments.append(Segment(start, end, fields[2] if len(fields) > 2 else ""))
        start = end
    return segments


def read_audacity(path: Path) -> list[Segment]:
    """`start<tab>end<tab>label` in seconds. A line that starts with \\ gives frequencies."""
    lines = [(n, line) for n, line in numbered_lines(read_text(path)) if line[0] != "\\"]
    return [
        Segment(number(fields[0], path, n), number(fields[1], path, n), " ".join(fields[2:]))
        for n, fields in _fields(path, lines, "start end label", least=2, separator="\t")
    ]


def read_mlf(path: Path) -> dict[str, list[Segment]]:
    """HTK's master label file: segments by the recording's path, less its suffix."""
    entries: dict[str, Lines] = {}
    current: Lines | None = None
    for n, line in numbered_lines(read_text(path)):
        line = line.strip()
        if line in ("#!MLF!#", "."):
            current = None
        elif current is not None:
            current.append((n, line))
        elif name := re.fullmatch(r'"(?:\*/)?(.+)\.\w+"', line.replace("\\", "/")):
            if name[1] in entries:
                raise InputError(f"{path}, line {n}: {name[1]} is listed twice.")
            current = entries[str(PurePosixPath(name[1]))] = []
        else:
            raise InputError(f'{path}, line {n}: expected a file name such as "*/a.lab".')
    return {name: _htk(path, lines) for name, lines in entries.items()}


def read_ctm(path: Path, channel: int | None) -> dict[str, list[Segment]]:
    """`recording channel start duration label`: segments by recording."""
    lines = [(n, line) for n, line in numbered_lines(read_text(path)) if line[:2] != ";;"]
    found: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for n, fields in _fields(path, lines, "recording channel start duration label", least=5):
        start = number(fields[2], path, n)
        end = round(start + number(fields[3], path, n), 9)
        found[fields[0]][fields[1]].append(Segment(start, end, fields[4]))
    result = {}
    for name, sides in found.items():
        if len(sides) > 1 and (not channel or channel > len(sides)):
            raise InputError(
                f"{path}: {name} has labels for {len(sides)} channels. Choose one: data.channel=1."
            )
        result[name] = sides[sorted(sides)[channel - 1 if channel and len(sides) > 1 else 0]]
    return result


def _htk(path: Path, lines: Lines) -> list[Segment]:
    # WaveSurfer and others write the same columns in seconds, which shows in the decimals.
    in_seconds = any(re.search("[.,]", time) for _, line in lines for time in line.split()[:2])
    return _start_end_label(path, lines, 1 if in_seconds else HTK_TICKS)


def _start_end_label(path: Path, lines: Lines, ticks: int) -> list[Segment]:
    return [
        Segment(number(f[0], path, n) / ticks, number(f[1], path, n) / ticks, "".join(f[2:3]))
        for n, f in _fields(path, lines, "start end label", least=2)
    ]


def _fields(
    path: Path, lines: Lines, form: str, least: int, separator: str | None = None
) -> Iterator[tuple[int, list[str]]]:
    for n, line in lines:
        fields = line.split(separator)
        if len(fields) < least:
            raise InputError(f'{path}, line {n}: expected "{form}", found "{line[:60]}".')
        yield n, fields
