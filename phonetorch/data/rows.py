"""A corpus's rows as arrays of numbers, from which splits are made."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from phonetorch.data.audio.copies import token_numbers
from phonetorch.data.records import Corpus, numbered

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Rows:
    """The methods take masks of rows, or their numbers.

    Attributes:
        given: Each row's split in the corpus itself, or "".
        units: What is held out as a whole: speakers or, within speakers, recordings or stretches.
    """

    corpus: Corpus
    labels: np.ndarray
    given: np.ndarray
    voice_names: list[str]
    voices: np.ndarray
    unit_names: list[str]
    units: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, within_speaker: bool) -> Self:
        sizes = [len(own) for own in corpus.ranges]
        given = np.repeat([u.split or "" for u in corpus.utterances], sizes)
        units = voices = numbered(corpus.voices)
        if within_speaker:
            units = numbered([str(u.audio) for u, _ in corpus.rows])
            if len(units[0]) < 2 * DEFAULT_FOLDS * len(voices[0]):
                stretch = max(1, min(10, len(given) // 50))
                units = numbered([str(row // stretch) for row in range(len(given))])
        return cls(corpus, numbered(corpus.labels)[1], given, *voices, *units)

    @cached_property
    def _tokens(self) -> np.ndarray:
        return token_numbers(self.corpus)

    def copies(self, mask: np.ndarray, originals: np.ndarray) -> np.ndarray:
        """The rows of `mask` whose sound is that of one of `originals`."""
        return mask & np.isin(self._tokens, self._tokens[originals])

    def shared(self, a: np.ndarray, b: np.ndarray) -> set[str]:
        """The voices on both sides."""
        return {self.voice_names[i] for i in np.intersect1d(self.voices[a], self.voices[b])}

    def shuffled(self, mask: np.ndarray) -> list[int]:
        """The distinct units, in an order that depends neither on chance nor on where files lie."""

        def key(unit: int) -> int:
            return zlib.crc32(re.split(r"[/\\]", self.unit_names[unit])[-1].encode())

        return sorted(dict.fromkeys(self.units[mask].tolist()), key=key)
