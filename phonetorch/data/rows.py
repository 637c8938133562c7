"""A corpus's rows as arrays of numbers, from which splits are made."""

import re
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phonetorch.data.audio.copies import token_numbers
from phonetorch.data.records import Corpus, Segment, numbered

DEFAULT_FOLDS = 5
# Fewer segments in common could be a slip in a table, or a chance likeness.
LEAST_COMMON_SEGMENTS = 5


@dataclass(frozen=True)
class Rows:
    """The methods take masks of rows, or their numbers.

    Attributes:
        corpus: In this, an utterance without segments has one for a stand-in, as long as itself.
        real: Which rows are no stand-ins.
        utterances: Each row's.
        given: Each row's split in the corpus itself, or "".
        units: What is held out as a whole: speakers or, within speakers, recordings or stretches.
    """

    corpus: Corpus
    real: np.ndarray
    utterances: np.ndarray
    labels: np.ndarray
    given: np.ndarray
    voice_names: list[str]
    voices: np.ndarray
    unit_names: list[str]
    units: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, within_speaker: bool) -> Self:
        labelled = [bool(u.segments) for u in corpus.utterances]
        if not all(labelled):
            corpus = with_stand_ins(corpus)
        sizes = [len(own) for own in corpus.ranges]
        real, owners = np.repeat(labelled, sizes), np.repeat(np.arange(len(sizes)), sizes)
        given = np.repeat([u.split or "" for u in corpus.utterances], sizes)
        units = voices = numbered(corpus.voices)
        if within_speaker:
            units = numbered([str(u.audio) for u, _ in corpus.rows])
            if len(units[0]) < 2 * DEFAULT_FOLDS * len(voices[0]):
                stretch = max(1, min(10, len(given) // 50))
                units = numbered([str(row // stretch) for row in range(len(given))])
        return cls(corpus, real, owners, numbered(corpus.labels)[1], given, *voices, *units)

    @cached_property
    def _tokens(self) -> np.ndarray:
        return token_numbers(self.corpus)

    def copies(self, mask: np.ndarray, originals: np.ndarray) -> np.ndarray:
        """The rows of `mask` whose sound is that of one of `originals`."""
        return mask & np.isin(self._tokens, self._tokens[originals])

    def aliases(self, mask: np.ndarray, originals: np.ndarray) -> np.ndarray:
        """The rows of `mask` whose speaker has another name, but recordings in common, with one
        in `originals`. The two may be one person."""
        if self._tokens.max() + 1 == len(self._tokens) or not self.corpus.speakers_known:
            return np.zeros_like(mask)
        from scipy.sparse import coo_array

        said = coo_array((np.ones(len(self.voices)), (self.voices, self._tokens))).tocsr().sign()
        common = (said @ said.T).tocoo()
        sizes = np.bincount(self.voices)
        enough = np.minimum(sizes[common.row], sizes[common.col]).clip(max=LEAST_COMMON_SEGMENTS)
        linked = (common.data >= enough) & (common.row != common.col)
        twins = common.row[linked & np.isin(common.col, self.voices[originals])]
        return mask & np.isin(self.voices, twins)

    def shared(self, a: np.ndarray, b: np.ndarray) -> set[str]:
        """The voices on both sides."""
        return {self.voice_names[i] for i in np.intersect1d(self.voices[a], self.voices[b])}

    def shuffled(self, mask: np.ndarray) -> list[int]:
        """The distinct units, in an order that depends neither on chance nor on where files lie."""

        def key(unit: int) -> int:
            return zlib.crc32(re.split(r"[/\\]", self.unit_names[unit])[-1].encode())

        return sorted(dict.fromkeys(self.units[mask].tolist()), key=key)


def with_stand_ins(corpus: Corpus) -> Corpus:
    """Each utterance without segments gets one that is as long as itself."""
    utterances = (
        u if u.segments else replace(u, segments=(Segment(0.0, u.duration, ""),))
        for u in corpus.utterances
    )
    return replace(corpus, utterances=tuple(utterances))
