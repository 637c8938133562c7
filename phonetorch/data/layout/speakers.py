"""Telling a folder's speakers and split from its paths."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from phonetorch.core.errors import InputError, listing, setting
from phonetorch.data.layout.pairing import Pair, plain_folders, stem_of
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.splits import split_named

TIMIT_SPEAKER = re.compile(r"(?:.*/)?(dr[1-8])[/-]([fm])([a-z]{3}\d)")
BUCKEYE_SPEAKER = re.compile(r"(s\d\d)\d\d[ab]")

Folders = tuple[str, ...]


@dataclass(frozen=True)
class Origin:
    """What a recording's path says of it. `rule` is how the speaker was found, in words."""

    speaker: str
    split: str | None
    rule: str
    metadata: dict[str, str] = field(default_factory=dict)


def locate(pairs: list[Pair], options: Options) -> list[Origin | str]:
    """Each recording's origin or, where a guess might leak speakers, the problem in words."""
    try:
        expression = re.compile(options.speaker_pattern) if options.speaker_pattern else None
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"data.speaker_pattern is not a regular expression: {error}.") from None
    people = people_named_like_splits(pairs)
    divided = [_divide(pair.folders, people) for pair in pairs]
    above = {before for before, _, _ in divided}
    # Folders above train/ and test/ that all files share are just the corpus's name.
    levels = [(() if len(above) == 1 else before) + after for before, _, after in divided]
    deepest = max(levels, key=len, default=())
    return [
        _origin(pair, split, folders, deepest, options.speaker_level, expression)
        for pair, (_, split, _), folders in zip(pairs, divided, levels, strict=True)
    ]


def people_named_like_splits(pairs: list[Pair]) -> set[Folders]:
    """Folders such as Val/ and Dev/ that are no deeper than Anna/ beside them, with no train/."""
    depths: dict[Folders, dict[str, int]] = defaultdict(dict)
    for folders in {pair.folders for pair in pairs}:
        for level, name in enumerate(folders):
            siblings = depths[folders[:level]]
            siblings[name] = max(siblings.get(name, 0), len(folders))
    people = set()
    for parent, siblings in depths.items():
        splits = {name: split for name in siblings if (split := split_named(name))}
        others = {depth for name, depth in siblings.items() if name not in splits}
        if "train" not in splits.values():
            people |= {(*parent, name) for name in splits if siblings[name] in others}
    return people


def _divide(folders: Folders, people: set[Folders]) -> tuple[Folders, str | None, Folders]:
    """The folders above the split's, the split, and the folders below."""
    for depth, name in enumerate(folders):
        if (split := split_named(name)) and folders[: depth + 1] not in people:
            return folders[:depth], split, folders[depth + 1 :]
    return (), None, folders


def named_by_setting(corpus: Corpus, options: Options) -> Corpus:
    """For a corpus that lists its audio: the speakers by the setting, if one is given."""
    if not options.speaker_setting or not corpus.utterances:
        return corpus
    paths = [Path(os.path.normpath(u.audio)) for u in corpus.utterances]
    base = corpus.folder
    if not all(path.is_relative_to(base) for path in paths):
        base = Path(os.path.commonpath([path.parent for path in paths]))
    pairs = [Pair(plain_folders(p.relative_to(base).parts[:-1]), stem_of(p), [p]) for p in paths]
    origins = locate(pairs, options)
    named = [(u, o) for u, o in zip(corpus.utterances, origins, strict=True) if type(o) is Origin]
    problems = [origin for origin in origins if isinstance(origin, str)]
    problems += contradictions(corpus.utterances, options)
    return replace(
        corpus,
        utterances=tuple(replace(u, speaker=origin.speaker) for u, origin in named),
        speakers_from=named[0][1].rule if named else "",
        problems=(*corpus.problems, *problems),
    )


def contradictions(utterances: Iterable[Utterance], options: Options) -> list[str]:
    """A setting gives each recording one speaker, which is wrong where the labels name several."""
    named: dict[Path, dict[str, Utterance]] = defaultdict(dict)
    for u in utterances if options.speaker_setting else ():
        if u.speaker:
            named[u.audio].setdefault(u.speaker.casefold(), u)
    problems = []
    for first, *others in (list(own.values()) for own in named.values() if len(own) > 1):
        choice = f", or choose one with {setting('data.tier', first.tier_number)}"
        problems.append(
            f"{first.source}: it names {listing(u.speaker for u in (first, *others))} in "
            f"{first.audio.name}, and {options.speaker_setting} would make them one speaker. "
            f"Leave that setting out{choice * bool(first.tier_number)}."
        )
    return problems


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
    buckeye = BUCKEYE_SPEAKER.fullmatch(pair.stem)
    if buckeye and any(path.suffix == ".phones" for path in pair.labels):
        return Origin(buckeye[1], split, "Buckeye's file names")
    if len(deepest) > 1:
        options = " or ".join(f"data.speaker_level={i} ({x})" for i, x in enumerate(deepest, 1))
        return f"In folders such as {'/'.join(deepest)}, which is the speaker? Set {options}."
    if deepest and not folders:
        return f"{pair.audio[0]}: it lies beside the speakers' folders. Move it into one."
    return Origin("".join(folders), split, "their folders")
