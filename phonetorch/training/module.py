"""What the LightningModules share."""

from typing import Any, ClassVar

from lightning.pytorch import LightningDataModule, LightningModule
from torch import Tensor
from torch.nn.functional import cross_entropy

from phonetorch.models.base import Model
from phonetorch.training.data import Batch

VALIDATION_TAGS = {"val/loss", "val/accuracy"}


class ModelModule(LightningModule):
    """Trains `model` on `data`.

    Attributes:
        tags: What it logs while training.
        validates: Whether it needs the validation rows even if no callback does.
        observed: Whether any logger or callback of the user's listens. Logging costs as much as
            a small network's step.
        figures: The latest value of each tag.
        memory: What must survive an interruption, besides weights and optimisers.
    """

    tags: ClassVar[set[str]]
    validates: ClassVar[bool]

    def __init__(self, model: Model, data: LightningDataModule) -> None:
        super().__init__()
        self.model, self.data = model, data
        self.observed = False
        self.figures: dict[str, float] = {}
        self.memory: dict[str, Any] = {}

    def plan(self, max_epochs: int | None, automatic_precision: bool) -> int:
        """Take in the Trainer's settings, and say how many epochs this fit runs at most."""
        raise NotImplementedError

    def take_epochs_whole(self) -> None:
        """Called if nothing needs to come between an epoch's steps. Lightning's bookkeeping for a
        step takes longer than a small network's arithmetic, and than any step on a GPU."""

    def forward(self, x: Any) -> Tensor:
        """Uncalibrated scores, shape (segments, classes)."""
        return self.model.scores(x)

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        scores = self(batch.x).float()
        figures = {"val/accuracy": float((scores.argmax(1) == batch.y).float().mean())}
        if self.observed:
            figures["val/loss"] = float(cross_entropy(scores, batch.y))
        self.report(figures)
        return scores

    def report(self, figures: dict[str, float]) -> None:
        """Log figures that stand for a whole epoch."""
        self.figures |= figures
        if self.observed:
            for tag, value in figures.items():
                self.log(tag, value, on_step=False, on_epoch=True, prog_bar=True, batch_size=1)

    def count_step(self) -> None:
        """Without an optimiser, Lightning's stand-in only counts, which ModelCheckpoint needs."""
        if self.observed and not getattr(self.trainer.precision_plugin, "scaler", None):
            self.optimizers().step()  # type: ignore[union-attr]

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["memory"] = self.memory

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.memory = checkpoint["memory"]
