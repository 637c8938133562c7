"""The LightningModule that takes gradient steps: for every `Network`."""

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import torch
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor

from phonetorch.core.errors import InputError
from phonetorch.models.fitting import Examples
from phonetorch.models.neural.network import Network
from phonetorch.ops.device import half_precision
from phonetorch.ops.replay import Replay
from phonetorch.training.callbacks import ShowProgress
from phonetorch.training.data import Batch, Minibatches
from phonetorch.training.module import ModelModule

# The shares of training over which the learning rate rises from 0, and falls to 0.
WARM_UP, COOL_DOWN = 0.05, 0.7
# Continuing from trained weights needs smaller steps than starting afresh.
FINETUNING_RATE = 0.6
# Callbacks that leave the layers as they are.
ONLOOKERS = ShowProgress, Checkpoint, EarlyStopping


class GradientModule(ModelModule):
    """With validation rows it keeps the best epoch. Without, it stops where they last said to.

    Args:
        finetuning: Whether to go on from the model's weights.
    """

    tags: ClassVar[set[str]] = {"train/loss", "train/accuracy", "train/learning_rate"}
    validates = True
    model: Network
    data: Minibatches

    def __init__(self, model: Network, examples: Examples, seed: int, finetuning: bool) -> None:
        self.peak = FINETUNING_RATE if finetuning else 1.0
        super().__init__(model, Minibatches(examples, model, (seed, self.peak)))
        self.transform, self.finetuning = examples.transform, finetuning
        self.rows, self.tuning = len(examples.y), examples.validation is not None
        self.weights = model.class_weights(examples.y) if model.balance else None
        self.memory = {"lowest": math.inf, "mark": math.inf, "stalled": 0}

    def plan(self, max_epochs: int | None, automatic_precision: bool) -> int:
        model, self.automatic_precision = self.model, automatic_precision
        # The schedule spans these epochs, also in a fit that is to stop before their end.
        self.span = max_epochs or model.planned_epochs(self.rows)
        if self.finetuning:
            self.span = math.ceil(self.span * model.finetune)
        return self.span if self.tuning or self.finetuning else int(model.best_epoch) or self.span

    def configure_optimizers(self) -> torch.optim.Optimizer:
        mixed, capable = self.trainer.precision != "32-true", half_precision(self.device)
        automatic = self.automatic_precision and capable
        self.model.autocasts = automatic and self.model.gains_from_bfloat16()
        # Under mixed precision, Lightning cannot clip or unscale for a fused optimiser.
        optimizer = self.model.optimizer(fused=not mixed, half=automatic or (mixed and capable))
        self.rates = [group["lr"] * self.peak for group in optimizer.param_groups]
        self.first_rate = optimizer.param_groups[0]["lr"]
        self.model.train()
        return optimizer

    def on_train_start(self) -> None:
        self.weights = None if self.weights is None else self.weights.to(self.device)
        self.loss: Callable = partial(
            self.model.loss, weights=self.weights, transform=self.transform
        )
        if self._replays():
            self.loss = Replay(self.loss, list(self.model.parameters()))
        self.groups = self.trainer.optimizers[0].param_groups
        self.model.train()
        self.unvalidated_epoch = 0
        self.last_rate: float | None = None if self.current_epoch else self.first_rate

    def _replays(self) -> bool:
        """A graph would miss what other processes, autocasting and users' callbacks do."""
        trainer = self.trainer
        plain = trainer.world_size == 1 and trainer.precision == "32-true"
        plain &= all(isinstance(x, ONLOOKERS) for x in trainer.callbacks)  # type: ignore[attr-defined]
        return plain and self.model.replays and self.device.type == "cuda"

    def on_train_epoch_start(self) -> None:
        self.losses: list[Tensor] = []
        self.hits: list[Tensor] = []

    def take_epochs_whole(self) -> None:
        self.automatic_optimization, self.data.whole_epochs = False, True
        self.memory["whole_epochs"] = True

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor | None:
        trainer = self.trainer
        if not self.data.whole_epochs:
            return self._loss_of(batch, batch_idx, int(trainer.num_training_batches))
        optimizer, steps = trainer.optimizers[0], self.model.steps(self.rows)
        for index, part in enumerate(self.data.epoch()):
            if trainer.received_sigterm:
                raise SIGTERMException
            for group in self.groups:
                for weights in group["params"]:
                    weights.grad = None
            self._loss_of(part, index, steps).backward()
            optimizer.step()
        return None

    def report(self, figures: dict[str, float]) -> None:
        """The curves' axis counts steps. Lightning's own count lacks those of whole epochs."""
        step = (self.current_epoch + 1) * self.model.steps(self.rows) - 1
        if self.data.whole_epochs:
            self.figures |= figures
            for logger in self.loggers:
                logger.log_metrics(figures | {"epoch": self.current_epoch}, step)
                logger.save()
        else:
            super().report(figures | ({"step": step} if "whole_epochs" in self.memory else {}))

    def _loss_of(self, batch: Batch, index: int, steps: int) -> Tensor:
        """Of this batch, among so many in the epoch."""
        trainer = self.trainer
        self._set_rates((index + 0.5) / steps)
        self.unvalidated_epoch = self.current_epoch + 1
        loss, scores = self.loss(*batch)
        self.losses.append(loss.detach())
        if self.observed:
            self.hits.append(scores.detach().max(1).indices == batch.y)
        ending = trainer.max_steps > 0 and trainer.global_step + 1 == trainer.max_steps
        if ending or index + 1 == steps:
            self._report_epoch()
        return loss

    def _set_rates(self, share_of_epoch: float) -> None:
        trainer, share = self.trainer, 1.0
        # A callback that sets the rate has taken the schedule over.
        if self.last_rate not in (None, self.groups[0]["lr"]):
            return
        if self.model.schedule == "cycle":
            done = (trainer.current_epoch + share_of_epoch) / self.span
            if trainer.max_steps > 0:
                done = max(done, (trainer.global_step + 0.5) / trainer.max_steps)
            share = max(min(done / WARM_UP, 1, (1 - done) / COOL_DOWN), 0)
        for group, rate in zip(self.groups, self.rates, strict=True):
            group["lr"] = rate * share
        self.last_rate = self.groups[0]["lr"]

    def _report_epoch(self) -> None:
        """Reading the sums only here spares a GPU a wait in each step."""
        loss = float(self.trainer.strategy.reduce(torch.stack(self.losses).mean()))
        if not math.isfinite(loss):
            raise InputError("Training diverged. Lower model.learning_rate.")
        figures = {"train/loss": loss}
        if self.observed:
            accuracy = self.trainer.strategy.reduce(torch.cat(self.hits).float().mean())
            figures["train/accuracy"] = float(accuracy)
            figures["train/learning_rate"] = self.groups[0]["lr"]
        self.report(figures)
        if self.model.monitor == "training":
            self._stop_if_stalled(loss)

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        scores = super().validation_step(batch, batch_idx)
        if self.model.monitor == "validation" and not self.trainer.sanity_checking:
            error = 1 - self.figures["val/accuracy"]
            self._keep_if_best(error, len(batch.y))
            self._stop_if_stalled(error)
        return scores

    def _keep_if_best(self, error: float, rows: int) -> None:
        model, memory = self.model, self.memory
        # A later epoch that is as good but for chance has had the finer steps.
        chance = math.sqrt(error * (1 - error) / rows) if model.schedule == "cycle" else 0
        if error <= memory["lowest"] + chance:
            model.best_epoch.fill_(self.unvalidated_epoch or self.current_epoch + 1)
            memory["best"] = {name: value.clone() for name, value in model.state_dict().items()}
            if chance:
                memory["stalled"] = 0
        memory["lowest"] = min(memory["lowest"], error)
        self.unvalidated_epoch = 0

    def _stop_if_stalled(self, error: float) -> None:
        model, memory = self.model, self.memory
        improved = error < memory["mark"] - model.threshold
        memory["stalled"] = 0 if improved else memory["stalled"] + 1
        memory["mark"] = min(memory["mark"], error)
        # Batch normalisation can leave the processes with different figures.
        stalled = model.patience is not None and memory["stalled"] >= model.patience
        if self.trainer.strategy.reduce_boolean_decision(stalled, all=False):
            self.trainer.should_stop = True

    def on_train_end(self) -> None:
        if "best" in self.memory and self.unvalidated_epoch:
            # A limit on steps or time has ended the fit between two validations.
            assert self.data.examples.validation
            x, y = self.data.examples.validation
            with torch.no_grad():
                wrong = self.model.eval().scores(x).argmax(1) != y
            self._keep_if_best(float(wrong.float().mean()), len(y))
        # A callback that prunes renames the weights.
        if self.memory.get("best", {}).keys() == self.model.state_dict().keys():
            self.model.load_state_dict(self.memory["best"])
