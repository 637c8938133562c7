"""Finding a folder's audio and label files, and telling which belong together."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.audio import decoding
from phonetorch.data.formats import known
from phonetorch.data.text import canonical

# Folders that sort files by kind, and so say nothing of speakers.
KIND_FOLDERS = {
    *("wav", "wavs", "flac", "sph", "audio", "sounds", "recordings"),
    *("lab", "labs", "labels", "phn", "textgrid", "textgrids", "alignments", "annotations"),
}


@dataclass
class Pair:
    """The files of one recording, the preferred ones first."""

    folders: tuple[str, ...]
    stem: str
    audio: list[Path] = field(default_factory=list)
    labels: list[Path] = field(default_factory=list)


def walk(root: Path) -> list[Path]:
    """All files below `root`, less hidden ones and the folders that phonetorch wrote."""

    def unreadable(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found, visited = [], set()
    for folder, children, names in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        ours = "predictions.csv" in names and folder != str(root)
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


def pair_files(sounds: list[Path], root: Path, others: list[Path], label_root: Path) -> list[Pair]:
    """Pair audio files below `root` with label files below `label_root`, by relative stem."""
    labels = [path for path in others if path.suffix.lower() in known.SUFFIXES]
    located = [(path, path.parts[len(root.parts) : -1]) for path in sounds]
    located += [(path, path.parts[len(label_root.parts) : -1]) for path in labels]
    parallel = _parallel_folders(located) if root == label_root else set()
    groups: dict[tuple[tuple[str, ...], str], list[Path]] = defaultdict(list)
    for path, parts in located:
        folders = tuple(
            canonical(part)
            for depth, part in enumerate(parts, 1)
            if part.lower() not in KIND_FOLDERS and parts[:depth] not in parallel
        )
        groups[folders, _stem(path).casefold()].append(path)
    pairs = []
    for (folders, _), paths in sorted(groups.items()):
        # SA1.WAV and sa1.phn belong together, but s.wav and S.wav are two recordings.
        cased = len({p.name.casefold() for p in paths}) < len({p.name for p in paths})
        for stem in sorted({_stem(p) for p in paths}) if cased else [_stem(paths[0])]:
            own = [path for path in paths if not cased or _stem(path) == stem]
            pair = Pair(folders, stem, sorted(filter(is_audio, own), key=_rank))
            pair.labels = _best_labels([path for path in own if not is_audio(path)])
            if pair.audio or pair.labels:
                pairs.append(pair)
    return pairs


def _stem(path: Path) -> str:
    """The name without suffixes, also of SA1.WAV.wav."""
    inner, suffix = os.path.splitext(path.stem)
    return canonical(inner if suffix.lower() in decoding.SUFFIXES else path.stem)


def _rank(path: Path) -> tuple[int, int]:
    return (*decoding.SUFFIXES, *known.SUFFIXES).index(path.suffix.lower()), len(path.name)


def _best_labels(paths: list[Path]) -> list[Path]:
    for suffix in known.SUFFIXES:
        found = [path for path in paths if path.suffix.lower() == suffix and known.format_of(path)]
        if found:
            return found
    return []


def _parallel_folders(located: list[tuple[Path, tuple[str, ...]]]) -> set[tuple[str, ...]]:
    """Sibling folders, whatever their names, of which one has the audio and the rest labels."""
    kinds: dict[tuple[str, ...], dict[str, set[bool]]] = defaultdict(lambda: defaultdict(set))
    for path, parts in located:
        for depth, part in enumerate(parts):
            kinds[parts[:depth]][part].add(is_audio(path))
    return {
        (*parent, name)
        for parent, children in kinds.items()
        if len(children) > 1 and [k for k in children.values() if True in k] == [{True}]
        for name in children
    }
