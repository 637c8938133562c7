"""The contract of a transform."""

from typing import ClassVar

from torch import Tensor

from phonetorch.core.stage import Stage


class Transform(Stage):
    group: ClassVar[str] = "transform"
    needs_labels: ClassVar[bool] = False

    @property
    def most_frames(self) -> int:
        """Frames are many and alike, so it is fitted on an even sample of at most this many."""
        return 250_000

    def estimate_on_frames(self, x: Tensor, y: Tensor) -> None:
        self.estimate(x, y)

    def estimate(self, x: Tensor, y: Tensor) -> None:
        """Fit to rows (n, d) and class numbers (n), using torch's global random numbers."""
        raise NotImplementedError
