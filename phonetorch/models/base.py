"""The contract of a model."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from phonetorch.frames import Frames
from phonetorch.models.calibration import Calibration
from phonetorch.stage import Stage, require_finite


class Model(Stage):
    """Classes are numbered from 0, and each has at least one training row.

    Attributes:
        balance: Whether every class weighs the same, however rare it is.
    """

    group: ClassVar[str] = "model"
    takes_frames: ClassVar[bool] = False

    balance: bool = False

    def setup(self) -> None:
        self.dims = self.classes = 0
        self.labels: np.ndarray | None = None
        self.shape: Tensor = nn.Buffer(torch.zeros(2, dtype=torch.long))
        self.calibration = Calibration()

    @property
    def default_deltas(self) -> int:
        """The orders of deltas that the model gets where the front end does not say."""
        return 0

    def forget(self) -> None:
        """Drop what earlier validation rows have set."""
        self.calibration.reset()

    def resize(self, dims: int, classes: int) -> None:
        """Start afresh for input of this width."""
        self.dims, self.classes = dims, classes
        self.shape = torch.tensor([dims, classes], device=self.device)
        # The first weights are drawn on the CPU, so that a seed means the same on every device.
        with torch.device("cpu"):
            self.build()
        self.to(self.device).eval()

    def restored(self) -> None:
        shape = self.shape.tolist()
        if shape != [self.dims, self.classes]:
            self.resize(*shape)

    def build(self) -> None:
        """Create the children whose sizes depend on `dims` and `classes`."""

    def estimate(self, x: Any, y: Tensor) -> None:
        """Fit in one call. Networks and likelihood models are fitted by Lightning instead."""
        raise NotImplementedError

    def scores(self, x: Any) -> Tensor:
        """Uncalibrated log-probabilities, up to a constant a row, shape (segments, classes)."""
        raise NotImplementedError

    def class_weights(self, y: Tensor) -> Tensor:
        counts = torch.bincount(y, minlength=self.classes)
        return len(y) / (self.classes * counts) if self.balance else torch.ones_like(counts).float()

    def checked(self, x: Any) -> Any:
        """The input as this model takes it, on its device."""
        if not self.takes_frames:
            x = self.vectors(x, self.dims).reshape(-1, self.dims)
            require_finite(x)
            return x
        frames = x if isinstance(x, Frames) else Frames.of_sequences(x)
        values = self.vectors(frames.values, self.dims)
        require_finite(values)
        return frames.with_values(values).to(self.device)

    def forward(self, x: Any) -> Tensor:
        """Calibrated log-probabilities, shape (segments, classes)."""
        x = self.checked(x)
        if not len(x):
            return torch.empty(0, self.classes, device=self.device)
        return self.calibration(self.scores(x))

    @torch.no_grad()
    def predict(self, x: Any) -> Any:
        """The likeliest labels, as `fit` was given them: an array for arrays, else a tensor."""
        rows = self.checked(x)
        # Calibration changes no ranking.
        winners = (self.scores(rows) if len(rows) else self(rows)).max(1).indices
        labels = np.arange(self.classes) if self.labels is None else self.labels
        tensors = isinstance(x[0] if isinstance(x, list | tuple) and x else x, Tensor | Frames)
        if tensors and labels.dtype.kind in "biuf":
            return torch.as_tensor(labels, device=self.device)[winners]
        return labels[winners.cpu().numpy()]
