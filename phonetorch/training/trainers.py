"""Where each fit's Trainer comes from. A run has many fits, and a Trainer serves only one.

`FitContext.trainers` is None for our defaults, a `GivenTrainer`, or a function from the context to
a partial of the Trainer's class, whose keywords override those defaults.
"""

from copy import deepcopy
from functools import partial
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, EarlyStopping, ModelCheckpoint
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.trainer.states import TrainerStatus

from phonetorch.core.errors import InputError
from phonetorch.training.arguments import NETWORKS_ONLY, check_arguments
from phonetorch.training.callbacks import SUFFIX, CheckedCheckpoints, SaveProgress
from phonetorch.training.context import FitContext
from phonetorch.training.gradient import GradientModule
from phonetorch.training.module import VALIDATION_TAGS, ModelModule
from phonetorch.training.statistics import StatisticsModule

ALL_TAGS = VALIDATION_TAGS | GradientModule.tags | StatisticsModule.tags


def build_trainer(module: ModelModule, context: FitContext, make: partial) -> Trainer:
    """A Trainer of our defaults and `make`'s keywords, for this one fit."""
    given = dict(make.keywords)
    if not isinstance(module, GradientModule):
        given = {name: value for name, value in given.items() if name not in NETWORKS_ONLY}
    epochs = module.plan(given.pop("max_epochs", None), "precision" not in given)
    callbacks, validating = _suited(given.pop("callbacks", []), module)
    module.observed = bool(callbacks or given.get("logger") or given.get("enable_progress_bar"))
    customized = callbacks or given.keys() - {"logger"} or make.func is not Trainer
    if context.devices == 1 and not customized:
        module.take_epochs_whole()
    if given.get("enable_checkpointing") and not _has(callbacks, ModelCheckpoint):
        callbacks.append(ModelCheckpoint())
    if given.pop("enable_checkpointing", None) is False and _has(callbacks, Checkpoint):
        raise InputError("trainer.enable_checkpointing=false contradicts a checkpoint callback.")
    if (path := context.checkpoint(SUFFIX)) and not given.get("barebones"):
        callbacks.append(SaveProgress(path))
    if not validating:
        given |= {"limit_val_batches": 0}
    defaults = {
        "max_epochs": epochs,
        "callbacks": callbacks,
        "logger": False,
        "enable_checkpointing": _has(callbacks, Checkpoint),
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "default_root_dir": context.logs and context.logs / context.name,
    }
    return make.func(**defaults | _placement(module.model.device, context.devices) | given)


def _placement(device: torch.device, processes: int) -> dict[str, Any]:
    """One process on the model's device, or several that are spawned for this fit alone."""
    on_gpu = device.type == "cuda"
    if on_gpu and processes > torch.cuda.device_count():
        raise InputError(f"trainer.devices: there are only {torch.cuda.device_count()} GPUs.")
    alone = processes == 1
    return {
        "accelerator": device.type,
        "devices": [device.index or 0] if on_gpu and alone else processes,
        "strategy": "auto" if alone else DDPStrategy(start_method="spawn", broadcast_buffers=False),
        # Each fit stands alone, also inside a Slurm job.
        "plugins": [LightningEnvironment(), CheckedCheckpoints()],
        "use_distributed_sampler": False,
    }


def _has(callbacks: list[Callback], kind: type) -> bool:
    return any(isinstance(callback, kind) for callback in callbacks)


def _suited(callbacks: list[Callback], module: ModelModule) -> tuple[list[Callback], bool]:
    """The callbacks less those that monitor a tag which this fit lacks, and whether to validate.

    The last fit of a run takes in the validation speakers, and so has nothing to validate on.
    """
    possible = len(module.data.val_dataloader()) > 0
    absent = ALL_TAGS - module.tags - (VALIDATION_TAGS if possible else set())
    kept = [c for c in callbacks if getattr(c, "monitor", None) not in absent]
    monitored = any(getattr(c, "monitor", None) in VALIDATION_TAGS for c in kept)
    return kept, possible and (module.validates or monitored)


class GivenTrainer:
    """The user's own Trainer runs the first fit. Copies of it as it was given run any others,
    with the same callbacks and loggers."""

    def __init__(self, trainer: Any) -> None:
        if not isinstance(trainer, Trainer):
            raise InputError("trainer must be a Trainer from lightning.pytorch.")
        if trainer.state.status != TrainerStatus.INITIALIZING:
            raise InputError("This Trainer has been used, and would run no epoch. Make a new one.")
        if getattr(trainer, "overfit_batches", 0):
            check_arguments({"overfit_batches": True})
        # Given max_steps alone, Lightning sets max_epochs to -1.
        unbounded = trainer.max_epochs is None or (trainer.max_epochs < 0 < trainer.max_steps)
        self.max_epochs = None if unbounded else trainer.max_epochs
        check_arguments({"precision": trainer.precision, "max_epochs": self.max_epochs or 1})
        self.unused: Trainer | None = trainer
        self.callbacks: list[Callback] = list(trainer.callbacks)  # type: ignore[attr-defined]
        self.shared = {id(part): part for part in (*self.callbacks, *trainer.loggers)}
        self.pristine = deepcopy(trainer, dict(self.shared))
        self.stoppers = [
            (c, deepcopy(c.state_dict()))
            for c in self.callbacks
            if isinstance(c, EarlyStopping | ModelCheckpoint) and c.monitor
        ]

    @property
    def settings(self) -> list[str]:
        """The names of what it asks for that not every model can do."""
        trainer = self.pristine
        asked = {
            "trainer": True,
            "precision": trainer.precision != "32-true",
            "gradient_clip_val": trainer.gradient_clip_val,
            "accumulate_grad_batches": trainer.accumulate_grad_batches > 1,
        }
        return [name for name, value in asked.items() if value]

    def take(self, module: ModelModule) -> Trainer:
        trainer: Any = self.unused or deepcopy(self.pristine, dict(self.shared))
        self.unused = None
        for stopper, state in self.stoppers:
            # A score from another fit, such as another node's, is none to beat.
            stopper.load_state_dict(
                deepcopy(state) | {"dirpath": getattr(stopper, "dirpath", None)}
            )
        module.observed = True
        trainer.fit_loop.max_epochs = module.plan(self.max_epochs, automatic_precision=False)
        trainer.callbacks, validating = _suited(self.callbacks, module)
        if not validating:
            trainer.limit_val_batches = 0
        if not isinstance(module, GradientModule):
            trainer.gradient_clip_val, trainer.accumulate_grad_batches = None, 1
        return trainer
