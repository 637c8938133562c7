"""Reading a folder of recordings and label files, or one such recording."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from phonetorch.core.errors import InputError, left_out, listing
from phonetorch.data.formats import cells, known, table
from phonetorch.data.formats.tiers import TierError
from phonetorch.data.layout import advice, kaldi, speakers, transcripts
from phonetorch.data.layout.labelling import read_labels, tier_problems
from phonetorch.data.layout.masters import Listed, read_masters
from phonetorch.data.layout.pairing import OUR_TABLES, Pair, is_audio, pair_files, walk
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.splits import split_named

TWINS = "Twins of other audio files"
BY_LABELS = "the names in the label files"


def read_folder(root: Path, options: Options) -> Corpus:
    folder = root if root.is_dir() else root.parent
    pairs, files, label_files = _find(root, folder, options)
    if options.audio_only and (recordings := [pair for pair in pairs if pair.audio]):
        corpus = _read_pairs(root, recordings, lambda pair: [Utterance(pair.audio[0])], options)
        twins = [path.name for pair in recordings for path in pair.audio[1:]]
        return replace(corpus, notes=(*corpus.notes, *left_out({TWINS: twins})))
    masters = [
        path
        for path in filter(known.is_master, label_files)
        if known.MASTER_FORMATS[path.suffix.lower()].has_times(path)
    ]
    check_label_files(root, [*masters, *(p.labels[0] for p in pairs if p.audio and p.labels)])
    has_own_labels = any(pair.audio and pair.labels for pair in pairs)
    if not has_own_labels and (lists := kaldi.lists(root, files)):
        return speakers.named_by_setting(kaldi.read_kaldi(folder, lists, masters, options), options)

    listed = read_masters(masters, pairs, options)
    if not (root.is_dir() or known.is_master(root)):
        listed.strays.clear()
    labelled = [p for p in pairs if p.audio and (p.labels or p.audio[0] in listed.utterances)]
    paired = set(map(id, labelled))
    unpaired = [pair for pair in pairs if id(pair) not in paired]
    cause = advice.why_unpaired(folder, unpaired, listed.strays, [*files, *label_files], options)
    wanted = [pair for pair in pairs if pair.audio] if options.transcripts else labelled
    tabled = options.transcripts and not labelled and _tables(root, files, options)
    if tabled or not (wanted or listed.problems):
        return _without_labels(root, pairs, files + label_files, cause, options)

    read = partial(_read_pair, listed=listed, options=options)
    if options.transcripts:
        texts = transcripts.read_lists(label_files, options)
        read = partial(_read_transcribed, listed=listed, texts=texts, options=options)
    corpus = _read_pairs(root, wanted, read, options)
    corpus = replace(corpus, files=tuple(path for pair in wanted for path in pair.texts))
    sources = {u.source for u in corpus.utterances}
    passed = [path for p in labelled for path in p.labels if len(p.labels) > 1]
    passed += [listed.utterances[p.audio[0]][0].source or root for p in _both(labelled, listed)]
    unused = {
        "Recordings with no labels": [
            p.audio[0] for p in unpaired if p.audio and not options.transcripts
        ],
        "Label files with no audio": [p.labels[0] for p in unpaired if not p.audio] + listed.strays,
        TWINS: [path for p in wanted for path in p.audio[1:]],
        "Further label files of the same recordings": sorted(set(passed) - sources),
    }
    shown = {
        what: [p.relative_to(folder) if folder in p.parents else p for p in paths]
        for what, paths in unused.items()
    }
    notes = [*corpus.notes, *left_out(shown)]
    notes += [cause] * bool(cause and unpaired and not options.transcripts)
    problems = [*listed.problems, *corpus.problems, *_empty_splits(root, wanted, options)]
    return replace(corpus, notes=tuple(notes), problems=tuple(problems))


def _both(pairs: list[Pair], listed: Listed) -> list[Pair]:
    """The recordings that have a label file of their own, and an entry in a master file."""
    return [pair for pair in pairs if pair.labels and pair.audio[0] in listed.utterances]


def _find(root: Path, folder: Path, options: Options) -> tuple[list[Pair], list[Path], list[Path]]:
    """The recordings at `root`, the files there, and those among which labels were looked for."""
    whole = root.is_dir() or known.is_master(root) or root.name == kaldi.RECORDINGS
    nearby = (p for p in sorted(folder.iterdir()) if p.name[0] != "." and p.is_file())
    files = walk(folder) if whole else list(nearby)
    given = Path(options.annotations) if options.annotations else None
    given = root if known.is_master(root) and root.is_file() else given
    label_root, others = folder, files
    if given and given.is_dir():
        label_root, others = given, walk(given)
    elif given:
        _check_annotations(given)
        label_root, others = given.parent, [given]
    if options.label_folder:
        others = [p for p in others if options.label_folder in p.relative_to(label_root).parts]
    pairs = pair_files(
        list(filter(is_audio, files)), folder, others, label_root, options.label_folder
    )
    if not whole:
        pairs = [pair for pair in pairs if root in (*pair.audio, *pair.labels)]
        for pair in pairs:
            pair.audio = [root] if root in pair.audio else pair.audio
            pair.labels = [root] if root in pair.labels else pair.labels
    return pairs, files, others


def _check_annotations(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: there is no such folder or file of annotations.")
    if table.holds_segments(path):
        raise InputError(f"{path}: a table names its own audio. Give it as the corpus itself.")
    if not (known.is_master(path) or known.format_of(path)):
        raise InputError(f"{path}: data.annotations must be a folder or a label file with times.")


def _tables(root: Path, files: list[Path], options: Options) -> list[Path]:
    own = [p for p in dict.fromkeys(files) if p.parent == root and p.name not in OUR_TABLES]
    holds = table.holds_speech if options.transcripts else table.holds_segments
    return [path for path in own if table.is_table(path) and holds(path)]


def _without_labels(
    root: Path, pairs: list[Pair], files: list[Path], cause: str, options: Options
) -> Corpus:
    """The folder's table or, if there is none, an error."""
    tables = _tables(root, files, options)
    if len(tables) == 1 and not options.annotations:
        return speakers.named_by_setting(table.read_table(tables[0], options), options)
    if tables and not options.annotations:
        raise InputError(f"{root}: name one of its tables: {listing(tables)}.")
    if root.suffix.lower() in cells.WORKBOOKS:
        raise InputError(f"{root}: a workbook is not read. Save its sheet as CSV in UTF-8.")
    if any(pair.audio for pair in pairs):
        needed = advice.transcripts(root, pairs, list(dict.fromkeys(files))) + advice.NEEDED
        raise InputError(f"{root}: no audio has labels. {f'{cause}.' if cause else needed}")
    if cause:
        raise InputError(f"{root}: {cause}.")
    if pairs or any(map(known.is_master, files)):
        given = advice.path_setting("data.annotations", root)
        raise InputError(f"{root}: there is no audio. Give its folder, with {given}.")
    raise InputError(f"{root}: there is no audio. {advice.NEEDED}")


