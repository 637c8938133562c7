"""The weighted sums of kernel values from which the SVM's margins are made."""

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from phonetorch.ops.device import budget
from phonetorch.ops.kernels import Kernel
from phonetorch.ops.products import packed, padded
from phonetorch.ops.runs import starts_of

# A margin is the small difference of two large sums. Adding in short runs keeps their digits.
RUN = 128


class PairSums:
    """A fitted SVM's support vectors, made ready for any number of blocks of rows."""

    def __init__(self, kernel: Kernel, support: Tensor, counts: Tensor, alphas: Tensor) -> None:
        self.kernel, self.classes = kernel, len(counts)
        size = budget(support.device).support_vectors
        owner = torch.repeat_interleave(counts, output_size=len(support))
        self.rights = [kernel.right(padded(part)) for part in support.split(size)]
        self.terms = list(map(_Terms, alphas.split(size), owner.split(size)))

    def __call__(self, x: Tensor) -> Tensor:
        """Class a's kernel values weighted by its multipliers against b, shape (a, b, rows)."""
        left = packed(self.kernel.left(padded(x)))
        total = x.new_zeros(self.classes**2, len(left))
        for right, terms in zip(self.rights, self.terms, strict=True):
            terms.add(self.kernel.block(right, left), total)
        return total.unflatten(0, (self.classes, self.classes))[..., : len(x)]


class _Terms:
    """Some support vectors' multipliers, in order of pair, without the zeros that most are."""

    def __init__(self, alphas: Tensor, owner: Tensor) -> None:
        vector, other = alphas.nonzero().unbind(1)
        pair, order = (owner[vector] * alphas.shape[1] + other).sort(stable=True)
        self.vectors, self.weights = vector[order], alphas[vector, other][order]
        run = pair + torch.arange(len(pair), device=pair.device) // RUN
        self.run_starts = starts_of(run.unique_consecutive(return_counts=True)[1])
        self.pairs, runs = pair[self.run_starts].unique_consecutive(return_counts=True)
        self.runs = torch.arange(len(self.run_starts), device=pair.device)
        self.pair_starts = starts_of(runs)

    def add(self, values: Tensor, total: Tensor) -> None:
        """Weight values (vectors, rows), and add them to their pairs in total (pairs, rows)."""
        sums = embedding_bag(
            self.vectors, values, self.run_starts, mode="sum", per_sample_weights=self.weights
        )
        total.index_add_(
            0, self.pairs, embedding_bag(self.runs, sums, self.pair_starts, mode="sum")
        )
