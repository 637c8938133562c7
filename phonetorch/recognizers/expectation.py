"""The E-step: from passages and a model, or from known boundaries, to statistics."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from phonetorch.decoding.graphs import PAUSE, STATES
from phonetorch.decoding.search import search
from phonetorch.recognizers.acoustics import LEAST_PAUSE_SCORE, Acoustics, Statistics
from phonetorch.recognizers.passages import Block, Speech, in_parallel
from phonetorch.recognizers.phone_set import NOISE

# Adjacent frames say much the same, so each one's log-likelihood counts only this much.
ACOUSTIC_SCALE = 0.2
# A passage's fit is drawn towards a usual one, as if by this many frames.
FIT_PRIOR, USUAL_FIT = 30.0, -2.5
# In nats a frame: between the fit of the right words and that of wrong ones.
UNTRANSCRIBED_SCORE = -5.0
# In typical deviations from the median, and in nats.
OUTLYING, MARGIN = 4.0, 0.3


def scores_of(block: Block, frames: Tensor, model: Acoustics, maps: Tensor) -> Tensor:
    evidence = block.gather(block.speech.evidence) if block.speech.evidence else None
    return torch.cat(
        [
            model(frames[own], maps[speaker], None if evidence is None else evidence[own])
            for speaker, own in block.speakers
        ]
    )


def lenient(block: Block, scores: Tensor) -> Tensor:
    """In loose passages, speech passes as a pause sooner than as the wrong words."""
    if not any(loose := [passage.loose for passage in block.passages]):
        return scores
    scores, pause = scores.clone(), scores[:, STATES * PAUSE]
    where = block.by_frame(block.offsets.new_tensor(loose) > 0)
    scores[:, STATES * PAUSE] = pause.clamp(min=UNTRANSCRIBED_SCORE).where(where, pause)
    return scores


def expect(
    speech: Speech,
    blocks: Sequence[Block],
    model: Acoustics,
    maps: Tensor,
    scale: float = ACOUSTIC_SCALE,
    least_fit: float = -torch.inf,
) -> tuple[Statistics, Tensor]:
    """The statistics of the passages that fit well enough, and each passage's fit."""

    def occupancy_of(block: Block, frames: Tensor) -> tuple[Tensor, Tensor]:
        scores, bonus = scores_of(block, frames, model, maps), block.gather(speech.bonus)
        graphs = block.graphs.timed(model.staying)
        occupancy = search(graphs, scale * lenient(block, scores), block.offsets, bonus).occupancy
        fits = fit_of(
            block, (occupancy * scores.nan_to_num_()).sum(1), occupancy[:, STATES * PAUSE]
        )
        # Speech that has only passed as a pause is none to learn from.
        occupancy[:, STATES * PAUSE] *= scores[:, STATES * PAUSE] > LEAST_PAUSE_SCORE
        if any(passage.loose for passage in block.passages):
            occupancy[:, STATES * PAUSE] *= ~block.gather(speech.loud)
        return occupancy.mul_(block.by_frame(fits >= least_fit)[:, None]), fits

    return accumulate(speech, blocks, occupancy_of)


def least_usual(fits: Tensor) -> float:
    """The fit below which a passage is an outlier, and teaches nothing."""
    middle = fits.median()
    return float(middle - OUTLYING * (fits - middle).abs().median() - MARGIN)


def fit_of(block: Block, scores: Tensor, pausing: Tensor) -> Tensor:
    """Each passage's mean score, over the frames that seem to be speech or are said to be."""
    counted = (1 - pausing).maximum(block.gather(block.speech.loud).float())
    total = block.totals(scores * counted) + FIT_PRIOR * USUAL_FIT
    return total / (block.totals(counted) + FIT_PRIOR)


def accumulate(
    speech: Speech,
    blocks: Sequence[Block],
    occupancy_of: Callable[[Block, Tensor], tuple[Tensor, Tensor]],
) -> tuple[Statistics, Tensor]:
    """`occupancy_of` gives the posteriors of a block's frames, and a figure for each passage."""

    def work(block: Block) -> tuple[list[tuple[int, Tensor, Tensor]], Tensor]:
        frames = block.gather(speech.frames)
        occupancy, figures = occupancy_of(block, frames)
        # Noise teaches nothing.
        occupancy[:, STATES * NOISE : STATES * (NOISE + 1)] = 0
        weighted = frames * occupancy.sum(1, keepdim=True)
        return [
            (speaker, occupancy[own].T @ frames[own], weighted[own].T @ frames[own])
            for speaker, own in block.speakers
        ], figures

    size, emissions = speech.frames[0].shape[1], STATES * speech.phones.count
    zeros = speech.frames[0].new_zeros
    sums, scatter = (
        zeros(speech.speakers, n, size, dtype=torch.float64) for n in (emissions, size)
    )
    figures = [zeros(0)]
    for parts, own_figures in in_parallel(work, blocks):
        figures.append(own_figures)
        for speaker, own_sums, own_scatter in parts:
            sums[speaker] += own_sums
            scatter[speaker] += own_scatter
    return Statistics(sums, scatter), torch.cat(figures)
