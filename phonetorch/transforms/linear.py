"""Standardisation, and the affine base of the linear transforms."""

from typing import Any

from torch import Tensor

from phonetorch.ops.moments import Moments, moments, spread, unit_scale
from phonetorch.transforms.base import Transform


class Standardize(Transform):
    """Zero mean and unit variance in each column. A constant column becomes 0.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(Standardize(), x, y)(x).shape
        torch.Size([90, 6])
    """

    def setup(self) -> None:
        self.mean, self.scale = self.unfitted(), self.unfitted()

    def estimate(self, x: Tensor, y: Tensor) -> None:
        mean, variance = spread(x)
        self.mean, self.scale = mean.float(), unit_scale(mean, variance).float()

    def forward(self, x: Any) -> Tensor:
        return (self.vectors(x, len(self.mean)) - self.mean).mul_(self.scale)


class Linear(Transform):
    """`(x - mean) @ weight`. A subclass gives the `directions`."""

    def setup(self) -> None:
        self.mean, self.weight = self.unfitted(), self.unfitted()

    def directions(self, standardized: Moments) -> Tensor:
        """The projection (d, m) for data with these moments."""
        raise NotImplementedError

    def estimate(self, x: Tensor, y: Tensor) -> None:
        raw = moments(x, y)
        scale = unit_scale(raw.mean, raw.total.diagonal())
        standardized = Moments(0 * raw.mean, raw.total * scale.outer(scale), raw.between * scale)
        self.mean = raw.mean.float()
        self.weight = (scale[:, None] * self.directions(standardized)).float()

    def forward(self, x: Any) -> Tensor:
        return (self.vectors(x, len(self.mean)) - self.mean) @ self.weight
