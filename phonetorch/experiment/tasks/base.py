"""The contract of a task. Folders, reuse, checkpoints, Trainers and sweeps are the run's."""

from pathlib import Path
from typing import Any, Protocol

from phonetorch.core.stage import Stage
from phonetorch.experiment.dataset import Dataset
from phonetorch.training.fitter import Fitter


class Task(Protocol):
    """It is made from the config, and refuses mistaken settings then, before any file is read.

    Attributes:
        inputs: The digest of each file that its settings name.
        stages: One of each kind of stage that it will fit or apply.
    """

    inputs: dict[str, str]
    stages: list[Stage]

    def admit(self, dataset: Dataset) -> None:
        """Refuse a corpus that is past a limit, without decoding its audio."""

    def settle(self, dataset: Dataset) -> dict[str, Any]:
        """Choose what depends on the corpus, and describe in full what will be trained."""

    def title(self) -> str:
        """That in a few words."""

    def run(self, dataset: Dataset, fitter: Fitter, folder: Path) -> dict[str, Any]:
        """Train, score, and write all files but metrics.json. Returns its content."""
