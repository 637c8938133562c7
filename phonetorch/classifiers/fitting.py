"""What a classifier is given when it learns."""

from dataclasses import dataclass
from typing import Protocol, Self

from torch import Tensor

from phonetorch.classifiers.view import SegmentView
from phonetorch.features.store import Recall
from phonetorch.models.base import Model
from phonetorch.models.fitting import Examples
from phonetorch.ops.frames import Frames
from phonetorch.transforms.base import Transform


@dataclass(frozen=True)
class Labelled:
    """Segments and their class numbers."""

    segments: SegmentView
    y: Tensor

    def relabelled(self, numbers: Tensor) -> "Labelled | None":
        """With each class's new number. Classes whose number is -1 are left out."""
        y = numbers[self.y]
        kept = y >= 0
        return Labelled(self.segments[kept], y[kept]) if kept.any() else None


class Fitting(Protocol):
    """Fits single stages, with seeds, checkpoints and curves. `phonetorch.training` has one."""

    @property
    def refitting(self) -> bool:
        """Whether the classifier has been tuned, and now only takes in the validation speakers."""

    def within(self, name: str, reseed: int = 0) -> Self:
        """For a part that has curves and checkpoints of its own and, if wished, another seed."""

    def fit_transform(
        self, transform: Transform, x: Tensor | Frames, y: Tensor, recall: Recall
    ) -> None:
        """Fit, unless the cache has the result."""

    def fit_model(self, model: Model, examples: Examples) -> Tensor | None:
        """Fit and calibrate. Returns the validation rows' log-probabilities."""
