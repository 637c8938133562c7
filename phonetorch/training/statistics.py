"""The LightningModule that adds up sufficient statistics: for the GMM and the HMM."""

import math
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from phonetorch.models.fitting import Examples
from phonetorch.models.gaussian.likelihood import Chunk, Likelihood
from phonetorch.ops.frames import Frames
from phonetorch.training.data import Batch, WholeSets
from phonetorch.training.module import ModelModule


class StatisticsModule(ModelModule):
    """An epoch is one EM iteration. A class that has converged is updated no further.

    Convergence is tracked on the CPU, which spares a GPU many tiny launches.
    """

    tags: ClassVar[set[str]] = {"train/log_likelihood"}
    validates = False
    model: Likelihood

    def __init__(self, model: Likelihood, examples: Examples) -> None:
        super().__init__(model, WholeSets(examples))
        self.automatic_optimization = False
        x, y = examples.x, examples.y
        # DDP refuses a module that has nothing to train.
        self.unused = nn.Parameter(torch.zeros((), device=y.device))
        frames = x.lengths if isinstance(x, Frames) else torch.ones_like(y)
        self.sizes = torch.bincount(y, frames.double()).cpu()
        self.memory = {
            "active": torch.ones_like(self.sizes, dtype=torch.bool),
            "objective": torch.full_like(self.sizes, -math.inf),
        }

    def plan(self, max_epochs: int | None, automatic_precision: bool) -> int:
        return max_epochs or self.model.iterations

    def configure_optimizers(self) -> Any:
        return None

    def on_train_start(self) -> None:
        self.memory = {name: value.cpu() for name, value in self.memory.items()}
        self.chunks: list[Chunk] = []
        self.arranged_frames = math.inf

    @torch.no_grad()
    def training_step(self, batch: Batch, batch_idx: int) -> None:
        model, active, before = self.model, self.memory["active"], self.memory["objective"]
        statistics, objective = self._expectation(batch, active)
        objective = objective.cpu().where(active, before)
        restarted = model.update(statistics, active)

        gaining = (objective - before).abs() >= model.tolerance * self.sizes
        self.memory = {"active": (active & gaining) | restarted, "objective": objective}
        self.report({"train/log_likelihood": float(objective.sum() / self.sizes.sum())})
        if not self.memory["active"].any():
            self.trainer.should_stop = True
        self.count_step()

    def _expectation(self, batch: Batch, active: Tensor) -> tuple[Tensor, Tensor]:
        """All processes' statistics, and each class's objective."""
        model, trainer = self.model, self.trainer
        # Arranging rows anew costs about one iteration, so it waits until it saves half of each.
        # A single chunk is not worth it.
        frames, arranged = float(self.sizes[active].sum()), self.arranged_frames
        if arranged > max(2 * frames, model.chunk_rows):
            rows = active.to(self.device)[batch.y].nonzero()[:, 0]
            self.chunks = model.chunks(*batch, rows, trainer.global_rank, trainer.world_size)
            self.arranged_frames = frames
        values = batch.x.values if isinstance(batch.x, Frames) else batch.x
        total = partial(trainer.strategy.reduce, reduce_op="sum")
        return model.accumulate(values, self.chunks, total)
