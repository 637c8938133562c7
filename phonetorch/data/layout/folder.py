"""Reading a folder of recordings and label files, or one such recording."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonetorch.core.errors import InputError, listing
from phonetorch.data.formats import table
from phonetorch.data.formats.known import MASTER_FORMATS, format_of
from phonetorch.data.layout.pairing import Pair, is_audio, pair_files, walk
from phonetorch.data.layout.speakers import Origin, locate
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Segment, Utterance
from phonetorch.data.splits import split_named
from phonetorch.data.text import canonical

NEEDED = (
    "Each recording needs its segments' times in a file of the same name (TextGrid, .phn, .lab "
    "or Audacity .txt), a .mlf or .ctm file, or a table with audio,start,end,label. phonetorch "
    "does not find boundaries: mark them in Praat or run a forced aligner."
)


def read_folder(root: Path, options: Options) -> Corpus:
    pairs, files = _find(root, options)
    masters = [path for path in files if path.suffix.lower() in MASTER_FORMATS]
    check_label_files(root, [*masters, *(p.labels[0] for p in pairs if p.audio and p.labels)])
    problems: list[str] = []
    listed = _read_master_files(files, pairs, options, problems)
    bare = {p.audio[0] for p in pairs if p.audio and not p.labels and p.audio[0] not in listed}
    unwanted = set() if options.unlabelled else bare
    labelled = [pair for pair in pairs if pair.audio and pair.audio[0] not in unwanted]
    if not labelled and not problems:
        tables = [p for p in files if p.parent == root and p.suffix.lower() in table.SUFFIXES]
        tables = [p for p in tables if p.name != "predictions.csv" and table.holds_segments(p)]
        if len(tables) == 1:
            return table.read_table(tables[0])
        if tables:
            raise InputError(f"{root}: name one of its tables: {listing(tables)}.")
        found = "no audio has labels" if any(p.audio for p in pairs) else "there is no audio"
        if pairs and not any(p.audio for p in pairs):
            raise InputError(
                f"{root}: there is no audio. Give its folder, with data.annotations={root}."
            )
        raise InputError(f"{root}: {found}. {NEEDED}")

    utterances, rules = [], set()
    unnamed: list[str] = []
    origins = locate(labelled, options.speaker_level, options.speaker_pattern)
    for pair, origin in zip(labelled, origins, strict=True):
        try:
            read = _read_labels(pair, listed, options)
        except InputError as error:
            problems.append(str(error))
            continue
        if isinstance(origin, str):
            if not all(u.speaker for u in read):
                (unnamed if options.purpose == "predict" else problems).append(origin)
            origin = Origin("", None, "")
        for u in read:
            rules.add("the tiers' names" if u.speaker else origin.rule)
            speaker = u.speaker or origin.speaker
            utterances.append(
                replace(u, speaker=speaker, split=origin.split, metadata=origin.metadata)
            )

    if root.is_dir() and options.purpose == "train":
        filled = {split_named(part) for pair in labelled for part in pair.folders}
        problems += [
            f"{folder}: this split holds no labelled recording."
            for folder in sorted(root.iterdir())
            if folder.is_dir() and split_named(folder.name) not in {None, *filled}
        ]
    left_out = {
        "Recordings with no labels": sorted(unwanted),
        "Label files with no audio": [p.labels[0] for p in pairs if not p.audio],
        "Twins of other audio files": [path for p in labelled for path in p.audio[1:]],
    }
    notes = [f"The speaker column is left empty. {why.rstrip('.')}" for why in unnamed[:1]]
    for what, paths in left_out.items():
        if names := [path.relative_to(root) if root in path.parents else path for path in paths]:
            notes.append(f"{what} are left out ({len(names):,}): {listing(names, 5)}")
    rule = " and ".join(sorted(rules - {""}))
    return Corpus(root, tuple(utterances), rule, tuple(notes), tuple(problems))


def _find(root: Path, options: Options) -> tuple[list[Pair], list[Path]]:
    """The recordings at `root`, and the files among which labels were looked for."""
    folder = root if root.is_dir() else root.parent
    label_root = Path(options.annotations) if options.annotations else folder
    if not label_root.is_dir():
        raise InputError(f"{label_root}: there is no such folder of annotations.")
    files = walk(root) if root.is_dir() else [p for p in sorted(folder.iterdir()) if p.is_file()]
    others = walk(label_root) if options.annotations else files
    pairs = pair_files(list(filter(is_audio, files)), folder, others, label_root)
    if not root.is_dir():
        pairs = [pair for pair in pairs if root in (*pair.audio, *pair.labels)]
        for pair in pairs:
            pair.audio = [root] if root in pair.audio else pair.audio
    return pairs, others


def _read_master_files(
    files: list[Path], pairs: list[Pair], options: Options, problems: list[str]
) -> dict[Path, tuple[Path, list[Segment]]]:
    """What .mlf and .ctm files say of each audio file, and which of them says it."""
    by_stem = defaultdict(list)
    for pair in pairs:
        if pair.audio:
            by_stem[pair.stem].append(pair)
    listed: dict[Path, tuple[Path, list[Segment]]] = {}
    for path in (p for p in files if p.suffix.lower() in MASTER_FORMATS and p.name[0] != "."):
        try:
            entries = MASTER_FORMATS[path.suffix.lower()](path, options)
            for name, segments in entries.items():
                *folders, stem = canonical(name).split("/")
                fits = by_stem[stem]
                if len(fits) > 1:
                    near = folders[-1] if folders else path.parent.name
                    fits = [pair for pair in fits if near in pair.folders] or fits
                if len(fits) > 1:
                    twins = listing(pair.audio[0] for pair in fits)
                    raise InputError(f'{path}: "{name}" could be any of {twins}.')
                if not fits:
                    pairs.append(Pair((), stem, labels=[Path(f"{path}:{name}")]))
                elif listed.setdefault(fits[0].audio[0], (path, segments))[0] != path:
                    other = listed[fits[0].audio[0]][0]
                    raise InputError(f"{path}: {other} labels the same audio. Move one away.")
        except InputError as error:
            problems.append(str(error))
    return listed


def _read_labels(
    pair: Pair, listed: dict[Path, tuple[Path, list[Segment]]], options: Options
) -> list[Utterance]:
    audio = pair.audio[0]
    if len(pair.labels) > 1:
        raise InputError(
            f"{audio}: {listing(pair.labels)} all label it. Choose with data.annotations=FOLDER."
        )
    if not pair.labels:
        source, segments = listed.get(audio, (None, []))
        return [Utterance(audio, segments=tuple(segments), source=source)]
    known = format_of(pair.labels[0])
    assert known is not None
    return list(known.read(pair.labels[0], audio, options))
