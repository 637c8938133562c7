"""Reading Kaldi data folders. Segments come from a CTM file or, without one, from `text`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from phonetorch.core.errors import InputError, left_out, listing
from phonetorch.data.audio.decoding import read_header
from phonetorch.data.channels import channel_named
from phonetorch.data.formats import cells
from phonetorch.data.formats.kaldi import Entry, Stretch, read_list, read_stretches, recording_of
from phonetorch.data.formats.known import MASTER_FORMATS, is_master
from phonetorch.data.formats.table import holds_segments
from phonetorch.data.layout.advice import path_setting
from phonetorch.data.layout.pairing import is_audio
from phonetorch.data.limits import check_label_files
from phonetorch.data.options import Options
from phonetorch.data.records import Corpus, Segment, Trace, Utterance
from phonetorch.data.splits import split_named
from phonetorch.data.times import TOLERANCE

RECORDINGS = "wav.scp"
LISTS = (RECORDINGS, "segments", "utt2spk", "text", "spk2gender", "reco2file_and_channel")

# The utterance that a segment belongs to, the segment, and its line.
Row = tuple[str, Segment, int]


def lists(root: Path, files: list[Path]) -> list[Path]:
    """The wav.scp files, less those of the parts into which Kaldi splits a folder for its jobs."""
    if not (root.is_dir() or root.name == RECORDINGS or is_master(root)):
        return []
    folders = {path.parent for path in files if path.name == RECORDINGS}
    tables = [path for path in files if path.suffix.lower() in cells.SUFFIXES]
    if root.is_dir() and any(path.parent == root and holds_segments(path) for path in tables):
        return []
    # A bare list beside the audio adds nothing to what the folders say.
    if any(map(is_audio, files)) and any(map(is_master, files)):
        folders &= {path.parent for path in files if path.name in ("segments", "utt2spk")}
    return sorted(folder / RECORDINGS for folder in folders if not folders & set(folder.parents))


def read_kaldi(root: Path, paths: list[Path], masters: list[Path], options: Options) -> Corpus:
    """One folder, or several that are the splits."""
    folders = [path.parent for path in paths]
    splits = [split_named(folder.name) for folder in folders] if len(folders) > 1 else [None]
    chosen = {folder: split for folder, split in zip(folders, splits, strict=True) if split}
    if len(folders) > 1 and not 0 < len(chosen) == len(set(chosen.values())):
        raise InputError(f"{root}: name one of its Kaldi folders: {listing(folders)}.")
    read = [_Folder(folder, options) for folder in chosen or folders]
    files = [data.path / name for data in read for name in LISTS if (data.path / name).exists()]
    check_label_files(root, [path for path in files if path.name == "text"])

    entries = {path: MASTER_FORMATS[path.suffix.lower()].read(path, options) for path in masters}
    utterances, unlabelled, used = [], [], set()
    for data in read:
        own = [path for path in masters if path.parent not in folders or path.parent == data.path]
        source, rows = data.rows({path: entries[path] for path in own}, root)
        utterances += [replace(u, split=chosen.get(data.path)) for u in data.join(source, rows)]
        unlabelled += sorted(data.stretches.keys() - {key for key, _, _ in rows})
        used |= {(source, name) for name in data.used}
    strays = [name for path in masters for name in entries[path] if (path, name) not in used]
    counted = {
        "Utterances with no labels": unlabelled,
        "Labels that fit no utterance, or two speakers'": strays
        + [key for data in read for key in data.strays],
        "Kaldi folders that are no split": [f.name for f in folders if chosen and f not in chosen],
    }
    notes = left_out(counted)
    problems = tuple(problem for data in read for problem in data.problems)
    return Corpus(root, tuple(utterances), "utt2spk", tuple(notes), problems, tuple(files))


class _Folder:
    """One data folder's lists."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.recordings = read_list(path / RECORDINGS, options)
        self.stretches = read_stretches(path / "segments", options) or {
            key: Stretch(key, 0.0, None, 0) for key in self.recordings
        }
        self.problems: list[str] = []
        self.strays: list[str] = []
        self.used: set[str] = set()
        self.sides: dict[str, int | None] = {}
        for stretch in self.stretches.values():
            if stretch.recording not in self.recordings:
                raise InputError(
                    f"{path / 'segments'}, line {stretch.line}: {RECORDINGS} has no recording "
                    f"{stretch.recording}."
                )

    def rows(
        self, masters: dict[Path, dict[str, list[Utterance]]], root: Path
    ) -> tuple[Path, list[Row]]:
        """The file that labels this folder's utterances, and its segments."""
        found = {path: list(self._timed(entries)) for path, entries in masters.items()}
        found = {path: rows for path, rows in found.items() if rows}
        if len(found) > 1:
            finest = path_setting("data.annotations", max(found, key=lambda p: len(found[p])))
            raise InputError(f"{root}: {listing(found)} all label it. Choose one, as in {finest}.")
        if masters and not found:
            raise InputError(f"{listing(masters)}: no name in it is one of {self.path}'s.")
        return found.popitem() if found else (self.path / "text", list(self._whole_utterances()))

    def _whole_utterances(self) -> Iterator[Row]:
        if not (self.path / "text").exists():
            raise InputError(
                f"{self.path}: it has no labels. Put a .ctm file of its phones into it, or name "
                "one with data.annotations."
            )
        for key, (line, label) in self._texts.items():
            if stretch := self.stretches.get(key):
                try:
                    end = stretch.end or self._duration(stretch.recording)
                    yield key, Segment(stretch.start, end, label), line
                except InputError as error:
                    self.problems.append(str(error))
            else:
                self.strays.append(key)

    def _duration(self, recording: str) -> float:
        header = read_header(recording_of(self.path / RECORDINGS, self.recordings[recording])[0])
        return header.samples / header.sample_rate

    def _timed(self, entries: dict[str, list[Utterance]]) -> Iterator[Row]:
        """A CTM counts its times from an utterance's start, or else from a recording's."""
        for name, u in ((name, u) for name, sides in entries.items() for u in sides):
            rows = zip(u.segments, u.trace.lines, strict=True)
            recording = self._aliases.get((name, u.channel or 1), name)
            if stretch := self.stretches.get(name):
                recording, shift = stretch.recording, stretch.start
                for s, line in rows:
                    if stretch.end and s.end + shift > stretch.end + TOLERANCE:
                        raise InputError(
                            f"{u.source}, line {line}: it ends at {s.end:g} s, after {name} does. "
                            "An utterance's times must count from its own start."
                        )
                    times = round(s.start + shift, 9), round(s.end + shift, 9)
                    yield name, Segment(*times, s.label, s.metadata), line
            elif recording in self.recordings:
                yield from self._placed(recording, rows)
            else:
                continue
            self.used.add(name)
            if len(entries[name]) > 1 and recording == name:
                raise InputError(
                    f"{u.source}: it labels two sides of {name}, which {RECORDINGS} lists as one "
                    "recording. List each side there, and in reco2file_and_channel."
                )
            for key in [name] if stretch else self._order[recording][2]:
                self.sides[key] = u.channel

    def _placed(self, recording: str, rows: Iterator[tuple[Segment, int]]) -> Iterator[Row]:
        """Each segment with the utterance that holds its middle, if only one speaker's does."""
        starts, ends, keys = self._order[recording]
        for segment, line in rows:
            middle = (segment.start + segment.end) / 2
            holding = [keys[i] for i in np.flatnonzero((starts <= middle) & (middle < ends))]
            if len({self._given_speakers.get(key) for key in holding}) == 1:
                yield holding[-1], segment, line
            else:
                self.strays.append(f"{recording} at {segment.start:g} s")

    @cached_property
    def _order(self) -> dict[str, tuple[np.ndarray, np.ndarray, list[str]]]:
        """Each recording's utterances: their starts, their ends and their names."""
        keys: dict[str, list[str]] = {recording: [] for recording in self.recordings}
        for key, stretch in self.stretches.items():
            keys[stretch.recording].append(key)
        return {
            recording: (
                np.array([self.stretches[key].start for key in own]),
                np.array([self.stretches[key].end or np.inf for key in own]),
                own,
            )
            for recording, own in keys.items()
        }

    @cached_property
    def _given_speakers(self) -> dict[str, str]:
        entries = read_list(self.path / "utt2spk", self.options)
        return {key: entry.value for key, entry in entries.items()}

    @cached_property
    def _aliases(self) -> dict[tuple[str, int | None], str]:
        """The recording that a file's name and a side mean."""
        entries = read_list(self.path / "reco2file_and_channel", self.options)
        sides = ((key, entry.value.split()) for key, entry in entries.items())
        return {(side[0], channel_named(side[-1])): key for key, side in sides if side}

    def join(self, source: Path, rows: list[Row]) -> Iterator[Utterance]:
        """One of our utterances for each speaker in each recording."""
        speakers = self._speakers({key for key, _, _ in rows})
        sexes = read_list(self.path / "spk2gender", self.options)
        grouped = defaultdict(list)
        for key, segment, line in rows:
            stretch = self.stretches[key]
            place = stretch.recording, speakers.get(key, ""), stretch.channel or self.sides.get(key)
            grouped[place].append((segment, line, key))
        for (recording, speaker, side), own in grouped.items():
            try:
                audio, channel = recording_of(self.path / RECORDINGS, self.recordings[recording])
            except InputError as error:
                self.problems.append(str(error))
                continue
            segments, lines, keys = zip(*own, strict=True)
            turns = self._turns(keys) if self.options.transcripts else ()
            if turns and source.name == "text":
                segments, lines = (), ()
            yield Utterance(
                audio,
                speaker,
                segments,
                transcript=turns,
                metadata={"sex": sexes[speaker].value} if speaker in sexes else {},
                channel=channel or side,
                source=source,
                trace=Trace(lines),
            )

    def _turns(self, keys: Sequence[str]) -> tuple[Segment, ...]:
        stretches = ((self.stretches[key], key) for key in set(keys) & self._texts.keys())
        turns = (Segment(s.start, s.end or np.inf, self._texts[key].value) for s, key in stretches)
        return tuple(sorted(turns, key=lambda turn: turn[:3]))

    @cached_property
    def _texts(self) -> dict[str, Entry]:
        return read_list(self.path / "text", self.options)

    def _speakers(self, keys: set[str]) -> dict[str, str]:
        """Empty where they are unknown, which Kaldi shows by giving each utterance its own."""
        path, speakers = self.path / "utt2spk", self._given_speakers
        if all(key == speaker for key, speaker in speakers.items()):
            return {}
        if missing := sorted(key for key in keys if not speakers.get(key)):
            raise InputError(f"{path}: it gives no speaker for {listing(missing)}.")
        return speakers
