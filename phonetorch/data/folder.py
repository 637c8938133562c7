"""Reading a folder of recordings and label files, or one such recording."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from phonetorch.data import line_formats, table
from phonetorch.data.audio import read_header
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.pairing import MASTER_SUFFIXES, Pair, is_audio, pair_files, walk
from phonetorch.data.records import Corpus, Segment, Utterance
from phonetorch.data.speakers import Origin, locate
from phonetorch.data.splits import split_named
from phonetorch.data.text import canonical
from phonetorch.data.textgrid import read_textgrid
from phonetorch.data.tiers import phone_tiers, speaker_of, tier_segments, with_words
from phonetorch.errors import InputError, listing

NEEDED = (
    "Each recording needs its segments' times in a file of the same name (TextGrid, .phn, .lab "
    "or Audacity .txt), a .mlf or .ctm file, or a table with audio,start,end,label. phonetorch "
    "does not find boundaries: mark them in Praat or run a forced aligner."
)


def read_folder(root: Path, options: Options) -> Corpus:
    pairs, files = _find(root, options)
    masters = [path for path in files if path.suffix.lower() in MASTER_SUFFIXES]
    check_label_files(root, [*masters, *(p.labels[0] for p in pairs if p.audio and p.labels)])
    problems: list[str] = []
    listed = _read_master_files(files, pairs, options, problems)
    labelled = [pair for pair in pairs if pair.audio and (pair.labels or pair.audio[0] in listed)]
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
            read = list(_read_labels(pair, listed, options))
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
        "Recordings with no labels": [
            p.audio[0] for p in pairs if p.audio and not p.labels and p.audio[0] not in listed
        ],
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
    for path in (p for p in files if p.suffix.lower() in MASTER_SUFFIXES and p.name[0] != "."):
        try:
            entries = (
                line_formats.read_mlf(path)
                if path.suffix.lower() == ".mlf"
                else line_formats.read_ctm(path, options.channel_number)
            )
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
) -> Iterator[Utterance]:
    audio = pair.audio[0]
    if len(pair.labels) > 1:
        raise InputError(
            f"{audio}: {listing(pair.labels)} all label it. Choose with data.annotations=FOLDER."
        )
    source, segments = (pair.labels[0], []) if pair.labels else listed[audio]
    match source.suffix.lower():
        case ".textgrid":
            grid = read_textgrid(source)
            tiers = phone_tiers(grid, source, options.tier, options.usual_tier)
            for index, tier in enumerate(tiers.values(), 1):
                yield Utterance(
                    audio,
                    speaker_of(tier),
                    tuple(tier_segments(grid, tier)),
                    channel=index if options.channel == "tiers" else None,
                    source=source,
                    tier=tier.name,
                )
            return
        case ".phn":
            rate = read_header(audio).sample_rate
            segments = line_formats.read_timit(source, rate)
            words = source.with_suffix(".WRD" if source.suffix.isupper() else ".wrd")
            if words.exists():
                segments = with_words(segments, line_formats.read_timit(words, rate))
        case ".lab":
            segments = line_formats.read_lab(source)
        case ".txt":
            segments = line_formats.read_audacity(source)
    yield Utterance(audio, segments=tuple(segments), source=source)
