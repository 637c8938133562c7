"""Why a folder's audio and labels do not pair up, and what would make them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from phonetorch.core.errors import listing, setting
from phonetorch.data.formats import cells, known
from phonetorch.data.layout.pairing import Pair, is_audio, stem_of
from phonetorch.data.options import Options

NEEDED = (
    "Each recording needs its segments' times in a file of the same name (TextGrid, .eaf, .phn, "
    ".lab or Audacity .txt), a .mlf or .ctm file, or a table with audio,start,end,label. "
    "Mark them in Praat or, given transcripts, find them with phonetorch align."
)
UNREAD_AUDIO = {".aac", ".amr", ".avi", ".mkv", ".mpg", ".pcm", ".raw", ".webm", ".wma", ".wmv"}
# Words alone, and the files of other tools.
UNREAD_LABELS = {".cha", ".exb", ".par", ".srt", ".trs", ".vtt", ".words", ".wrd", ".xra"}
# Comparing names takes the product of their numbers.
MOST_COMPARED = 200


def path_setting(name: str, path: Path) -> str:
    here = Path.cwd()
    return setting(name, path.relative_to(here) if path.is_relative_to(here) else path)


def why_unpaired(
    root: Path, pairs: list[Pair], strays: list[Path], files: list[Path], options: Options
) -> str:
    """The likeliest cause, or "" if nothing speaks for one.

    Args:
        pairs: Those that lack audio or labels.
        strays: The entries of master files that fit no audio.
    """
    bare = [pair.audio[0] for pair in pairs if pair.audio]
    labels = [pair.labels[0] for pair in pairs if not pair.audio]
    return next(_causes(root, bare, labels, strays, files, options), "")


def _causes(
    root: Path,
    bare: list[Path],
    labels: list[Path],
    strays: list[Path],
    files: list[Path],
    options: Options,
) -> Iterator[str]:
    unread = [path for path in files if path.suffix.lower() in UNREAD_AUDIO]
    if unread and (labels or strays or not bare):
        yield f"{_names(unread, root)}: this format is not read. Convert it to WAV or FLAC"
    if not bare:
        return
    if folders := _folders_apart(bare, labels):
        audio, annotations = folders
        advice = f"set {path_setting('data.annotations', annotations)}"
        if audio != root and annotations.parent == audio:
            advice = f"set {setting('data.label_folder', annotations.name)}"
        elif audio != root:
            advice = f"give {audio} as the corpus, and {advice}"
        yield f"The labels lie in other folders than their audio: {advice}"
    if labels or strays:
        label, sound = _most_alike(labels or strays, bare)
        yield (
            f"{_names([label], root)} and {_names([sound], root)} are unpaired. Labels need their "
            "recording's name and folders, but for the suffix: rename them"
        )
    if options.label_folder:
        yield f'No label file lies in a folder named "{options.label_folder}" (data.label_folder)'
    stems = {stem_of(path) for path in bare}
    beside = [path for path in files if not is_audio(path) and stem_of(path) in stems]
    if other := [path for path in beside if path.suffix.lower() in UNREAD_LABELS]:
        yield f"{_names(other, root)}: this format is not read. Export the phones as a TextGrid"
    if books := [path for path in files if path.suffix.lower() in cells.WORKBOOKS]:
        yield f"{_names(books, root)}: a workbook is not read. Save its sheet as CSV in UTF-8"


def transcripts(root: Path, pairs: list[Pair], files: list[Path]) -> str:
    """A sentence on the files that could have been label files, but hold no times."""
    stems = {pair.stem for pair in pairs}
    untimed = [
        path
        for path in files
        if known.is_master(path)
        or (path.suffix.lower() in (".lab", ".txt") and stem_of(path) in stems)
    ]
    return f"{_names(untimed, root)}: a transcript, with no times at its lines' starts. " * bool(
        untimed
    )


def _names(paths: list[Path], root: Path) -> str:
    return listing((p.relative_to(root) if root in p.parents else p for p in paths), 3)


def _folders_apart(bare: list[Path], labels: list[Path]) -> tuple[Path, Path] | None:
    """The two folders below which most audio and labels have the same paths."""
    by_stem = defaultdict(list)
    for path in bare:
        by_stem[stem_of(path).casefold()].append(path)
    votes: Counter[tuple[Path, Path]] = Counter()
    for label in labels[:MOST_COMPARED]:
        for sound in by_stem[stem_of(label).casefold()][:MOST_COMPARED]:
            ours, theirs = sound.parent, label.parent
            while ours.name == theirs.name and ours != theirs:
                ours, theirs = ours.parent, theirs.parent
            # Two siblings may be two speakers who have read the same list.
            if ours.parent != theirs.parent or ours != sound.parent:
                votes[ours, theirs] += 1
    return votes.most_common(1)[0][0] if votes else None


def _most_alike(labels: list[Path], bare: list[Path]) -> tuple[Path, Path]:
    label = labels[0]
    stem = label.name.casefold()
    return label, max(bare, key=lambda p: (p.stem.casefold() in stem, p.parent == label.parent))
