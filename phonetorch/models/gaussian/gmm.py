"""A Gaussian mixture for each class."""

import torch
from torch import Tensor

from phonetorch.models.gaussian.class_blocks import ClassBlocks
from phonetorch.models.gaussian.likelihood import Chunk, Likelihood
from phonetorch.models.gaussian.mixtures import normalize
from phonetorch.ops.device import budget


class GMM(Likelihood):
    """Vectors (segments, dims) to log-probabilities (segments, classes), by Bayes' rule.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(GMM(components=1), x, y)(x).shape
        torch.Size([90, 3])
    """

    def initialize(self, x: Tensor, y: Tensor) -> None:
        self.start(x, y, 1, y)

    def chunks(self, x: Tensor, y: Tensor, rows: Tensor, rank: int, world: int) -> list[Chunk]:
        runs = self.divide(y, rows, torch.ones_like(y), rank, world)
        return [Chunk(ClassBlocks.of(run, y[run])) for run in runs]

    def posteriors(self, chunk: Chunk, densities: Tensor, likelihood: Tensor) -> Tensor:
        totals, shares = normalize(densities)
        likelihood.index_add_(0, chunk.blocks.owner, (totals * chunk.blocks.present).sum((1, 2)))
        return shares.mul_(chunk.blocks.present[:, None])

    def log_likelihood(self, x: Tensor) -> Tensor:
        """Each row's log density under each class, shape (rows, classes)."""
        densities = self.mixtures.densities()
        blocks = x.split(budget(x.device).scored_values // self.dims + 1)
        return torch.cat([densities.every(self.mixtures.expand(b))[:, 0].T for b in blocks])

    def scores(self, x: Tensor) -> Tensor:
        return self.log_likelihood(x) + self.log_priors
