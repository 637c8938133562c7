"""The contract of a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_parameter_registration_hook
from torch.nn.parameter import is_lazy

from phonetorch.core.errors import InputError
from phonetorch.core.stage import Stage, require_finite
from phonetorch.data.limits import check_classes
from phonetorch.models.calibration import Calibration
from phonetorch.models.fitting import Examples, Loops
from phonetorch.ops.frames import Frames

MOST_PARAMETERS = 200_000_000


@contextmanager
def parameter_budget(most: int) -> Iterator[None]:
    """Stop building layers once they have more weights than this.

    A layer registers its weights before it fills them, so those past the budget take no memory.
    """
    thread, count = get_ident(), 0

    def add(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal count
        if get_ident() == thread and not is_lazy(parameter):
            count += parameter.numel()
        if count > most:
            raise InputError(f"The network's sizes call for more than {most:,} weights.")

    with register_module_parameter_registration_hook(add):
        yield


class Model(Stage):
    """Classes are numbered from 0, and each has at least one training row.

    Attributes:
        balance: Whether every class weighs the same, however rare it is. The probabilities
            are then those of equally common classes.
        dims: The input's width, once fitted. `classes` is the number of classes.
    """

    group: ClassVar[str] = "model"
    takes_frames: ClassVar[bool] = False
    # Which of the `Loops` it asks for, and so which of a Trainer's settings apply.
    loop: ClassVar[Literal["descend", "maximize"] | None] = None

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

    @property
    def augments(self) -> bool:
        """Whether training wants untransformed rows, to change them at random first."""
        return False

    @property
    def narrow_share(self) -> float:
        """The share of the training rows that it wants from narrow-band copies."""
        return 0.0

    @property
    def finetunes(self) -> bool:
        """Whether it takes in the validation speakers by going on from its weights."""
        return False

    def learn(self, examples: Examples, loops: Loops) -> None:
        """Fit to the examples: in one call of `estimate`, unless a subclass asks for a loop."""
        self.resize(*examples.sizes)
        self.estimate(examples.x, examples.y)

    def forget(self) -> None:
        """Drop what earlier validation rows have set."""
        self.calibration.reset()

    @property
    def relabels(self) -> bool:
        """Whether calibration has a say in its labels. Of two classes, users set thresholds on
        the probability, so that alone gives the label."""
        return self.classes == 2

    def calibrate(self, scores: Tensor, y: Tensor, trained: Tensor) -> Tensor:
        """Fit the calibration to unheard rows of classes `y`, and return them calibrated."""
        return self.calibration.estimate(scores, y, trained, self.balance, self.relabels)

    def admit(self, rows: int) -> None:
        """Refuse a training set that is too large. This is asked before any audio is decoded."""

    def resize(self, dims: int, classes: int) -> None:
        """Start afresh for input of this width."""
        self.dims, self.classes = dims, classes
        self.shape = torch.tensor([dims, classes], device=self.device)
        # The first weights are drawn on the CPU, so that a seed means the same on every device.
        with torch.device("cpu"), parameter_budget(MOST_PARAMETERS):
            self.build()
        self.to(self.device).eval()

    def restored(self) -> None:
        shape = self.shape.tolist()
        if shape != [self.dims, self.classes]:
            check_classes(shape[1])
            self.resize(*shape)

    def build(self) -> None:
        """Create the children whose sizes depend on `dims` and `classes`."""

    def estimate(self, x: Any, y: Tensor) -> None:
        """Fit to rows (n, dims), or to `Frames`, and their class numbers (n)."""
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
        winners = self.calibration.winners(self.scores(rows) if len(rows) else self(rows))[:, 0]
        labels = np.arange(self.classes) if self.labels is None else self.labels
        tensors = isinstance(x[0] if isinstance(x, list | tuple) and x else x, Tensor | Frames)
        if tensors and labels.dtype.kind in "biuf":
            return torch.as_tensor(labels, device=self.device)[winners]
        return labels[winners.cpu().numpy()]
