"""The contract of a task. Folders, reuse, checkpoints, Trainers and sweeps are the run's."""

from pathlib import Path
from typing import Any, Protocol

from phonetorch.artifact import Saved
from phonetorch.core.stage import Stage
from phonetorch.experiment.dataset import Dataset
from phonetorch.training.fitter import Fitter


class Task(Protocol):
    """It is made from the config, and refuses mistaken settings then, before any file is read.

    Attributes:
        transcripts: Whether it reads them, and so takes recordings without segments.
        files: What it writes besides the model, without which a run is not finished.
        stages: One of each kind of stage that it will fit or apply.
    """

    transcripts: bool
    files: tuple[str, ...]
    stages: list[Stage]

    def inputs(self, dataset: Dataset) -> dict[str, str]:
        """The digest of each file that its settings name."""

    def admit(self, dataset: Dataset) -> None:
        """Refuse a corpus that is past a limit, without decoding its audio."""

    def settle(self, dataset: Dataset) -> dict[str, Any]:
        """Choose what depends on the corpus, and describe in full what will be trained."""

    def title(self) -> str:
        """That in a few words."""

    def run(self, dataset: Dataset, fitter: Fitter, folder: Path) -> tuple[Saved, dict[str, Any]]:
        """Train, score, and write the task's own files. Returns the model to save, and the metrics.

        Sweeps compare `accuracy`, a share of `segments` that is given for `speakers`, `classes`
        and `groups` too, and choose by `validation_accuracy`. `reporting.wording` has the task's
        names for these.
        """
