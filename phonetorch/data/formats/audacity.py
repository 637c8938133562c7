"""Audacity's label tracks: `start<tab>end<tab>label` in seconds."""

import re
from pathlib import Path

from phonetorch.data.formats.lines import TIME, first_lines, read_lines, split_lines, utterance_of
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import number

TIMED_LINE = re.compile(rf" *{TIME} *\t *{TIME} *(\t|$)")


def recognizes(path: Path) -> bool:
    return any(map(TIMED_LINE.match, first_lines(path)[:2]))


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    # A line that starts with a backslash gives frequencies.
    lines = [(n, line) for n, line in read_lines(path, options) if line[0] != "\\"]
    segments = [
        Segment(number(fields[0], path, n), number(fields[1], path, n), " ".join(fields[2:]))
        for n, fields in split_lines(path, lines, "start end label", least=2, separator="\t")
    ]
    return [utterance_of(path, audio, segments, [n for n, _ in lines])]
