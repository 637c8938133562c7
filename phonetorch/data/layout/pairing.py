"""Finding a folder's audio and label files, and telling which belong together."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.audio import decoding
from phonetorch.data.formats import elan, known
from phonetorch.data.text import canonical

# Folders that sort files by kind, and so say nothing of speakers.
KIND_FOLDERS = {
    *("wav", "wavs", "flac", "sph", "audio", "sounds", "recordings"),
    *("lab", "labs", "labels", "phn", "textgrid", "textgrids", "alignments", "annotations"),
    *("txt", "text", "texts", "transcript", "transcripts", "transcriptions"),
}
TEXTS = (".lab", ".txt")
# The tables that mark a folder as one that phonetorch wrote.
OUR_TABLES = {"predictions.csv", "alignment.csv"}
VIDEOS = (".mp4", ".mov")


@dataclass
class Pair:
    """The files of one recording, in the order of their formats' preference. `texts` may be
    transcripts."""

    folders: tuple[str, ...]
    stem: str
    audio: list[Path] = field(default_factory=list)
    labels: list[Path] = field(default_factory=list)
    texts: list[Path] = field(default_factory=list)


def walk(root: Path) -> list[Path]:
    """All files below `root`, less hidden ones and the folders that phonetorch wrote."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found, visited = [], set()
    for folder, children, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        ours = bool(OUR_TABLES & set(names)) and folder != str(root)
        if real in visited or (ours and not any(is_audio(Path(name)) for name in names)):
            children.clear()
            continue
        visited.add(real)
        children[:] = sorted(c for c in children if c[0] != "." and c != "__MACOSX")
        base = Path(folder)
        found += [base / name for name in sorted(names) if name[0] != "."]
    return found


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in decoding.SUFFIXES


def pair_files(
    sounds: list[Path], root: Path, others: list[Path], label_root: Path, label_folder: str | None
) -> list[Pair]:
    """Pair audio files below `root` with label files below `label_root`, by relative stem.

    Args:
        label_folder: The name of folders that hold labels, and say nothing of speakers.
    """
    labels = [path for path in others if _may_be_labels(path)]
    located = [(path, path.parts[len(root.parts) : -1]) for path in sounds]
    located += [(path, path.parts[len(label_root.parts) : -1]) for path in labels]
    parallel = _parallel_folders(located) if root == label_root else set()
    groups: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
    for path, parts in located:
        named = (x for n, x in enumerate(parts, 1) if parts[:n] not in parallel)
        folders = plain_folders(name for name in named if name != label_folder)
        groups[folders, stem_of(path).casefold()].append(path)
    pairs = []
    for (folders, _), paths in sorted(groups.items()):
        # SA1.WAV and sa1.phn belong together, but s.wav and S.wav are two recordings.
        cased = len({p.name.casefold() for p in paths}) < len({p.name for p in paths})
        for stem in sorted({stem_of(p) for p in paths}) if cased else [stem_of(paths[0])]:
            own = [path for path in paths if not cased or stem_of(path) == stem]
            pair = Pair(folders, stem, sorted(filter(is_audio, own), key=_rank))
            pair.labels = sorted(filter(known.format_of, own), key=_rank)
            untimed = (p for p in own if p.suffix.lower() in TEXTS and p not in pair.labels)
            pair.texts = sorted(untimed, key=_rank)
            if pair.audio or pair.labels:
                pairs.append(pair)
    return _adopt_strays(pairs)


def _may_be_labels(path: Path) -> bool:
    """Tables and JSON files lie among audio for many other reasons."""
    suffix = path.suffix.lower()
    return bool(known.format_of(path)) if suffix in (".csv", ".json") else suffix in known.SUFFIXES


def _adopt_strays(pairs: list[Pair]) -> list[Pair]:
    """Pair the label files that are left, where only one recording can be meant: those of an ELAN
    file by its link, and those of a flat folder by their stem alone."""
    strays = [pair for pair in pairs if not pair.audio]
    places: dict[tuple[tuple[str, ...], str], list[Pair]] = defaultdict(list)
    for pair in pairs if strays else []:
        for folders in {(), pair.folders} if pair.audio else ():
            places[folders, pair.stem.casefold()].append(pair)
    for stray in strays:
        stems = [stray.stem]
        with suppress(InputError):
            for path in (path for path in stray.labels if path.suffix.lower() == ".eaf"):
                stems += elan.linked_stems(path)
        fits = [places[stray.folders, x] for x in dict.fromkeys(map(str.casefold, stems))]
        owners = [own[0] for own in fits if len(own) == 1 and (stems[1:] or not own[0].labels)]
        for owner in owners:
            owner.labels = sorted([*owner.labels, *stray.labels], key=_rank)
        stray.labels = [] if owners else stray.labels
    return [pair for pair in pairs if pair.audio or pair.labels]


def plain_folders(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(canonical(part) for part in parts if part.lower() not in KIND_FOLDERS)


def stem_of(path: Path) -> str:
    """The name without suffixes, also of SA1.WAV.wav."""
    inner, suffix = os.path.splitext(path.stem)
    return canonical(inner if suffix.lower() in decoding.SUFFIXES else path.stem)


def _rank(path: Path) -> tuple[int, int]:
    return (*decoding.SUFFIXES, *known.SUFFIXES).index(path.suffix.lower()), len(path.name)


def _parallel_folders(located: list[tuple[Path, tuple[str, ...]]]) -> set[tuple[str, ...]]:
    """Sibling folders, whatever their names, of which one has the audio and the rest labels."""
    kinds: dict[tuple[str, ...], dict[str, set[bool]]] = defaultdict(lambda: defaultdict(set))
    # A folder of videos beside that of the audio holds the same recordings.
    filmed = {path for path, _ in located if path.suffix.lower() in VIDEOS}
    if any(is_audio(path) and path not in filmed for path, _ in located):
        located = [entry for entry in located if entry[0] not in filmed]
    for path, parts in located:
        for depth, part in enumerate(parts):
            kinds[parts[:depth]][part].add(is_audio(path))
    return {
        (*parent, name)
        for parent, children in kinds.items()
        if len(children) > 1 and [k for k in children.values() if True in k] == [{True}]
        for name in children
    }
