"""Kaldi's CTM files: `recording channel start duration label` in seconds."""

from collections import defaultdict
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.formats.lines import split_lines
from phonetorch.data.options import Options
from phonetorch.data.records import Segment
from phonetorch.data.text import number, numbered_lines, read_text


def read_master(path: Path, options: Options) -> dict[str, list[Segment]]:
    """Segments by recording."""
    channel = options.channel_number
    lines = [(n, line) for n, line in numbered_lines(read_text(path)) if line[:2] != ";;"]
    found: dict[str, dict[str, list[Segment]]] = defaultdict(lambda: defaultdict(list))
    for n, fields in split_lines(path, lines, "recording channel start duration label", least=5):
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
