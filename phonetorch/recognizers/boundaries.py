"""From passages and a model to timed words and phones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
import torch
from torch import Tensor

from phonetorch.data.records import Segment
from phonetorch.decoding.graphs import NO_WORD, PAUSE, STATES, Graphs, PhoneGraph
from phonetorch.decoding.search import search
from phonetorch.recognizers.acoustics import Acoustics
from phonetorch.recognizers.expectation import ACOUSTIC_SCALE, fit_of, lenient, scores_of
from phonetorch.recognizers.passages import Block, Passage
from phonetorch.recognizers.phone_set import NOISE

# With this scale, a boundary's posterior is about as wide as its error.
BOUNDARY_SCALE = 0.1
CONFIDENCE_SCALE = 0.5
# A passage whose mismatch is above this probably has a wrong transcript.
DOUBTFUL = 4.0
# Boundaries are rounded to this many decimals, and no phone is shifted to less than 10 ms.
DECIMALS, SHORTEST = 4, 0.01


@dataclass(frozen=True)
class Alignment:
    """Timed words and phones, less the pauses. Each has a `confidence` in its metadata.

    Attributes:
        mismatch: In nats a frame, how much better the sound fits other phones than these.
        problem: Why there are no phones, if the transcript has words.
    """

    start: float
    end: float
    words: list[Segment] = field(default_factory=list)
    phones: list[Segment] = field(default_factory=list)
    mismatch: float = 0.0
    problem: str = ""

    def extend(self, words: Sequence[Segment], phones: Sequence[Segment], shift: float = 0) -> None:
        """Add these, so many seconds later, and no further than the end."""
        for own, more in (self.words, words), (self.phones, phones):
            for start, end, *rest in more:
                times = (min(round(time + shift, DECIMALS), self.end) for time in (start, end))
                own.append(Segment(*times, *rest))  # type: ignore[call-arg,arg-type]

    @property
    def doubtful(self) -> bool:
        return bool(self.problem) or self.mismatch > DOUBTFUL


def place(block: Block, model: Acoustics, maps: Tensor, shifts: np.ndarray) -> list[Alignment]:
    """The best path picks the pronunciations and pauses. Each boundary is then its posterior mean.

    Args:
        shifts: Seconds to add to a boundary after each phone and before each, shape (2, phones).
    """
    speech, offsets = block.speech, block.offsets
    scores, bonus = (
        scores_of(block, block.gather(speech.frames), model, maps),
        block.gather(speech.bonus),
    )
    searched = lenient(block, scores)
    graphs = block.graphs.timed(model.staying)
    best = search(graphs, ACOUSTIC_SCALE * searched, offsets, bonus, best=True)
    paths = np.split(best.path.cpu().numpy() // STATES, offsets[1:-1].tolist())
    chosen = [g.path(np.unique(p).tolist()) for g, p in zip(block.phone_graphs, paths, strict=True)]
    graphs = Graphs.of(chosen, offsets.device).timed(model.staying)
    lengths = (
        search(graphs, BOUNDARY_SCALE * searched, offsets, bonus).durations.view(-1, STATES).sum(1)
    )

    emissions = best.occupancy.argmax(1, keepdim=True)
    fits = fit_of(block, scores.gather(1, emissions)[:, 0], best.occupancy[:, STATES * PAUSE])
    scores[:, STATES * NOISE : STATES * (NOISE + 1)] = -torch.inf
    posteriors = (CONFIDENCE_SCALE * scores).softmax(1).unflatten(1, (-1, STATES)).sum(2)
    chances = posteriors.gather(1, emissions // STATES)[:, 0].cpu().numpy()
    parts = zip(
        block.passages,
        chosen,
        np.split(lengths.cpu().numpy(), (graphs.offsets[1:-1] // STATES).tolist()),
        map(_unit_means, paths, np.split(chances, offsets[1:-1].tolist())),
        fits.tolist(),
        strict=True,
    )
    return [
        _alignment(passage, graph, _times(passage, graph, own, shifts, speech.rate), sure, -fit)
        for passage, graph, own, sure, fit in parts
    ]


def _unit_means(units: np.ndarray, values: np.ndarray) -> list[float]:
    _, firsts, counts = np.unique(units, return_index=True, return_counts=True)
    return (np.add.reduceat(values, firsts) / counts).tolist()


def _times(
    passage: Passage, graph: PhoneGraph, lengths: np.ndarray, shifts: np.ndarray, rate: float
) -> list[float]:
    inner = (passage.first + lengths[:-1].cumsum() - 0.5) / rate
    room = (np.diff([passage.start, *inner, passage.end]) - SHORTEST).clip(min=0) / 2
    moves = shifts[0, graph.phones[:-1]] + shifts[1, graph.phones[1:]]
    inner = (inner + moves.clip(-room[:-1], room[1:])).round(DECIMALS)
    return [passage.start, *inner.tolist(), passage.end]


def _alignment(
    passage: Passage, graph: PhoneGraph, times: list[float], sure: Sequence[float], mismatch: float
) -> Alignment:
    words, phones = [], []
    units = zip(graph.places, pairwise(times), sure, strict=True)
    for number, run in groupby(units, lambda unit: unit[0][0]):
        if number == NO_WORD:
            continue
        word, own = passage.words[number], list(run)
        for (_, variant, position), span, confidence in own:
            metadata = {"word": word.text, "confidence": f"{confidence:.3f}"}
            phones.append(Segment(*span, word.pronunciations[variant][position], metadata))
        if word.text:
            metadata = {"confidence": f"{sum(unit[2] for unit in own) / len(own):.3f}"}
            words.append(Segment(own[0][1][0], own[-1][1][1], word.text, metadata))
    return Alignment(passage.start, passage.end, words, phones, mismatch)
