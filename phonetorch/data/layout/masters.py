"""Master files, which label many recordings, and the audio that each of their entries means."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from phonetorch.core.errors import InputError, listing
from phonetorch.data.audio import decoding
from phonetorch.data.formats.known import MASTER_FORMATS
from phonetorch.data.layout.advice import path_setting
from phonetorch.data.layout.pairing import Pair, stem_of
from phonetorch.data.options import Options
from phonetorch.data.records import Utterance
from phonetorch.data.text import canonical


@dataclass
class Listed:
    """The utterances by their audio, and the entries for which there is none."""

    utterances: dict[Path, list[Utterance]] = field(default_factory=dict)
    strays: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_masters(paths: list[Path], pairs: list[Pair], options: Options) -> Listed:
    # The recordings by their stem with each of their folders, and with none.
    places = defaultdict(list)
    for pair in pairs if paths else []:
        for folder in {"", *pair.folders} if pair.audio else ():
            places[folder, pair.stem.casefold()].append(pair)
    folders = {folder for folder, _ in places} - {""}
    listed = Listed()
    for path in paths:
        try:
            for name, read in MASTER_FORMATS[path.suffix.lower()].read(path, options).items():
                if audio := _audio_of(path, name, places, folders):
                    _add(listed, path, audio, read)
                else:
                    listed.strays.append(Path(f"{path}:{name}"))
        except InputError as error:
            listed.problems.append(str(error))
    return listed


def _add(listed: Listed, path: Path, audio: Path, read: list[Utterance]) -> None:
    if audio in listed.utterances:
        other = listed.utterances[audio][0].source
        if other == path:
            raise InputError(f"{path}: two of its entries label {audio}. Remove one.")
        raise InputError(
            f"{path}: {other} labels the same audio. Choose one, as in "
            f"{path_setting('data.annotations', max(path, other or path, key=_size))}."
        )
    listed.utterances[audio] = [replace(u, audio=audio) for u in read]


def _size(path: Path) -> int:
    """A file of phones is larger than one of words."""
    return path.stat().st_size


def _audio_of(
    path: Path, name: str, places: dict[tuple[str, str], list[Pair]], folders: set[str]
) -> Path | None:
    *named, stem = canonical(name).split("/")
    stem = stem_of(Path(f"{stem}.x")) if stem.lower().endswith(decoding.SUFFIXES) else stem
    known = [folder for folder in named if folder in folders]
    fits = places[known[-1] if known else "", stem.casefold()]
    if len(fits) > 1:
        fits = places[path.parent.name, stem.casefold()] if not known else fits
        fits = fits or places["", stem.casefold()]
        for near in known:
            fits = [pair for pair in fits if near in pair.folders] or fits
        fits = [pair for pair in fits if pair.stem == stem] or fits
    if len(fits) > 1:
        raise InputError(f'{path}: "{name}" could be any of {listing(p.audio[0] for p in fits)}.')
    return fits[0].audio[0] if fits else None
