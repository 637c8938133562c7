"""A lattice of candidate segments, and the best path through it under an n-gram.

Both are sequential and small, and run on the CPU whatever the device.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phonetorch.decoding.graphs import PAUSE
from phonetorch.models.ngrams import Automaton

# A boundary's neighbours are named by so many frames on each side.
NAMING_FRAMES = 3
# A usual phone's log-probability. Adding it keeps the n-gram's weight from acting as a penalty.
USUAL_LOG_P = -2.5


class Weights(NamedTuple):
    """Of the scores along a path, beside the frames' own. The bonuses are for each unit."""

    ngram: float = 2.0
    neighbours: float = 0.5
    boundaries: float = 1.0
    bonus: float = 0.0
    rescorer: float = 0.0
    word_bonus: float = 0.0


@dataclass(frozen=True)
class Lattice:
    """Candidates in the order of their ends. A pause joins any two adjacent boundaries, so there
    is always a path.

    Attributes:
        spans: Each one's first frame and the frame past its last, shape (candidates, 2).
        scores: The sum of its frames' scores on its best path, and `rescores` a classifier's.
        previous: What the frames after each frame's start say of the phone before it, shape
            (frames, phones). `following` is what those before it say of the phone after.
    """

    spans: np.ndarray
    phones: np.ndarray
    scores: np.ndarray
    rescores: np.ndarray
    previous: np.ndarray
    following: np.ndarray
    boundary: np.ndarray

    @classmethod
    def of(
        cls,
        occupancy: np.ndarray,
        states: np.ndarray,
        previous: np.ndarray,
        following: np.ndarray,
        boundary: np.ndarray,
    ) -> Self:
        """From the states' posteriors in a loop of phones, and the parts of `FrameScores`."""
        from phonetorch.decoding.lattices_cpu import candidates

        found = candidates(states, occupancy)
        found = found[found[:, 1].argsort(kind="stable")]
        steps, frames = np.arange(NAMING_FRAMES)[:, None], np.arange(len(states))
        after = previous.take(frames + steps, 0, mode="clip").mean(0)
        before = following.take(frames - 1 - steps, 0, mode="clip").mean(0)
        spans, phones, scores = found[:, :2].astype(int), found[:, 2].astype(int), found[:, 3]
        return cls(spans, phones, scores, np.zeros(len(found)), after, before, boundary.copy())

    def best(self, ngram: Automaton, weights: Weights) -> tuple[np.ndarray, np.ndarray]:
        """The spans and numbers of the best path's phones, less the pauses."""
        from phonetorch.decoding.lattices_cpu import best_path

        arcs = self.spans, self.phones, self.scores + weights.rescorer * self.rescores
        entering = weights.boundaries * self.boundary + weights.bonus - weights.ngram * USUAL_LOG_P
        edges = self.previous, self.following, entering
        path = best_path(arcs, edges, *ngram, ngram.start, weights.ngram, weights.neighbours)
        path = path[self.phones[path] != PAUSE]
        return self.spans[path], self.phones[path]
