"""HTK's .lab files and master label files: `start end label` in units of 100 ns."""

import re
from pathlib import Path, PurePosixPath

from phonetorch.core.errors import InputError
from phonetorch.data.formats.lines import TIME, Lines, first_lines, start_end_label
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import numbered_lines, read_text

TICKS = 10_000_000
TIMED_LINE = re.compile(rf"\s*{TIME}\s+{TIME}\s+\S")


def recognizes(path: Path) -> bool:
    return any(map(TIMED_LINE.match, first_lines(path)[:2]))


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    segments = _segments(path, numbered_lines(read_text(path)))
    return [Utterance(audio, segments=tuple(segments), source=path)]


def read_master(path: Path, options: Options) -> dict[str, list[Segment]]:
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
    return {name: _segments(path, lines) for name, lines in entries.items()}


def _segments(path: Path, lines: Lines) -> list[Segment]:
    # WaveSurfer and others write the same columns in seconds, which shows in the decimals.
    in_seconds = any(re.search("[.,]", time) for _, line in lines for time in line.split()[:2])
    return start_end_label(path, lines, 1 if in_seconds else TICKS)
