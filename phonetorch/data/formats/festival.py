"""Festival's .lab files: `end colour label` in seconds, below a # line."""

import re
from pathlib import Path

from phonetorch.data.formats.lines import first_lines, split_lines
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import number, numbered_lines, read_text

HEADER = re.compile(r"^[ \t]*#[ \t]*$", re.MULTILINE)


def recognizes(path: Path) -> bool:
    return any(HEADER.match(line) for line in first_lines(path))


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    text = read_text(path)
    header = HEADER.search(text)
    header_lines = text.count("\n", 0, header.end()) + 1 if header else 0
    lines = [(n, line) for n, line in numbered_lines(text) if n > header_lines]
    segments, start = [], 0.0
    for n, fields in split_lines(path, lines, "end colour label", least=2):
        end = number(fields[0], path, n)
        segments.append(Segment(start, end, fields[2] if len(fields) > 2 else ""))
        start = end
    return [Utterance(audio, segments=tuple(segments), source=path)]
