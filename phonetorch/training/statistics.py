"""The LightningModule that adds up sufficient statistics: for the GMM and the HMM."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from phonetorch.models.gaussian.likelihood import Batch, Likelihood
from phonetorch.ops.frames import Frames
from phonetorch.training.trainer import Learner


class StatisticsLearner(Learner):
    """An epoch is one EM iteration. A class that has converged takes no further part."""

    model: Likelihood

    def __init__(self, model: Likelihood, x: Tensor | Frames, y: Tensor) -> None:
        super().__init__(model, x, y, model.iterations, steps=1)
        # DDP refuses a module that has nothing to train.
        self.unused = nn.Parameter(torch.zeros((), device=y.device))
        frames = x.lengths if isinstance(x, Frames) else torch.ones_like(y)
        self.sizes = torch.bincount(y, frames.double())
        self.memory = {
            "active": torch.ones_like(self.sizes, dtype=torch.bool),
            "objective": torch.full_like(self.sizes, -math.inf),
        }

    def configure_optimizers(self) -> Any:
        return None

    def on_train_start(self) -> None:
        super().on_train_start()
        self.sizes = self.sizes.to(self.device)
        self.memory = {name: value.to(self.device) for name, value in self.memory.items()}
        self.batches: list[Batch] = []
        self.batched = math.inf

    @torch.no_grad()
    def training_step(self, step: int) -> None:
        model, active = self.model, self.memory["active"]
        # Batching again costs about one iteration, so it waits until it saves half of each.
        if (needed := float(self.sizes @ active.double())) < self.batched / 2:
            rows = active[self.y].nonzero()[:, 0]
            self.batches = model.batches(
                self.x, self.y, rows, self.global_rank, self.trainer.world_size
            )
            self.batched = needed
        densities = model.mixtures.densities(training=True)
        values = self.x.values if isinstance(self.x, Frames) else self.x
        totals = model.accumulate(values, self.batches, densities)
        totals = self.trainer.strategy.reduce(totals, reduce_op="sum")
        statistics = totals[: -model.classes].view_as(model.mixtures.no_statistics())
        before = self.memory["objective"]
        objective = (totals[-model.classes :] - densities.penalty).where(active, before)
        restarted = model.update(statistics, active)
        gaining = (objective - before).abs() >= model.tolerance * self.sizes
        self.memory = {"active": active & gaining | restarted, "objective": objective}

    def finish_epoch(self) -> bool:
        self.report = {"log-likelihood": float(self.memory["objective"].sum() / self.sizes.sum())}
        return not self.memory["active"].any()
