"""A table of segments: `audio,start,end,label[,speaker,split,channel,...]`."""

import os
from collections import defaultdict
from pathlib import Path

from phonetorch.core.errors import InputError
from phonetorch.data.channels import channel_named
from phonetorch.data.formats import cells
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Segment, Trace, Utterance
from phonetorch.data.splits import split_named
from phonetorch.data.text import canonical, number

REQUIRED = ("audio", "start", "end", "label")


def is_table(path: Path) -> bool:
    """Whether a file that the user names is one. Spreadsheets save those with tabs as .txt."""
    suffix = path.suffix.lower()
    return suffix in cells.SUFFIXES or (suffix == ".txt" and holds_segments(path))


def holds_segments(path: Path) -> bool:
    return path.is_file() and cells.has_columns(path, REQUIRED)


def read_table(path: Path, options: Options) -> Corpus:
    """Columns that have no other meaning are metadata."""
    check_label_files(path, [path])
    grouped: dict[tuple[str, str, str | None, int | None], dict[int, Segment]] = defaultdict(dict)
    problems = []
    for line, row in cells.read_rows(path, REQUIRED, options.encoding):
        try:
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
    return Corpus(path, utterances, "the table's speaker column", problems=tuple(problems))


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
