"""Running a LightningModule: devices, progress, curves and checkpoints."""

import io
import logging
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.tensorboard import SummaryWriter

from phonetorch.core.errors import InputError
from phonetorch.core.progress import progress
from phonetorch.core.tensor_files import keep, kept
from phonetorch.models.base import Model
from phonetorch.training.job import Job

CHECKPOINT_SECONDS = 5.0
SUFFIX = ".checked.ckpt"


class Learner(LightningModule):
    """A module whose data already lies on the device, so that a batch is just a step's number.

    Attributes:
        report: The last epoch's figures, by name.
        memory: What must survive an interruption, besides weights and optimisers.
    """

    def __init__(self, model: Model, x: Any, y: torch.Tensor, epochs: int, steps: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.x, self.y, self.epochs, self.steps = model, x, y, epochs, steps
        self.report: dict[str, float] = {}
        self.memory: dict[str, Any] = {}

    def on_train_start(self) -> None:
        self.x, self.y = self.x.to(self.device), self.y.to(self.device)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["memory"] = self.memory

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.memory = checkpoint["memory"]

    def finish_epoch(self) -> bool:
        """Update `report`, and say whether training is over."""
        raise NotImplementedError


@dataclass
class _Steps:
    """An epoch's step numbers. Lightning would take a range for a list of data loaders."""

    count: int

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.count))


class _CheckedCheckpoints(TorchCheckpointIO):
    """Gives our own checkpoints a checksum. torch would load one with damaged weights."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        if not str(path).endswith(SUFFIX):
            return super().save_checkpoint(checkpoint, path, storage_options)
        torch.save(checkpoint, buffer := io.BytesIO())
        content = torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8)
        return keep(Path(path), {"content": content}, durable=True)

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        if state := kept(Path(path)):
            return torch.load(
                io.BytesIO(state["content"].numpy().tobytes()), "cpu", weights_only=True
            )
        return super().load_checkpoint(path, *args, **kwargs)


class _Epochs(Callback):
    """Ends each epoch: shows it, logs it, and now and then saves a checkpoint."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.show: Callable[..., None] | None = None
        self.curves: list[tuple[int, dict[str, float]]] = []
        self.saved = time.monotonic()

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        trainer.should_stop = module.finish_epoch()
        epoch = trainer.current_epoch + 1
        self.curves.append((epoch, module.report))
        remark = ", ".join(f"{name} {value:.3f}" for name, value in module.report.items())
        if self.show:
            self.show(epoch, remark)
        due = time.monotonic() - self.saved >= CHECKPOINT_SECONDS
        if trainer.strategy.broadcast(due) and not trainer.should_stop and epoch < module.epochs:
            self._write_curves(trainer)
            if path := self.job.checkpoint(SUFFIX):
                trainer.save_checkpoint(path, weights_only=False)
            self.saved = time.monotonic()

    def on_train_end(self, trainer: Trainer, module: Any) -> None:
        self._write_curves(trainer)

    def _write_curves(self, trainer: Trainer) -> None:
        if self.job.logs and trainer.is_global_zero:
            with SummaryWriter(self.job.logs) as writer:
                for epoch, report in self.curves:
                    for name, value in report.items():
                        writer.add_scalar(f"{name}/{self.job.name or 'fit'}", value, epoch)
        self.curves = []


def train(module: Learner, job: Job) -> None:
    """Fit in this process or, for several devices, in processes spawned for this fit alone."""
    device = module.model.device
    on_gpu = device.type == "cuda"
    if on_gpu and job.devices > torch.cuda.device_count():
        raise InputError(f"trainer.devices: there are only {torch.cuda.device_count()} GPUs.")
    epochs = _Epochs(job)
    checkpoint: Path | None = job.checkpoint(SUFFIX)
    title = f"{type(module.model).__name__} {job.name}"
    with _quiet(), progress(title, module.epochs) as show:
        epochs.show = show if job.devices == 1 else None
        spawn = (
            DDPStrategy(start_method="spawn", broadcast_buffers=False) if job.devices > 1 else None
        )
        trainer = Trainer(
            accelerator=device.type,
            devices=[device.index or 0] if on_gpu and job.devices == 1 else job.devices,
            strategy=spawn or "auto",
            # Each fit stands alone, also inside a Slurm job.
            plugins=[LightningEnvironment(), _CheckedCheckpoints()],
            max_epochs=module.epochs,
            callbacks=[epochs],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
        )
        resume = checkpoint if checkpoint and kept(checkpoint) else None
        if resume:
            logging.getLogger("phonetorch").info("Resuming %s from its checkpoint.", title.strip())
        try:
            trainer.fit(module, _Steps(module.steps), ckpt_path=resume, weights_only=True)
        except SIGTERMException:
            raise SystemExit(143) from None
        except SystemExit as stop:
            # Lightning turns Ctrl-C into an exit, which would close a user's Python prompt.
            if isinstance(stop.__context__, KeyboardInterrupt):
                raise KeyboardInterrupt from None
            raise
        finally:
            module.to(device).eval()


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence Lightning's advice, and undo its changes to the handling of Ctrl-C."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels, handler = [logger.level for logger in loggers], signal.getsignal(signal.SIGINT)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
            if signal.getsignal(signal.SIGINT) is not handler:
                signal.signal(signal.SIGINT, handler)