def _read_pairs(
    root: Path, pairs: list[Pair], reader: Callable[[Pair], list[Utterance]], options: Options
) -> Corpus:
    utterances: list[Utterance] = []
    rules, unclear_tiers, by_folder = set(), [], []
    problems: list[str] = []
    unnamed: list[str] = []
    renamed: dict[str, set[str]] = {}
    for pair, origin in zip(pairs, speakers.locate(pairs, options), strict=True):
        try:
            read = reader(pair)
        except TierError as error:
            unclear_tiers.append(error)
            continue
        except InputError as error:
            problems.append(str(error))
            continue
        if options.speaker_setting:
            problems += speakers.contradictions(read, options)
            read = [replace(u, speaker="") for u in read]
        if isinstance(origin, str):
            if not all(u.speaker for u in read):
                (unnamed if options.purpose == "predict" else problems).append(origin)
            origin = speakers.Origin("", None, "")
        if len(read) == 1 and read[0].speaker and origin.speaker:
            renamed.setdefault(read[0].speaker, set()).add(origin.speaker)
        for u in read:
            rules.add(BY_LABELS if u.speaker else origin.rule)
            speaker = u.speaker or origin.speaker
            by_folder += [len(utterances)] * (not u.speaker)
            utterances.append(
                replace(u, speaker=speaker, split=origin.split, metadata=origin.metadata)
            )
    notes = [f"The speaker column is left empty. {why.rstrip('.')}" for why in unnamed[:1]]
    if merged := [name for name, folders in renamed.items() if len(folders) > 1]:
        notes.append(
            f"The labels name {listing(merged, 3)} in several folders. If each folder is another "
            "person, set data.speaker_level=1"
        )
    if people := speakers.people_named_like_splits(pairs):
        names = listing(sorted({folders[-1] for folders in people}))
        notes.append(f"{names} is taken for no split, since the folders beside it are none")
    # Where only some of a folder's files name their one speaker, the others are hers too.
    owners = Counter(folder for folders in renamed.values() for folder in folders)
    named = {f: name for name, folders in renamed.items() for f in folders if owners[f] == 1}
    for index in by_folder:
        u = utterances[index]
        utterances[index] = replace(u, speaker=named.get(u.speaker, u.speaker))
    problems += tier_problems(unclear_tiers, utterances)
    rule = " and ".join(sorted(rules - {""}))
    return Corpus(root, tuple(utterances), rule, tuple(notes), tuple(problems))


def _read_pair(pair: Pair, listed: Listed, options: Options) -> list[Utterance]:
    return read_labels(pair, options) if pair.labels else listed.utterances[pair.audio[0]]


def _read_transcribed(pair: Pair, listed: Listed, texts: dict, options: Options) -> list[Utterance]:
    timed = listed.utterances.get(pair.audio[0], [])
    return transcripts.read_transcribed(pair, texts, timed, options)


def _empty_splits(root: Path, pairs: list[Pair], options: Options) -> list[str]:
    if not root.is_dir() or options.purpose != "train":
        return []
    filled = {split_named(part) for pair in pairs for part in pair.folders}
    return [
        f"{folder}: this split holds no labelled recording."
        for folder in sorted(root.iterdir())
        if folder.is_dir() and split_named(folder.name) not in {None, *filled}
    ]
