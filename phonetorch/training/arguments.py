"""Which of a Trainer's arguments apply to which models, and why some are refused.

This imports no Lightning, so that a run without a loop never pays for it.
"""

from collections.abc import Collection, Mapping
from typing import Any

from phonetorch.core.errors import InputError

NO_TEST_LOOP = "test speakers are scored after calibration, outside Lightning"
REFUSED = {
    "accelerator": "the features must lie on the same device. Set device=cpu or device=cuda",
    "strategy": "each fit spawns its own processes for DDP. Set trainer.devices",
    "num_nodes": "a fit runs on one machine. Spread a sweep over many with launcher=slurm",
    "use_distributed_sampler": "each process takes its own slice of a batch, with no sampler",
    "overfit_batches": "it would validate on training rows. Set trainer.limit_train_batches",
    "default_root_dir": "Lightning's files go to the run's folder. Set hydra.run.dir",
    "model_registry": "the model is saved in the run's folder, with its front end",
    "plugins": "resuming and launchers rely on our own. In Python, give fit a Trainer",
    "limit_test_batches": NO_TEST_LOOP,
    "limit_predict_batches": NO_TEST_LOOP,
    "logger": "loggers have a group. Choose logger=tensorboard, logger=csv or logger=none",
    "callbacks": "callbacks have a group. Add one as in +callbacks.NAME._target_=mine.Note",
}
# EM has no gradients, no minibatches and no need of validation, and works in float64.
NETWORKS_ONLY = {
    *("precision", "gradient_clip_val", "gradient_clip_algorithm", "accumulate_grad_batches"),
    *("limit_train_batches", "val_check_interval", "max_steps", "min_steps", "sync_batchnorm"),
}
# These change what is shown, and not the result.
COSMETIC = {
    *("enable_progress_bar", "enable_model_summary", "enable_checkpointing", "profiler"),
    *("log_every_n_steps", "detect_anomaly", "num_sanity_val_steps", "enable_autolog_hparams"),
}
PRECISIONS = ("32", "32-true", "bf16", "bf16-mixed", "16", "16-mixed")
# Lightning takes 0 or less for these, and then trains nothing, or the wrong way.
COUNTS = ("accumulate_grad_batches", "check_val_every_n_epoch")
AMOUNTS = ("max_steps", "max_time", "limit_train_batches", "gradient_clip_val")
UNLIMITED = (("max_steps", -1), ("gradient_clip_val", 0))


def check_arguments(arguments: Mapping[str, Any]) -> None:
    for name in arguments.keys() & REFUSED.keys():
        raise InputError(f"trainer.{name} cannot be set: {REFUSED[name]}.")
    if str(arguments.get("precision", 32)) not in PRECISIONS:
        raise InputError(
            "trainer.precision must be 32-true, bf16-mixed or 16-mixed, since a model's weights "
            "are kept in float32."
        )
    for name in COUNTS:
        if type(value := arguments.get(name, 1)) is not int or value < 1:
            raise InputError(f"trainer.{name} must be a whole number from 1.")
    for name in AMOUNTS:
        value = arguments.get(name)
        none = isinstance(value, str) and not value.strip("0:")
        if none or (
            isinstance(value, int | float) and value <= 0 and (name, value) not in UNLIMITED
        ):
            raise InputError(f"trainer.{name} must be above 0.")
    epochs = arguments.get("max_epochs", 1)
    if type(epochs) is not int or epochs < 1:
        raise InputError(
            "trainer.max_epochs must be a whole number from 1, since the learning rate's schedule "
            "needs an end."
        )


def idle_reason(names: Collection[str], loops: Collection[str | None]) -> str | None:
    """Why one of these settings would do nothing to models with these loops, if one would."""
    if names and not any(loops):
        return (
            f"{min(names)} does not apply: this model is solved in one call, with no Trainer. "
            "Only networks, the GMM and the HMM have one."
        )
    idle = sorted(name for name in names if name.removeprefix("trainer.") in NETWORKS_ONLY)
    if idle and "descend" not in loops:
        return (
            f"{idle[0]} does not apply: it is for networks, and this model learns by EM, on all "
            "rows at once and in float64."
        )
    return None
