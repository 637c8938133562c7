"""The records that every reader ends in."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phonetorch.data.audio import digest
from phonetorch.errors import InputError, alternatives

HIGHEST_DEFAULT_RATE = 22050


class Segment(NamedTuple):
    """A labelled stretch of a recording, in seconds. Metadata holds, for one, the word."""

    start: float
    end: float
    label: str
    metadata: Mapping[str, str] = {}


@dataclass(frozen=True)
class Utterance:
    """What one speaker says in one recording.

    Attributes:
        speaker: Empty where the files do not tell.
        split: "train", "dev" or "test", where the corpus has a split of its own.
        channel: Counted from 1. None mixes the channels.
        source: The file that the labels came from, and `tier` the TextGrid's tier.
        others: Segments that are not to be classified. Their times still serve as context.
    """

    audio: Path
    speaker: str = ""
    segments: tuple[Segment, ...] = ()
    split: str | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    channel: int | None = None
    source: Path | None = None
    tier: str | None = None
    others: tuple[Segment, ...] = ()
    sample_rate: int = 0
    duration: float = 0.0

    @property
    def voice(self) -> str:
        """The unit that is held out: the speaker or, where that is unknown, the recording."""
        return self.speaker or str(self.audio)


@dataclass(frozen=True)
class Corpus:
    """Utterances, and an account of how they were read.

    Attributes:
        speakers_from: How speakers were told apart, in words.
        notes: What was left out or repaired, with counts.
        problems: What forbids training. `read_corpus` raises these.
    """

    root: Path
    utterances: tuple[Utterance, ...]
    speakers_from: str = ""
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()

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
    def digests(self) -> dict[Path, str]:
        """A name for the content of each audio file."""
        paths = dict.fromkeys(u.audio for u in self.utterances)
        with ThreadPoolExecutor() as pool:
            return dict(zip(paths, pool.map(digest, paths), strict=True))

    @cached_property
    def sounds(self) -> np.ndarray:
        """A number for each row, which two rows share if they are the very same sound."""
        numbers: dict[tuple, int] = {}
        keys = ((self.digests[u.audio], u.channel, s.start, s.end) for u, s in self.rows)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def utterances_of(self, rows: np.ndarray) -> list[Utterance]:
        ends = np.cumsum([len(u.segments) for u in self.utterances])
        return [self.utterances[i] for i in np.unique(np.searchsorted(ends, rows, "right"))]

    @property
    def speakers(self) -> list[str]:
        return sorted({u.speaker for u in self.utterances} - {""})

    @property
    def speakers_known(self) -> bool:
        return all(u.speaker for u in self.utterances)

    @property
    def default_rate(self) -> int:
        """The lowest sample rate, so that all recordings have the same band, and 22,050 at most."""
        return min(HIGHEST_DEFAULT_RATE, *(u.sample_rate for u in self.utterances))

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
