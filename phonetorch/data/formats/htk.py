"""HTK's and HTS's label files and master label files: `start end label` in units of 100 ns."""

import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import MAX_HOURS
from phonetorch.data.formats import contexts
from phonetorch.data.formats.lines import (
    EXTRA_TEXT,
    TIME,
    Lines,
    extra_text,
    first_lines,
    read_lines,
    timed_rows,
    utterance_of,
)
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.spelling import PAUSES
from phonetorch.data.text import wrong_encoding

TICKS = 10_000_000
TIMED_LINE = re.compile(rf"\s*+{TIME}\s++{TIME}\s++\S")
DECIMALS = re.compile(r"\s*+(?:\S++\s++)?[^\s.,]*+[.,]")
FILE_NAME = re.compile(r"""(["']?)(?:\*/?)*+(.+)\.\w+\1""")
# Further transcriptions of the same recording follow this line.
ALTERNATIVE = "///"
QUOTED = re.compile(r"""(["'])(.+)\1""")
ESCAPE = re.compile(r"""((?:\\[0-3][0-7][0-7])++)|\\(["'\\])""")
# HVite writes a state as "s2" with its phone beside the first, or as "aa[2]".
STATE = re.compile(r"s(\d{1,3})|(.+)\[(\d{1,3})\]")
JOINED = "Rows of HMM states are joined into their phones"
REDUCED = "Labels that name their neighbours too are read as their centre phones"


class Row(NamedTuple):
    """`extra` is what follows the label, such as the word that begins there."""

    start: float
    end: float
    label: str
    extra: list[str]
    line: int


def recognizes(path: Path) -> bool:
    return any(map(TIMED_LINE.match, first_lines(path)[:2]))


def master_has_times(path: Path) -> bool:
    """A master label file may hold transcripts alone."""
    return any(map(TIMED_LINE.match, first_lines(path)))


def read(path: Path, audio: Path, options: Options) -> list[Utterance]:
    return [_utterance(path, audio, read_lines(path, options), options)]


def read_master(path: Path, options: Options) -> dict[str, list[Utterance]]:
    """HTK's master label file: the labels by the recording's path, less its suffix."""
    entries = _entries(path, options)
    return {name: [_utterance(path, path, lines, options)] for name, lines in entries.items()}


def read_master_transcripts(path: Path, options: Options) -> dict[str, str]:
    """The same for one that has a word on each line, and no times."""
    try:
        return {
            name: " ".join(_label_and_extra(line.split(), options)[0] for _, line in lines)
            for name, lines in _entries(path, options).items()
        }
    except UnicodeError:
        raise wrong_encoding(str(path), b"", options.encoding) from None


def _entries(path: Path, options: Options) -> dict[str, Lines]:
    entries: dict[str, Lines] = {}
    current: Lines | None = None
    for n, line in read_lines(path, options):
        line = line.strip()
        if line in ("#!MLF!#", "."):
            current = None
        elif current is not None:
            current.append((n, line))
        elif match := FILE_NAME.fullmatch(_file_name(line, options)):
            if (name := str(PurePosixPath(match[2]))) in entries:
                raise InputError(f"{path}, line {n}: {name} is listed twice.")
            current = entries[name] = []
        else:
            raise InputError(f'{path}, line {n}: expected a file name such as "*/a.lab".')
    return entries


def _file_name(line: str, options: Options) -> str:
    """A backslash parts folders where there is no slash, and else begins an escape."""
    with suppress(UnicodeError):
        line = _unescaped(line, options) if "/" in line else line
    return line.replace("\\", "/")


def _utterance(path: Path, audio: Path, lines: Lines, options: Options) -> Utterance:
    lines = list(takewhile(lambda line: line[1].strip() != ALTERNATIVE, lines))
    timed = timed_rows(path, lines)
    # WaveSurfer and others write the same columns in seconds, which shows in the decimals.
    decimals = any(DECIMALS.match(line) for _, line in lines)
    in_seconds = decimals and max(end for _, end, _ in timed) <= MAX_HOURS * 3600
    unit = 1 if in_seconds else TICKS
    rows = []
    for (start, end, fields), (n, _) in zip(timed, lines, strict=True):
        try:
            rows.append(Row(start / unit, end / unit, *_label_and_extra(fields, options), n))
        except UnicodeError:
            raise wrong_encoding(f"{path}, line {n}", b"", options.encoding) from None
    repairs = []
    if phones := _joined_states(rows):
        rows, repairs = phones, [JOINED] * len(rows)
    labels = [row.label for row in rows]
    if contexts.in_context(labels):
        labels = list(map(contexts.centre, labels))
        repairs += [REDUCED] * len(rows)

    segments = []
    metadata: dict[str, str] = {}
    for row, label in zip(rows, labels, strict=True):
        if row.extra:
            repairs.append(EXTRA_TEXT)
            metadata = {} if in_seconds else {"word": row.extra[0]}
        elif label in PAUSES:
            metadata = {}
        segments.append(Segment(row.start, row.end, label, metadata))
    return utterance_of(path, audio, segments, [row.line for row in rows], repairs)


def _label_and_extra(fields: list[str], options: Options) -> tuple[str, list[str]]:
    """A quotation mark that is not closed is part of the label, as SAMPA's stress mark is."""
    if len(fields) == 1:
        return _unescaped(_unquoted(fields[0]), options), []
    if (quote := fields[0][0]) in "\"'":
        closing = next((i for i, field in enumerate(fields) if field[-1] == quote), 0)
        fields = [" ".join(fields[: closing + 1]), *fields[closing + 1 :]]
    label, *extra = (_unescaped(_unquoted(x), options) for x in [fields[0], *extra_text(fields)])
    return label, extra


def _unquoted(text: str) -> str:
    match = QUOTED.fullmatch(text)
    return match[2] if match else text


def _unescaped(text: str, options: Options) -> str:
    """Only HTK's own escapes count, since X-SAMPA and Praat have other uses for a backslash."""

    def meaning(match: re.Match[str]) -> str:
        if not match[1]:
            return match[2]
        content = bytes(int(code, 8) for code in match[1].split("\\")[1:])
        return content.decode(options.encoding)

    return ESCAPE.sub(meaning, text) if "\\" in text else text


def _joined_states(rows: list[Row]) -> list[Row]:
    """The phones, if all the rows are states."""
    phones: list[Row] = []
    previous: tuple[str | None, int] = None, 0
    for row in rows:
        if not (state := STATE.fullmatch(row.label)):
            return []
        name, number = state[2], int(state[1] or state[3])
        goes_on = name == previous[0] and number > previous[1] if name else not row.extra
        previous = name, number
        if goes_on and phones:
            phones[-1] = phones[-1]._replace(end=row.end)
        elif goes_on:
            return []
        else:
            label = name or row.extra[0]
            phones.append(row._replace(label=label, extra=row.extra[label in row.extra[:1] :]))
    return phones
