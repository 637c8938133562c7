"""A Gaussian mixture for each class."""

import torch
from torch import Tensor

from phonetorch.models.gaussian.class_blocks import ClassBlocks
from phonetorch.models.gaussian.likelihood import Batch, Likelihood
from phonetorch.models.gaussian.mixtures import normalize
from phonetorch.ops.device import budget


class GMM(Likelihood):
    def initialize(self, x: Tensor, y: Tensor) -> None:
        self.start(x, y, 1, y)

    def batches(self, x: Tensor, y: Tensor, rows: Tensor, rank: int, world: int) -> list[Batch]:
        runs = self.divide(y, rows, torch.ones_like(y), rank, world)
        return [Batch(ClassBlocks.of(run, y[run])) for run in runs]

    def posteriors(self, batch: Batch, densities: Tensor, likelihood: Tensor) -> Tensor:
        totals, shares = normalize(densities)
        likelihood.index_add_(0, batch.blocks.owner, (totals * batch.blocks.present).sum((1, 2)))
        return shares.mul_(batch.blocks.present[:, None])

    def log_likelihood(self, x: Tensor) -> Tensor:
        """Each row's log density under each class, shape (rows, classes)."""
        densities = self.mixtures.densities()
        blocks = x.split(budget(x.device).scored_values // self.dims + 1)
        return torch.cat([densities.every(self.mixtures.expand(b))[:, 0].T for b in blocks])

    def scores(self, x: Tensor) -> Tensor:
        return self.log_likelihood(x) + self.log_priors
