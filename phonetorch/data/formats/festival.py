"""The xlabel format of Festival's .lab files: `end colour label` in seconds, below a # line."""

import re
from pathlib import Path

from phonetorch.data.formats.lines import (
    EXTRA_TEXT,
    Lines,
    extra_text,
    first_lines,
    read_lines,
    split_lines,
    utterance_of,
)
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import number

SEPARATOR = re.compile(r"\s*separator\s+(\S)")


def recognizes(path: Path) -> bool:
    return any(line.strip() == "#" for line in first_lines(path))


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    return [utterance_of(path, audio, *read_segments(path, options))]


def read_segments(path: Path, options: Options) -> tuple[list[Segment], list[int], list[str]]:
    """The segments, their lines, and what was passed over. A label is the first field after the
    colour, and may hold spaces if the header names another separator."""
    header, lines = _divided(read_lines(path, options))
    separator = next((match[1] for _, line in header if (match := SEPARATOR.match(line))), "")
    segments, repairs, start = [], [], 0.0
    for n, (time, _, *rest) in split_lines(path, lines, "end colour label", least=2, most=2):
        end, label = number(time, path, n), "".join(rest).partition(separator or ";")[0].strip()
        if len(fields := label.split()) > 1:
            extra = extra_text(fields)
            label = " ".join([fields[0], *extra]) if separator else fields[0]
            repairs += [EXTRA_TEXT] * bool(extra and not separator)
        segments.append(Segment(start, end, label))
        start = end
    return segments, [n for n, _ in lines], repairs


def _divided(lines: Lines) -> tuple[Lines, Lines]:
    """The header and the rows."""
    mark = next((i for i, (_, line) in enumerate(lines) if line.strip() == "#"), -1)
    return lines[: mark + 1], lines[mark + 1 :]
