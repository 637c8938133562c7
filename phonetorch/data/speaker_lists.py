"""What a corpus's speakers.csv or speakers.tsv says of its speakers."""

from dataclasses import replace
from pathlib import Path

from phonetorch.core.errors import InputError, listing
from phonetorch.data.formats import cells
from phonetorch.data.records import Corpus, Utterance
from phonetorch.data.text import canonical


def describe_speakers(corpus: Corpus, encoding: str) -> Corpus:
    """Add the speakers' metadata. "Anna" and "anna" are one person, lest she leak."""
    folder = corpus.folder
    named = [path for path in sorted(folder.iterdir()) if path.stem.lower() == "speakers"]
    paths = [path for path in named if path.suffix.lower() in cells.SUFFIXES]
    try:
        known, listed = _read(paths, encoding)
    except InputError as error:
        return replace(corpus, problems=(*corpus.problems, str(error)))
    spellings: dict[str, str] = {}

    def described(u: Utterance) -> Utterance:
        key = u.speaker.casefold()
        if spellings.setdefault(key, u.speaker) == u.speaker and key not in known:
            return u
        return replace(u, speaker=spellings[key], metadata={**u.metadata, **known.get(key, {})})

    utterances = tuple(map(described, corpus.utterances))
    notes, files = [], " and ".join(path.name for path in paths)
    missing = [name for key, name in spellings.items() if key and key not in known]
    if paths and missing:
        notes.append(f"Speakers are not in {files} ({len(missing):,}): {listing(missing)}")
    if idle := [name for key, name in listed.items() if key not in spellings]:
        notes.append(f"Rows of {files} fit nobody ({len(idle):,}): {listing(idle)}")
    if not paths and (books := [path for path in named if path.suffix.lower() in cells.WORKBOOKS]):
        notes.append(f"{books[0].name} is not read. Save it as speakers.csv")
    return replace(
        corpus, utterances=utterances, notes=(*corpus.notes, *notes), files=(*corpus.files, *paths)
    )


def _read(paths: list[Path], encoding: str) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Each speaker's metadata, and their name as it is written, by that name in folded case."""
    known: dict[str, dict[str, str]] = {}
    names, places = {}, {}
    for path in paths:
        for line, row in cells.read_rows(path, ["speaker"], encoding):
            if not (name := canonical(row.pop("speaker"))):
                raise InputError(f"{path}, line {line}: the speaker is missing.")
            key = name.casefold()
            names[key], own = name, known.setdefault(key, {})
            for column, value in ((column, canonical(value)) for column, value in row.items()):
                if not own.get(column):
                    own[column], places[key, column] = value, f"{path.name}, line {line}"
                elif value and value != own[column]:
                    raise InputError(
                        f'{path}, line {line}: it gives {name} the {column} "{value}", and '
                        f'{places[key, column]} gives "{own[column]}". Remove one.'
                    )
    return known, names
