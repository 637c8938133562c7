"""Telling a folder's speakers and split from its paths."""

import re
from dataclasses import dataclass, field

from phonetorch.core.errors import InputError
from phonetorch.data.layout.pairing import Pair
from phonetorch.data.splits import split_named

TIMIT_SPEAKER = re.compile(r"(?:.*/)?(dr[1-8])[/-]([fm])([a-z]{3}\d)")


@dataclass(frozen=True)
class Origin:
    """What a recording's path says of it. `rule` is how the speaker was found, in words."""

    speaker: str
    split: str | None
    rule: str
    metadata: dict[str, str] = field(default_factory=dict)


def locate(pairs: list[Pair], level: int | None, pattern: str | None) -> list[Origin | str]:
    """Each recording's origin or, where a guess might leak speakers, the problem in words."""
    try:
        expression = re.compile(pattern) if pattern else None
    except re.error as error:
        raise InputError(f"data.speaker_pattern is not a regular expression: {error}.") from None
    above = {_divide(pair.folders)[0] for pair in pairs}
    divided = [_divide(pair.folders) for pair in pairs]
    # Folders above train/ and test/ that all files share are just the corpus's name.
    levels = [(() if len(above) == 1 else before) + after for before, _, after in divided]
    deepest = max(levels, key=len, default=())
    return [
        _origin(pair, split, folders, deepest, level, expression)
        for pair, (_, split, _), folders in zip(pairs, divided, levels, strict=True)
    ]


def _divide(folders: tuple[str, ...]) -> tuple[tuple[str, ...], str | None, tuple[str, ...]]:
    """The folders above the split's, the split, and the folders below."""
    for depth, name in enumerate(folders):
        if split := split_named(name):
            return folders[:depth], split, folders[depth + 1 :]
    return (), None, folders


def _origin(
    pair: Pair,
    split: str | None,
    folders: tuple[str, ...],
    deepest: tuple[str, ...],
    level: int | None,
    pattern: re.Pattern[str] | None,
) -> Origin | str:
    if pattern:
        match = pattern.search(pair.stem)
        speaker = match and match[1 if pattern.groups else 0]
        if not speaker:
            return f"{pair.audio[0]}: data.speaker_pattern finds no speaker in this name."
        return Origin(speaker, split, f"the pattern {pattern.pattern} in file names")
    if level:
        if level > len(folders):
            return f"{pair.audio[0]}: data.speaker_level={level} is deeper than this file lies."
        return Origin(folders[level - 1], split, f"the folders at level {level}")
    if timit := TIMIT_SPEAKER.fullmatch("/".join(folders).lower()):
        region, sex, initials = timit.groups()
        return Origin(sex + initials, split, "TIMIT's layout", {"region": region, "sex": sex})
    if len(folders) > 1 and re.fullmatch(r"\d+-\d+-\d+", pair.stem):
        speaker, chapter, _ = pair.stem.split("-")
        if folders[-2:] == (speaker, chapter):
            return Origin(speaker, split, "LibriSpeech's layout")
    if len(deepest) > 1:
        options = " or ".join(f"data.speaker_level={i} ({x})" for i, x in enumerate(deepest, 1))
        return f"In folders such as {'/'.join(deepest)}, which is the speaker? Set {options}."
    if deepest and not folders:
        return f"{pair.audio[0]}: it lies beside the speakers' folders. Move it into one."
    return Origin("".join(folders), split, "their folders")
