"""From a frame model's scores to timed phones and words."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor

from phonetorch.data.records import Segment
from phonetorch.decoding.graphs import PAUSE, STATES, Graphs, PhoneGraph
from phonetorch.decoding.lattices import Lattice
from phonetorch.decoding.search import Result, search
from phonetorch.models.frames import FrameScores
from phonetorch.recognizers.boundaries import DECIMALS
from phonetorch.recognizers.stretches import Stretch

# Adjacent frames say much the same, so in a search each one's score counts only this much.
SCALE = 0.35

# Each word's pronunciations.
Vocabulary = Mapping[str, Sequence[Sequence[str]]]


@dataclass(frozen=True)
class Hypotheses:
    """What may be said in a stretch.

    Attributes:
        posteriors: Of each phone at each frame, shape (frames, phones).
    """

    stretch: Stretch
    scores: FrameScores
    posteriors: np.ndarray
    lattice: Lattice

    def times(self, spans: np.ndarray, rate: float) -> np.ndarray:
        """In seconds. A boundary lies between two frames' centres."""
        return ((self.stretch.first + spans - 0.5) / rate).clip(min=0).round(DECIMALS)

    def confidences(self, spans: np.ndarray, phones: np.ndarray) -> list[float]:
        sums = np.pad(self.posteriors.cumsum(0, np.float64), ((1, 0), (0, 0)))
        first, stop = spans.T
        return ((sums[stop, phones] - sums[first, phones]) / (stop - first)).tolist()


def hypothesize(
    stretches: Sequence[Stretch], scores: Sequence[FrameScores], loop: Callable[[int], Graphs]
) -> list[Hypotheses]:
    """Search a loop of phones, and make a lattice of the segments that are not unlikely.

    Args:
        loop: Gives so many copies of the loop.
    """
    occupancies = _search(loop(len(scores)), scores, best=False).occupancy.cpu().numpy()
    results = []
    for stretch, own, occupancy in zip(stretches, scores, _parts(occupancies, scores), strict=True):
        lattice = Lattice.of(occupancy, *(part.contiguous().cpu().numpy() for part in own))
        posteriors = occupancy[:, ::STATES] + occupancy[:, 1::STATES] + occupancy[:, 2::STATES]
        results.append(Hypotheses(stretch, own, posteriors, lattice))
    return results


def best_words(
    heard: Sequence[Hypotheses],
    vocabulary: Vocabulary,
    numbers: Mapping[str, int],
    staying: Tensor,
    bonus: float,
    rate: float,
) -> list[tuple[list[Segment], list[Segment]]]:
    """Each stretch's words and their phones. `numbers` has those of the vocabulary's phones."""
    texts = list(vocabulary)
    spoken = [[[numbers[x] for x in phones] for phones in vocabulary[text]] for text in texts]
    graph = PhoneGraph.of_vocabulary(spoken, math.exp(SCALE * bonus) / len(texts))
    scores = [own.scores for own in heard]
    graphs = Graphs.of([graph] * len(scores), staying.device).timed(staying)
    paths = _parts(_search(graphs, scores, best=True).path.cpu().numpy(), scores)
    results = []
    for own, path in zip(heard, paths, strict=True):
        firsts = np.flatnonzero((path % STATES == 0) & (np.diff(path, prepend=-1) != 0))
        units, spans = path[firsts] // STATES, np.stack([firsts, np.r_[firsts[1:], len(path)]], 1)
        sure = own.confidences(spans, np.array(graph.phones)[units])
        times, words, phones = own.times(spans, rate).tolist(), [], []
        begins = [i for i, unit in enumerate(units) if not graph.places[unit][2]]
        for first, stop in pairwise([*begins, len(units)]):
            if graph.phones[units[first]] == PAUSE:
                continue
            word, variant, _ = graph.places[units[stop - 1]]
            for i, phone in enumerate(vocabulary[texts[word]][variant], first):
                metadata = {"word": texts[word], "confidence": f"{sure[i]:.3f}"}
                phones.append(Segment(times[i][0], times[i][1], phone, metadata))
            metadata = {"confidence": f"{np.mean(sure[first:stop]):.3f}"}
            words.append(Segment(times[first][0], times[stop - 1][1], texts[word], metadata))
        results.append((words, phones))
    return results


def _search(graphs: Graphs, scores: Sequence[FrameScores], best: bool) -> Result:
    ends = graphs.offsets.new_tensor([0, *accumulate(len(own.states) for own in scores)])
    states, boundary = (SCALE * torch.cat([own[i] for own in scores]) for i in (0, -1))
    return search(graphs, states, ends, boundary, best)


def _parts(values: np.ndarray, scores: Sequence[FrameScores]) -> list[np.ndarray]:
    return np.split(values, list(accumulate(len(own.states) for own in scores))[:-1])
