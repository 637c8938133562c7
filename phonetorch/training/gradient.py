"""The LightningModule that takes gradient steps: for the MLP and the TDNN."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from phonetorch.core.errors import InputError
from phonetorch.models.neural.network import Network
from phonetorch.ops.frames import Frames
from phonetorch.training.job import reseed
from phonetorch.training.trainer import Learner

WARM_UP = 0.05
COOL_DOWN = 0.7
# Continuing from trained weights needs smaller steps than starting afresh.
FINETUNING_RATE = 0.6
# Frames change between a recording and its narrow-band copy in stretches this long.
STRETCH_SECONDS = 4.0


class GradientLearner(Learner):
    """With validation rows it keeps the best epoch. Without, it stops where they last said to.

    Args:
        transform: For a frame model, what each batch passes through after augmentation.
        validation: Rows, already transformed, and their classes.
        finetuning: Whether to go on from the model's weights.
        narrow: x in narrow-band copies, of which each epoch takes a random part.
    """

    model: Network

    def __init__(
        self,
        model: Network,
        x: Tensor | Frames,
        y: Tensor,
        transform: nn.Module,
        validation: tuple[Any, Tensor] | None,
        seed: int,
        finetuning: bool,
        narrow: Tensor | Frames | None,
    ) -> None:
        self.planned = epochs = model.planned_epochs(len(y))
        if finetuning:
            self.planned = epochs = math.ceil(epochs * model.finetune)
        elif validation is None:
            epochs = int(model.best_epoch) or epochs
        super().__init__(model, x, y, epochs, model.steps(len(y)))
        self.transform, self.validation, self.seed = transform, validation, seed
        self.narrow = narrow
        self.peak = FINETUNING_RATE if finetuning else 1.0
        self.memory = {"lowest": math.inf, "mark": math.inf, "stalled": 0}

    def configure_optimizers(self) -> list[torch.optim.Optimizer]:
        optimizers = self.model.optimizers()
        self.rates = [optimizer.param_groups[0]["lr"] for optimizer in optimizers]
        return optimizers

    def on_train_start(self) -> None:
        super().on_train_start()
        self.narrow = None if self.narrow is None else self.narrow.to(self.device)
        self.weights = self.model.class_weights(self.y) if self.model.balance else None

    def on_train_epoch_start(self) -> None:
        # Seeding each epoch makes a resumed run the same as an unbroken one.
        seed = hash((self.seed, self.current_epoch, self.peak))
        reseed(seed, self.device)
        batches = self.model.shuffled(self.x).tensor_split(self.steps)
        self.mixed = _mixture(self.x, self.narrow, self.model.narrow_band)
        world, rank = self.trainer.world_size, self.global_rank
        self.batches = [b.tensor_split(world)[rank] if len(b) >= world else b for b in batches]
        reseed(seed + 1 + rank, self.device)
        self.total = torch.zeros((), device=self.device)
        self.model.train()

    def training_step(self, step: int) -> None:
        rows = self.batches[step]
        x = self.mixed.index_select(0, rows) if isinstance(self.mixed, Tensor) else self.mixed[rows]
        loss = self.model.loss(x, self.y[rows], self.weights, self.transform)
        self.manual_backward(loss)
        self.total += loss.detach()
        done = (self.current_epoch + (step + 0.5) / self.steps) / self.planned
        share = (
            min(done / WARM_UP, 1, (1 - done) / COOL_DOWN) if self.model.schedule == "cycle" else 1
        )
        for optimizer, rate in zip(self.trainer.optimizers, self.rates, strict=True):
            optimizer.param_groups[0]["lr"] = rate * self.peak * share
            optimizer.step()
            optimizer.zero_grad()

    def finish_epoch(self) -> bool:
        model, memory = self.model.eval(), self.memory
        loss = float(self.trainer.strategy.reduce(self.total / self.steps, reduce_op="mean"))
        if not math.isfinite(loss):
            raise InputError("Training diverged. Lower model.learning_rate.")
        self.report = {"loss": loss}
        error = loss if model.monitor == "training" else None
        if self.validation:
            x, y = (part.to(self.device) for part in self.validation)
            with torch.no_grad():
                accuracy = float((model.scores(x).argmax(1) == y).float().mean())
            self.report["validation accuracy"] = accuracy
            if error is None:
                error = 1 - accuracy
                # A later epoch that is as good but for chance has had the finer steps.
                chance = math.sqrt(error * accuracy / len(y)) * (model.schedule == "cycle")
                if error <= memory["lowest"] + chance:
                    model.best_epoch.fill_(self.current_epoch + 1)
                    memory["best"] = {k: v.clone() for k, v in model.state_dict().items()}
                    memory["stalled"] = 0 if chance else memory["stalled"]
                memory["lowest"] = min(memory["lowest"], error)
        if error is None or model.patience is None:
            return False
        improved = error < memory["mark"] - model.threshold
        memory["stalled"] = 0 if improved else memory["stalled"] + 1
        memory["mark"] = min(memory["mark"], error)
        return bool(memory["stalled"] >= model.patience)

    def on_train_end(self) -> None:
        if "best" in self.memory:
            self.model.load_state_dict(self.memory["best"])


def _mixture(x: Any, narrow: Any, share: float) -> Any:
    """x, with a random share of its rows, or of its stretches of frames, taken from `narrow`."""
    if narrow is None:
        return x
    if isinstance(x, Tensor):
        return narrow.where(torch.rand(len(x), 1, device=x.device) < share, x)
    length, frames = math.ceil(STRETCH_SECONDS * x.rate), len(x.values)
    chosen = torch.rand(frames // length + 2, 1, device=x.values.device) < share
    first = int(torch.randint(length, (), device="cpu"))
    chosen = chosen.repeat_interleave(length, 0)[first : first + frames]
    return x.with_values(narrow.values.where(chosen, x.values))
