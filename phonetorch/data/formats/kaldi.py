"""The lists of a Kaldi data folder, each with a key and a value on a line."""

import os
import re
import shlex
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from phonetorch.core.errors import InputError, printable
from phonetorch.data.formats.lines import read_lines
from phonetorch.data.options import Options
from phonetorch.data.text import canonical, number

# The options of a command that decodes a whole file to its output, and does nothing else.
PLAIN_OPTIONS = {
    "sph2pipe": re.compile(r"(?:(?:-f (?:wav|rif|sph)|-[pua]|-c (?P<channel>[12])) )*"),
    "flac": re.compile(r"(?:(?:-[cdsf]+|--(?:stdout|decode|silent|totally-silent)) )*"),
}
LONGEST_PATH = 4096


class Entry(NamedTuple):
    line: int
    value: str


class Stretch(NamedTuple):
    """An utterance's place in its recording. An `end` of None is the recording's."""

    recording: str
    start: float
    end: float | None
    line: int
    channel: int | None = None


def read_list(path: Path, options: Options) -> dict[str, Entry]:
    """Empty if there is no such file."""
    entries: dict[str, Entry] = {}
    for n, line in read_lines(path, options) if path.exists() else []:
        key, *value = map(canonical, line.split(None, 1))
        earlier = entries.setdefault(key, Entry(n, "".join(value)))
        if earlier.value != "".join(value):
            raise InputError(f"{path}: lines {earlier.line} and {n} disagree about {key}.")
    return entries


def read_stretches(path: Path, options: Options) -> dict[str, Stretch]:
    stretches = {}
    for key, (line, value) in read_list(path, options).items():
        if len(fields := value.split()) not in (3, 4):
            raise InputError(f'{path}, line {line}: expected "utterance recording start end".')
        start, end = number(fields[1], path, line), number(fields[2], path, line)
        # Kaldi counts this channel from 0.
        channel = int(number(fields[3], path, line)) + 1 if fields[3:] else None
        if channel is not None and channel < 1:
            raise InputError(f"{path}, line {line}: the channel must be a number from 0.")
        stretches[key] = Stretch(fields[0], start, None if end == -1 else end, line, channel)
    return stretches


def recording_of(path: Path, entry: Entry) -> tuple[Path, int | None]:
    """The audio file and the channel that a line of wav.scp names. A command is never run."""
    place, name, channel = f"{path}, line {entry.line}", entry.value, None
    if name.endswith("|"):
        name, channel = _decoded_file(name[:-1], place)
    if not name or "\0" in name or len(name) > LONGEST_PATH:
        raise InputError(f'{place}: expected "recording path".')
    # Kaldi's paths start from the recipe's folder, which lies somewhere above.
    for base in [*path.parents, Path.cwd()]:
        if os.path.exists(base / name):
            return Path(os.path.abspath(base / name)), channel
    raise InputError(f"{place}: there is no audio file {printable(name)}.")


def _decoded_file(command: str, place: str) -> tuple[str, int | None]:
    try:
        program, *flags, name = shlex.split(command)
    except ValueError:
        program, flags, name = "", [], ""
    pattern = PLAIN_OPTIONS.get(PurePosixPath(program).name)
    if not (match := pattern and pattern.fullmatch("".join(f"{flag} " for flag in flags))):
        raise InputError(
            f'{place}: phonetorch runs no command, such as "{printable(command[:60].strip())}". '
            "It reads only the file in a plain sph2pipe or flac line. Save this command's audio "
            "as a file, and list that."
        )
    channel = match.groupdict().get("channel")
    return name, int(channel) if channel else None
