"""The contract of a transform."""

from typing import ClassVar

from torch import Tensor

from phonetorch.core.stage import Stage


class Transform(Stage):
    group: ClassVar[str] = "transform"
    needs_labels: ClassVar[bool] = False

    def estimate(self, x: Tensor, y: Tensor) -> None:
        """Fit to rows (n, d) and class numbers (n), using torch's global random numbers."""
        raise NotImplementedError
