"""Our own callbacks: progress, and the checkpoints from which an interrupted fit goes on."""

import io
import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from phonetorch.core.tensor_files import keep, kept

CHECKPOINT_SECONDS = 5.0
SUFFIX = ".checked.ckpt"
SHOWN = ("train/loss", "val/accuracy", "train/log_likelihood")


class ShowProgress(Callback):
    def __init__(self, show: Callable[..., None]) -> None:
        self.show = show

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        shown = (f"{tag} {module.figures[tag]:.3f}" for tag in SHOWN if tag in module.figures)
        self.show(trainer.current_epoch + 1, ", ".join(shown))


class SaveProgress(Checkpoint):
    """Saves at an epoch's end, every few seconds. A `Checkpoint` runs after all other callbacks."""

    def __init__(self, path: Path) -> None:
        self.path, self.saved = path, time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        due = trainer.strategy.broadcast(time.monotonic() - self.saved >= CHECKPOINT_SECONDS)
        if due and not trainer.should_stop and trainer.current_epoch + 1 != trainer.max_epochs:
            trainer.save_checkpoint(self.path, weights_only=False)
            self.saved = time.monotonic()


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """None unless it is whole, and holds only tensors and plain values."""
    if not (state := kept(path)):
        return None
    try:
        return torch.load(io.BytesIO(state["content"].numpy().tobytes()), "cpu", weights_only=True)
    except pickle.UnpicklingError:
        return None


class CheckedCheckpoints(TorchCheckpointIO):
    """Gives our own checkpoints a checksum. torch would load one with damaged weights."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        if not str(path).endswith(SUFFIX):
            return super().save_checkpoint(checkpoint, path, storage_options)
        torch.save(checkpoint, buffer := io.BytesIO())
        content = torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)
        return keep(Path(path), {"content": content}, durable=True)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        return read_checkpoint(Path(path)) or super().load_checkpoint(path, *args, **kwargs)
