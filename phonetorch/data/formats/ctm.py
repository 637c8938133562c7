"""Kaldi's CTM files: `recording channel start duration label` in seconds."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.channels import channel_named
from phonetorch.data.formats.lines import read_lines, split_lines, utterance_of
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance
from phonetorch.data.text import number


def read_master(path: Path, options: Options) -> dict[str, list[Utterance]]:
    """The labels by recording, an utterance for each side."""
    lines = [(n, line) for n, line in read_lines(path, options) if line[:2] != ";;"]
    found: dict[tuple[str, str], dict[int, Segment]] = defaultdict(dict)
    for n, fields in split_lines(path, lines, "recording channel start duration label", least=5):
        start = number(fields[2], path, n)
        end = round(start + number(fields[3], path, n), 9)
        found[fields[0], fields[1]][n] = Segment(start, end, fields[4])
    channels = _channels({side: min(rows) for (_, side), rows in found.items()}, path, options)
    result = defaultdict(list)
    for (name, side), rows in sorted(found.items()):
        utterance = utterance_of(path, path, list(rows.values()), list(rows))
        result[name].append(replace(utterance, channel=channels[side]))
    return result


def _channels(sides: dict[str, int], path: Path, options: Options) -> dict[str, int | None]:
    """Each side's channel, from the sides and a line in which each stands."""
    channels = {
        side: int(side) + 1 if "0" in sides and side in ("0", "1") else channel_named(side)
        for side in sides
    }
    # Tools write the first side where they know of no other, so that alone overrules no setting.
    # As a number it is a mere default, which says nothing.
    if len(sides) == 1 and set(channels.values()) <= {1, None}:
        stated = sides.keys() <= {"A", "a"} and not (options.channel or options.usual_channel)
        return channels if stated else dict.fromkeys(sides)
    for side, channel in channels.items():
        if channel is None:
            raise InputError(f'{path}, line {sides[side]}: "{side}" is no channel. Write A or B.')
    return channels
