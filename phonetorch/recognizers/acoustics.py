"""A Gaussian for each state, with one covariance for all, and an affine map for each speaker."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from phonetorch.core.stage import Resizable
from phonetorch.decoding.graphs import PAUSE, STATES
from phonetorch.recognizers.phone_set import NOISE

# A state's mean is drawn towards its phone's, as if by this many frames.
PHONE_PRIOR = 100.0
# A speaker's map is drawn towards doing nothing, as if by this many.
SPEAKER_PRIOR = 200.0
# A phone's length is drawn towards the usual one, as if by this many tokens.
LENGTH_PRIOR = 5.0
LEAST_STATE_FRAMES, STAYING_IN_PAUSE = 1.3, 0.9
RIDGE = 1e-3
OWN_WEIGHT, EVIDENCE_WEIGHT = 0.3, 1.0
# In nats below the likeliest state: the filler's score, and the least that a pause gets, so that
# speech which the transcript lacks can pass as one.
FILLER_SCORE, LEAST_PAUSE_SCORE = -5.0, -12.0


class Statistics(NamedTuple):
    """Of each speaker's frames before their map, with a 1 appended, so that the last sum counts.

    Attributes:
        sums: Shape (speakers, emissions, dims + 1).
        scatter: Shape (speakers, dims + 1, dims + 1).
    """

    sums: Tensor
    scatter: Tensor

    def plus(self, other: Self) -> Self:
        return type(self)(self.sums + other.sums, self.scatter + other.scatter)


class Acoustics(Resizable):
    """With one covariance, scoring all states is one matrix product.

    Attributes:
        means: Shape (emissions, dims), with three emissions for each phone.
        precision: The covariance's inverse.
        staying: The chance of staying in a state, shape (emissions).
    """

    def __init__(self) -> None:
        super().__init__()
        self.means, self.precision, self.staying = (self.unfitted() for _ in range(3))

    def consistent(self) -> bool:
        emissions, dims = self.means.shape if self.means.ndim == 2 else (0, -1)
        return self.precision.shape == (dims, dims) and self.staying.shape == (emissions,)

    def forward(self, frames: Tensor, maps: Tensor, evidence: Tensor | None = None) -> Tensor:
        """Log-likelihoods less each frame's best, shape (frames, emissions).

        Args:
            frames: One speaker's, shape (frames, dims + 1).
            maps: That speaker's, shape (dims + 1, dims).
            evidence: A frame model's scores, which then count for most.
        """
        weights = self.precision @ self.means.T
        direct = maps @ weights
        direct[-1] -= (self.means.T * weights).sum(0) / 2
        scores = frames @ direct.float()
        if evidence is not None:
            scores.mul_(OWN_WEIGHT).add_(evidence, alpha=EVIDENCE_WEIGHT)
        scores[:, STATES * PAUSE + 1 : STATES * (NOISE + 1)] = -torch.inf
        scores -= scores.amax(1, keepdim=True)
        scores[:, STATES * NOISE : STATES * (NOISE + 1)] = FILLER_SCORE
        scores[:, STATES * PAUSE].clamp_(min=LEAST_PAUSE_SCORE)
        return scores

    def update(self, statistics: Statistics, maps: Tensor, tokens: Tensor, tied: bool) -> None:
        """The M-step.

        Args:
            tokens: How often each phone is said.
            tied: Whether a phone's states share one mean, and all phones one length.
        """
        counts = statistics.sums[..., -1].sum(0)
        sums = (statistics.sums @ maps).sum(0)
        scatter = (maps.mT @ statistics.scatter @ maps).sum(0)
        by_phone = (
            sums.unflatten(0, (-1, STATES)).sum(1) / (counts.view(-1, STATES).sum(1) + 1)[:, None]
        )
        means = by_phone.repeat_interleave(STATES, 0)
        if not tied:
            means = (sums + PHONE_PRIOR * means) / (counts + PHONE_PRIOR)[:, None]
        within = scatter - sums.T @ means - means.T @ sums + (means.T * counts) @ means
        identity = torch.eye(len(within), dtype=within.dtype, device=within.device)
        covariance = (within + identity) / (counts.sum() + 1) + RIDGE * identity
        self.means, self.precision = means, torch.linalg.inv(covariance)

        visits, first = tokens.repeat_interleave(STATES), STATES * (NOISE + 1)
        usual = counts[first:].sum() / visits[first:].sum().clamp(min=1)
        lengths = usual if tied else (counts + LENGTH_PRIOR * usual) / (visits + LENGTH_PRIOR)
        self.staying = 1 - 1 / lengths.clamp(min=LEAST_STATE_FRAMES).expand_as(counts)
        self.staying[:first] = STAYING_IN_PAUSE

    def maps_for(self, statistics: Statistics) -> Tensor:
        """Each speaker's likeliest affine map (constrained MLLR).

        With one covariance it has a closed form: once both sides are whitened, the map shares its
        singular vectors with the cross-covariance of frames and means.
        """
        means, covariance = self.means, torch.linalg.inv(self.precision)
        # The prior is frames that the model itself might have made, evenly from all states.
        imagined = pad(means, (0, 1), value=1.0)
        weight = SPEAKER_PRIOR / len(means)
        sums = statistics.sums + weight * imagined
        scatter = statistics.scatter + weight * imagined.T @ imagined
        scatter = scatter + SPEAKER_PRIOR * pad(covariance, (0, 1, 0, 1))
        count = scatter[:, -1:, -1:]
        centre, target = scatter[:, -1:, :-1] / count, sums[:, None, :, -1] @ means / count
        spread = scatter[:, :-1, :-1] / count - centre.mT @ centre
        cross = sums[..., :-1].mT @ means / count - centre.mT @ target
        # With fewer states than dimensions, rounding errors would decide how the rest is turned.
        cross = cross + RIDGE * covariance

        whitening = torch.linalg.inv(torch.linalg.cholesky(spread))
        root = torch.linalg.cholesky(self.precision)
        left, values, right = torch.linalg.svd(whitening @ cross @ root)
        gains = (values + (values.square() + 4).sqrt()) / 2
        linear = whitening.mT @ (left * gains[:, None]) @ right @ torch.linalg.inv(root)
        return torch.cat([linear, target - centre @ linear], 1)
