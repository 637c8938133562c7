"""Which phones follow which: a trigram that lets a segment's neighbours speak to its label."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from phonetorch.core.stage import Resizable
from phonetorch.models.neural.excerpts import links
from phonetorch.ops.frames import Frames

# The segments on each side that a trigram reaches.
REACH = 2
# The table grows with the cube of the classes.
MOST_CLASSES = 100
# Where fewer neighbours than this are of the model's classes, its guesses at them mean nothing.
LEAST_KNOWN_NEIGHBOURS = 0.8
# In connected speech, at least this share of the segments touches the next.
CONNECTED = 0.9
# Witten and Bell's weight for the shorter history is multiplied by this.
SMOOTHING = 2.0


class Phonotactics(Resizable):
    """The tables stay empty where the training segments form no sequences.

    Attributes:
        priors: Shape (classes).
        ratios: P(c | a, b) / P(c), shape (classes, classes, classes).
        connected: Whether training heard connected speech, and not words between pauses.
    """

    def __init__(self) -> None:
        super().__init__()
        self.priors, self.ratios = self.unfitted(), self.unfitted()
        self.connected: Tensor = nn.Buffer(torch.tensor(False))

    def consistent(self) -> bool:
        return not self.priors.numel() or self.ratios.shape == 3 * self.priors.shape

    def estimate(self, x: Frames, y: Tensor, classes: int) -> None:
        """Count the runs of touching segments among the rows of `x`, whose classes are `y`."""
        labels = y.new_full((len(x.all_spans),), -1).index_copy_(0, x.rows, y)
        linked, known = links(x, x.everything().rows), labels >= 0
        pairs = linked & known[:-1] & known[1:]
        touching = linked & (known[:-1] | known[1:])
        self.connected.fill_(pairs.sum() >= CONNECTED * len(y))
        if classes > MOST_CLASSES or pairs.sum() <= LEAST_KNOWN_NEIGHBOURS * touching.sum():
            self.priors, self.ratios = self.priors.new_empty(0), self.ratios.new_empty(0)
            return
        two = labels[:-1] * classes + labels[1:]
        three = (two[:-1] * classes + labels[2:])[pairs[:-1] & pairs[1:]]
        priors = _counts(y, classes) / len(y)
        bigram = _interpolated(_counts(two[pairs], classes, classes), priors)
        trigram = _interpolated(_counts(three, classes, classes, classes), bigram)
        self.priors, self.ratios = priors, trigram / priors

    def forward(self, posteriors: Tensor, linked: Tensor) -> Tensor:
        """What each segment's neighbours say of its class: one round of belief propagation.

        Args:
            posteriors: Of segments in time order, shape (segments, classes).
            linked: Whether each touches the next, shape (segments - 1).

        Returns:
            Log-likelihood ratios, shape (segments, classes).
        """
        count = len(posteriors)
        padded = pad(posteriors, (0, 0, REACH, REACH))
        bonds = pad(linked, (REACH, REACH))

        def neighbour(step: int) -> Tensor:
            """Beyond a pause nothing is known, and the priors stand in."""
            between = range(REACH + min(step, 0), REACH + max(step, 0))
            reached = torch.stack([bonds[i : i + count] for i in between]).all(0)
            return padded[REACH + step :][:count].where(reached[:, None], self.priors)

        def message(formula: str, first: int, second: int) -> Tensor:
            return torch.einsum(formula, self.ratios, neighbour(first), neighbour(second)).log()

        as_last = message("abc,na,nb->nc", -2, -1) * bonds[REACH - 1 :][:count, None]
        return as_last + message("abc,nc,na->nb", 1, -1) + message("abc,nc,nb->na", 2, 1)


def _counts(events: Tensor, *shape: int) -> Tensor:
    return torch.bincount(events, minlength=shape[0] ** len(shape)).view(shape).float()


def _interpolated(counts: Tensor, shorter: Tensor) -> Tensor:
    """A history that many different phones have followed leans more on the shorter one."""
    weight = SMOOTHING * (counts > 0).sum(-1, keepdim=True).clamp(min=1)
    return (counts + weight * shorter) / (counts.sum(-1, keepdim=True) + weight)
