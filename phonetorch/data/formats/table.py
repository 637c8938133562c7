"""A table of segments: `audio,start,end,label[,speaker,split,channel,...]`."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.audio.decoding import MAX_HOURS
from phonetorch.data.channels import channel_named
from phonetorch.data.formats import cells
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Segment, Trace, Utterance
from phonetorch.data.splits import split_named
from phonetorch.data.text import canonical, number

REQUIRED = ("audio", "start", "end", "label")
# A table of transcripts has one of these in place of the label, and needs no times.
TEXTS = ("text", "transcript", "transcription", "sentence")
WHOLE_RECORDING = {"start": "0", "end": str(MAX_HOURS * 3600)}


def is_table(path: Path) -> bool:
    """Whether a file that the user names is one. Spreadsheets save those with tabs as .txt."""
    suffix = path.suffix.lower()
    return suffix in cells.SUFFIXES or (suffix == ".txt" and holds_segments(path))


def holds_segments(path: Path) -> bool:
    return path.is_file() and cells.has_columns(path, REQUIRED)


def holds_speech(path: Path) -> bool:
    """Whether it lists segments or transcripts."""
    return holds_segments(path) or (path.is_file() and _text_column(path) is not None)


def _text_column(path: Path) -> str | None:
    return next((name for name in TEXTS if cells.has_columns(path, ("audio", name))), None)


def read_table(path: Path, options: Options) -> Corpus:
    """Columns that have no other meaning are metadata."""
    check_label_files(path, [path])
    text = _text_column(path) if options.transcripts and not holds_segments(path) else None
    grouped: dict[tuple[str, str, str | None, int | None], dict[int, Segment]] = defaultdict(dict)
    problems = []
    for line, row in cells.read_rows(path, ("audio", text) if text else REQUIRED, options.encoding):
        try:
            if text:
                row["label"] = row.pop(text)
                row |= {name: row.get(name) or x for name, x in WHOLE_RECORDING.items()}
            start, end = number(row.pop("start"), path, line), number(row.pop("end"), path, line)
            key, label = _recording(row, f"{path}, line {line}", options), row.pop("label")
        except InputError as error:
            problems.append(str(error))
            continue
        metadata = {name: canonical(value) for name, value in row.items()}
        grouped[key][line] = Segment(start, end, label, metadata)
    utterances = tuple(
        Utterance(
            path.parent / os.path.expanduser(audio),
            speaker,
            tuple(rows.values()),
            split,
            channel=channel,
            source=path,
            trace=Trace(list(rows)),
        )
        for (audio, speaker, split, channel), rows in grouped.items()
    )
    if text:
        utterances = tuple(map(_as_transcript, utterances))
    return Corpus(path, utterances, "the table's speaker column", problems=tuple(problems))


def _as_transcript(u: Utterance) -> Utterance:
    metadata = u.segments[0].metadata
    return replace(u, segments=(), transcript=u.segments, metadata=metadata, trace=Trace())


def _recording(
    row: dict[str, str], place: str, options: Options
) -> tuple[str, str, str | None, int | None]:
    """Take the audio, the speaker, the split and the channel out of the row."""
    for name in ["audio"] if options.speaker_setting else ["audio", "speaker"]:
        if row.get(name) == "":
            raise InputError(f"{place}: the {name} is missing.")
    audio, speaker = row.pop("audio").replace("\\", "/"), canonical(row.pop("speaker", ""))
    split, channel = row.pop("split", ""), row.pop("channel", "")
    if "\0" in audio:
        raise InputError(f"{place}: the audio's name holds a zero byte.")
    if split and not split_named(split):
        raise InputError(f'{place}: the split "{split}" is not train, dev or test.')
    if channel and not channel_named(channel):
        raise InputError(
            f'{place}: the channel "{channel}" is not a number from 1, A or B, or left or right.'
        )
    return audio, speaker, split_named(split), channel_named(channel)
