"""The records that every reader ends in."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonetorch.core.errors import InputError, alternatives
from phonetorch.data.audio import bands

HIGHEST_DEFAULT_RATE = 22050
STRAY_SHARE = 0.1


def numbered(values: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct values in order, and each value's place among them.

    NumPy's own text arrays give every value the room of the longest.
    """
    places = {name: place for place, name in enumerate(sorted(set(values)))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int64, len(values))


class Segment(NamedTuple):
    """A labelled stretch of a recording, in seconds. Metadata holds, for one, the word."""

    start: float
    end: float
    label: str
    metadata: Mapping[str, str] = {}


@dataclass(frozen=True)
class Sound:
    """What listening to a recording shows.

    Attributes:
        name: A digest of the file and, after a slash, the channel if one was chosen.
        band: How high the sound reaches, in Hz.
        marks: Its fingerprint.
    """

    name: str
    band: float
    marks: np.ndarray


def whole_turn(text: str) -> tuple[Segment]:
    """The transcript of all of a recording."""
    return (Segment(0.0, math.inf, text),)


class Trace(NamedTuple):
    """What a reader saw besides the segments, for checking them against the audio.

    Attributes:
        lines: Each segment's line in its file.
        extent: The stretch of time that the file claims to cover.
        repairs: What was put right or left out, once for each segment that it concerns.
    """

    lines: Sequence[int] = ()
    extent: tuple[float, float] | None = None
    repairs: Sequence[str] = ()


@dataclass(frozen=True)
class Utterance:
    """What one speaker says in one recording.

    Attributes:
        speaker: Empty where the files do not tell.
        split: "train", "dev" or "test", where the corpus has a split of its own.
        channel: Counted from 1. 0 mixes them. So does None, but for a saved model that was
            trained on one channel.
        source: The file that the labels came from, and `tier` its tier, whose place among
            all the file's tiers, from 1, is `tier_number`.
        context: Segments that are not to be classified. A model may still use their times.
        transcript: What is said, where that was asked for. Each turn's label is its text, and its
            end may be infinite.
        samples: The audio, shape (samples, channels), if it lies in memory and not in a file.
        sound: Filled in by `sounds.listened`.
    """

    audio: Path
    speaker: str = ""
    segments: tuple[Segment, ...] = ()
    split: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    channel: int | None = None
    source: Path | None = None
    tier: str | None = None
    tier_number: int = 0
    context: tuple[Segment, ...] = ()
    transcript: tuple[Segment, ...] = ()
    sample_rate: int = 0
    duration: float = 0.0
    channels: int = 1
    samples: np.ndarray | None = field(default=None, compare=False, repr=False)
    sound: Sound | None = field(default=None, compare=False, repr=False)
    trace: Trace = field(default=Trace(), compare=False, repr=False)

    @property
    def short_name(self) -> str:
        """The file with its folder, since every speaker may have an 01.wav."""
        return str(Path(self.audio.parent.name, self.audio.name))

    @property
    def own_channel(self) -> int | None:
        """The channel, if one of several is read."""
        return self.channel if self.channel and self.channels > 1 else None

    @property
    def band(self) -> float:
        """How high the audio reaches, in Hz: by its sound if that is known."""
        return self.sound.band if self.sound else self.sample_rate / 2

    @property
    def voice(self) -> str:
        """The unit that is held out: the speaker or, where that is unknown, the recording."""
        return self.speaker or str(self.audio)


def utterances_of(utterances: Sequence[Utterance], rows: np.ndarray) -> list[Utterance]:
    """Those that hold any of these rows, which number all their segments in order."""
    ends = np.cumsum([len(u.segments) for u in utterances])
    return [utterances[i] for i in np.unique(np.searchsorted(ends, rows, "right"))]


@dataclass(frozen=True)
class Corpus:
    """Utterances, and an account of how they were read.

    Attributes:
        speakers_from: How speakers were told apart, in words.
        notes: What was left out or repaired, with counts.
        problems: What forbids training. `read_corpus` raises these.
        files: All that were read, also those of utterances that are left out.
    """

    root: Path
    utterances: tuple[Utterance, ...]
    speakers_from: str = ""
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()

    @property
    def folder(self) -> Path:
        """The root or, if that is a file, its folder."""
        return self.root if self.root.is_dir() else self.root.parent

    @cached_property
    def rows(self) -> list[tuple[Utterance, Segment]]:
        """Every segment with its utterance. Row numbers everywhere refer to this order."""
        return [(u, segment) for u in self.utterances for segment in u.segments]

    @cached_property
    def labels(self) -> list[str]:
        return [segment.label for _, segment in self.rows]

    @cached_property
    def voices(self) -> list[str]:
        return [voice for u in self.utterances for voice in [u.voice] * len(u.segments)]

    @cached_property
    def ranges(self) -> list[range]:
        """Each utterance's row numbers."""
        ends = accumulate((len(u.segments) for u in self.utterances), initial=0)
        return [range(start, stop) for start, stop in pairwise(ends)]

    def utterances_of(self, rows: np.ndarray) -> list[Utterance]:
        return utterances_of(self.utterances, rows)

    @property
    def speakers(self) -> list[str]:
        return sorted({u.speaker for u in self.utterances} - {""})

    @property
    def speakers_known(self) -> bool:
        return all(u.speaker for u in self.utterances)

    @property
    def default_rate(self) -> int:
        """The lowest sample rate, so that all recordings have the same band, and 22,050 at most.

        Upsampled recordings count with the rate that they had, unless they are a stray few.
        """
        rate = min(HIGHEST_DEFAULT_RATE, *(u.sample_rate for u in self.utterances))
        edge = np.quantile([u.band for u in self.utterances], STRAY_SHARE, method="higher")
        return min(rate, bands.rate_for(edge)) if edge < bands.LEAST_SHARE * rate / 2 else rate

    @cached_property
    def columns(self) -> list[str]:
        """The names of all metadata."""
        return sorted({name for u, s in self.rows for name in (*u.metadata, *s.metadata)})

    def column(self, name: str) -> list[str]:
        """Each row's value of one kind of metadata, empty where it has none."""
        if name == "speaker":
            return self.voices
        if name not in self.columns:
            choices = alternatives(name, [*self.columns, "speaker"])
            raise InputError(f'{self.root}: there is no metadata named "{name}". {choices}')
        return [s.metadata.get(name) or u.metadata.get(name, "") for u, s in self.rows]
