"""Which phones follow which: an n-gram that lets a segment's neighbours speak to its label."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from phonetorch.core.stage import Resizable
from phonetorch.models.neural.excerpts import links
from phonetorch.models.ngrams import PAUSE, NGram
from phonetorch.ops.frames import Frames

# Long enough to hold most words.
ORDER = 6
# Sequences that are this much less likely than the best are not followed.
BEAM = 1e-3
# Where fewer neighbours than this are of the model's classes, its guesses at them mean nothing.
LEAST_KNOWN_NEIGHBOURS = 0.8
# In connected speech, at least this share of the segments touches the next.
CONNECTED = 0.9


class Phonotactics(Resizable):
    """The priors stay empty where the training segments form no sequences.

    Attributes:
        ngram: Its phones are a pause, and then the classes.
        priors: Shape (classes).
        connected: Whether training heard connected speech, and not words between pauses.
    """

    def __init__(self) -> None:
        super().__init__()
        self.ngram, self.priors = NGram(), self.unfitted()
        self.connected: Tensor = nn.Buffer(torch.tensor(False))

    def consistent(self) -> bool:
        return not self.priors.numel() or int(self.ngram.sizes[1]) == len(self.priors) + 1

    def estimate(self, x: Frames, y: Tensor, classes: int) -> None:
        """Count the runs of touching segments among the rows of `x`, whose classes are `y`."""
        labels = y.new_full((len(x.all_spans),), -1).index_copy_(0, x.rows, y)
        linked, known = links(x, x.everything().rows), labels >= 0
        pairs = linked & known[:-1] & known[1:]
        touching = linked & (known[:-1] | known[1:])
        self.connected.fill_(pairs.sum() >= CONNECTED * len(y))
        if pairs.sum() <= LEAST_KNOWN_NEIGHBOURS * touching.sum():
            with y.device:
                self.ngram, self.priors = NGram(), self.priors.new_empty(0)
            return
        begins = (~pad(pairs, (1, 0)))[known].cpu().numpy()
        text = np.insert((labels[known] + 1).cpu().numpy(), np.flatnonzero(begins), PAUSE)
        self.ngram.estimate(text, ORDER, classes + 1)
        self.priors = y.bincount(minlength=classes) / len(y)

    def forward(self, scores: Tensor, linked: Tensor, weight: float) -> Tensor:
        """What the other segments of its run say of each segment's class.

        Args:
            scores: Logits of segments in time order, shape (segments, classes).
            linked: Whether each touches the next, shape (segments - 1).
            weight: The power of the n-gram's ratios to the priors.

        Returns:
            What to add to the scores.
        """
        from phonetorch.models.neural.phonotactics_cpu import messages

        automaton, lifts = self.ngram.automaton, -weight * self.priors.log()
        chances = (scores.detach() + lifts).double().softmax(1).cpu().numpy()
        edges = pad(~linked, (1, 1), value=True).nonzero()[:, 0].cpu().numpy()
        arcs = automaton.following, self.ngram.raised(weight)
        found = messages(chances, edges, np.diff(edges).max(), *arcs, automaton.start, BEAM)
        found = torch.from_numpy(found).log().to(scores) + lifts
        # A lone segment may have neighbours that nobody marked.
        return found * (pad(linked, (1, 0)) | pad(linked, (0, 1)))[:, None]
