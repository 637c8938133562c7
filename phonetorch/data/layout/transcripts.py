"""What each recording says: from a text beside it, a tier of utterances, or a list."""

import re
from dataclasses import replace
from pathlib import Path

from phonetorch.data.formats import htk, tiers
from phonetorch.data.formats.kaldi import read_list
from phonetorch.data.formats.known import format_of
from phonetorch.data.formats.lines import first_lines
from phonetorch.data.formats.textgrid import TextGrid
from phonetorch.data.formats.turns import transcribed, with_transcripts
from phonetorch.data.layout.labelling import read_labels
from phonetorch.data.layout.pairing import Pair
from phonetorch.data.options import Options
from phonetorch.data.records import Segment, Utterance, whole_turn
from phonetorch.data.text import canonical, read_text

# TIMIT's .txt files begin with the first and the last sample.
SAMPLES = re.compile(r"0 \d{4,} ")
OVERRULED = "Text files differ from the words in their recording's tiers, which are used"
LIBRISPEECH_LIST = ".trans.txt"


def read_lists(files: list[Path], options: Options) -> dict[str, list[tuple[list[str], str]]]:
    """The transcripts in master label files and LibriSpeech's lists: folders and text by stem."""
    texts: dict[str, str] = {}
    for path in files:
        if path.name.endswith(LIBRISPEECH_LIST):
            texts |= {key: entry.value for key, entry in read_list(path, options).items()}
        elif path.suffix.lower() == ".mlf" and not htk.master_has_times(path):
            texts |= htk.read_master_transcripts(path, options)
    listed: dict[str, list[tuple[list[str], str]]] = {}
    for name, text in texts.items():
        *folders, stem = canonical(name).split("/")
        listed.setdefault(stem, []).append((folders, text))
    return listed


def read_transcribed(
    pair: Pair,
    listed: dict[str, list[tuple[list[str], str]]],
    timed: list[Utterance],
    options: Options,
) -> list[Utterance]:
    """The recording's utterances, each with a transcript, phones' boundaries, both or neither.

    Args:
        timed: What a master file says of the recording.
    """
    # One line of text is a transcript, even if it starts with numbers.
    lines = [p for p in pair.labels if p.suffix.lower() == ".lab" and len(first_lines(p)) == 1]
    texts, labels = [*pair.texts, *lines], [path for path in pair.labels if path not in lines]
    utterances = _from_label_file(replace(pair, labels=labels), options) if labels else timed
    entries = listed.get(pair.stem, [])
    entries = [entry for entry in entries if len(entries) == 1 or set(entry[0]) & set(pair.folders)]
    if len(utterances) > 1:
        return utterances
    [u] = utterances or [Utterance(pair.audio[0])]
    text = entries[0][1] if len(entries) == 1 else None
    if texts:
        text = read_text(texts[0], options.encoding)
        text = text[match.end() :] if (match := SAMPLES.match(text)) else text
    if text is None:
        return [u]
    if not u.transcript:
        return [replace(u, transcript=whole_turn(text), source=u.source or next(iter(texts), None))]
    differs = _letters(text) != _letters(" ".join(turn.label for turn in u.transcript))
    return [replace(u, trace=u.trace._replace(repairs=[*u.trace.repairs, *[OVERRULED] * differs]))]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, canonical(text).casefold()))


def _from_label_file(pair: Pair, options: Options) -> list[Utterance]:
    path, audio = pair.labels[0], pair.audio[0]
    known = format_of(path)
    grid = known and known.read(path, audio, options)
    if not isinstance(grid, TextGrid):
        return [_turns_if_sentences(u) for u in grid or []]
    if said := transcribed(grid, path, audio, options):
        return said
    if not any(map(tiers.has_text, grid.tiers)):
        return []
    return with_transcripts(read_labels(pair, options), grid)


def _turns_if_sentences(u: Utterance) -> Utterance:
    """A label track may mark utterances in place of phones."""
    turns: tuple[Segment, ...] = tuple(s for s in u.segments if s.label.strip())
    if tiers.are_sentences([s.label for s in turns]):
        return replace(u, segments=(), transcript=turns, trace=u.trace._replace(lines=()))
    return u
