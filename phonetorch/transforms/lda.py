"""Linear discriminant analysis."""

import torch
from torch import Tensor

from phonetorch.core.settings import Count, NonNegative
from phonetorch.ops.moments import Moments, principal_axes
from phonetorch.transforms.linear import Linear


class LDA(Linear):
    """Classes - 1 directions, or fewer `components`, with unit variance within classes.

    Attributes:
        ridge: This share of the mean variance is added to the scatter within classes.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(LDA(), x, y)(x).shape
        torch.Size([90, 2])
    """

    needs_labels = True

    components: Count | None = None
    ridge: NonNegative = 1e-4

    def directions(self, standardized: Moments) -> Tensor:
        # The ridge also makes a singular covariance harmless.
        total = standardized.total.clone()
        total.diagonal().add_(max(self.ridge, 1e-7) * total.diagonal().mean() + 1e-30)
        solved = torch.linalg.solve(total, standardized.between.T)
        # The problem has only as many dimensions as classes. Of a direction's unit total
        # variance, a share s lies between the classes, and 1 - s within.
        shares, mixtures = principal_axes(standardized.between @ solved)
        count = max(min(self.components or len(shares), len(standardized.between) - 1), 1)
        scale = (shares * (1 - shares).clamp(min=1e-7)).rsqrt()
        return solved @ (mixtures * scale)[:, :count]
