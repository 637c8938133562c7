"""Ranking speakers by how easy they are, so that a handful of validation speakers is typical.

Accuracy differs by twenty points between speakers. Three drawn blindly can all be hard ones, and
a model calibrated on them is far too modest about everyone else.
"""

from collections import Counter
from functools import cached_property
from itertools import compress

import numpy as np
import torch

from phonetorch.classifiers import SegmentView
from phonetorch.data.records import Corpus, numbered
from phonetorch.features import MFCC
from phonetorch.pooling import Mean
from phonetorch.transforms import LDA

SEGMENTS_A_SPEAKER = 300


class SpeakerRanking:
    """The probe is the same whatever a run's stages and device, so all runs get one split."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus

    @cached_property
    def _sample(self) -> tuple[np.ndarray, torch.Tensor]:
        """The rows of each speaker's first recordings, and their vectors."""
        seen: Counter[str] = Counter()
        chosen = []
        for u in self.corpus.utterances:
            chosen.append(seen[u.voice] < SEGMENTS_A_SPEAKER)
            seen[u.voice] += len(u.segments)
        utterances = list(compress(self.corpus.utterances, chosen))
        sizes = [len(u.segments) for u in self.corpus.utterances]
        with torch.device("cpu"):
            front_end = MFCC(sample_rate=self.corpus.default_rate, bands=24, coefficients=13)
            vectors = SegmentView.of(utterances).vectors(front_end, 0, Mean(parts=3, duration=True))
        return np.flatnonzero(np.repeat(chosen, sizes)), vectors

    def __call__(self, rows: np.ndarray) -> dict[str, float]:
        """Each speaker's accuracy under a linear discriminant fitted on these rows alone."""
        sampled, vectors = self._sample
        usable = np.isin(sampled, rows)
        if not usable.any():
            return {}
        rows, x = sampled[usable], vectors[torch.from_numpy(usable)]
        y = torch.from_numpy(numbered([self.corpus.labels[row] for row in rows])[1])
        with torch.device("cpu"):
            lda = LDA(ridge=0.01)
        lda.estimate(x, y)
        x, counts = lda(x), torch.bincount(y)
        means = x.new_zeros(len(counts), x.shape[1]).index_add_(0, y, x) / counts[:, None]
        right = (x @ means.T - means.square().sum(1) / 2 + counts.log()).argmax(1) == y
        names, speaker = numbered([self.corpus.voices[row] for row in rows])
        shares = np.bincount(speaker, right.numpy()) / np.bincount(speaker)
        return dict(zip(names, shares.tolist(), strict=True))
