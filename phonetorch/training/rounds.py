"""The LightningModule that trains an aligner: an epoch is a round of EM."""

from typing import Any, ClassVar

from lightning.pytorch import LightningDataModule

from phonetorch.recognizers import Aligner
from phonetorch.recognizers.flat_start import FlatStart
from phonetorch.training.data import Loader
from phonetorch.training.module import ModelModule


class _WholeCorpus(LightningDataModule):
    """The speech already lies on the device, and a round takes all of it."""

    def train_dataloader(self) -> Loader:
        return Loader(1, lambda: iter([()]))  # type: ignore[list-item]

    def val_dataloader(self) -> Loader:
        return Loader(0, lambda: iter([]))


class RoundsModule(ModelModule):
    tags: ClassVar[set[str]] = {"train/log_likelihood"}
    validates = False

    def __init__(self, aligner: Aligner, rounds: FlatStart) -> None:
        super().__init__(aligner, _WholeCorpus())  # type: ignore[arg-type]
        self.automatic_optimization = False
        self.rounds, self.count, self.memory = rounds, aligner.rounds, rounds.state

    def plan(self, max_epochs: int | None, automatic_precision: bool) -> int:
        self.count = max_epochs or self.count
        return self.count

    def configure_optimizers(self) -> Any:
        return None

    def on_train_start(self) -> None:
        self.rounds.restore(self.memory)

    def training_step(self, batch: Any, batch_idx: int) -> None:
        self.report({"train/log_likelihood": self.rounds.step(self.current_epoch, self.count)})
        self.count_step()
