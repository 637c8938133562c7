"""Linear discriminant analysis."""

from torch import Tensor

from phonetorch.settings import Count, NonNegative
from phonetorch.transforms.linear import Linear
from phonetorch.transforms.moments import Moments, principal_axes


class LDA(Linear):
    """Classes - 1 directions, or fewer `components`, with unit variance within classes.

    Attributes:
        ridge: This share of the mean variance is added to the scatter within classes.
    """

    needs_labels = True

    components: Count | None = None
    ridge: NonNegative = 1e-4

    def directions(self, standardized: Moments) -> Tensor:
        # Work in the space that the data spans, so that a singular covariance does no harm.
        variances, axes = principal_axes(standardized.total)
        between = axes.T @ standardized.between @ axes
        ridge = max(self.ridge, 1e-7) * standardized.total.diagonal().mean()
        scale = (variances + ridge).rsqrt()
        # Whitened, the total is the identity, so a share s between classes leaves 1 - s within.
        shares, rotation = principal_axes(between * scale.outer(scale))
        count = max(min(self.components or len(shares), standardized.classes - 1), 1)
        within = (1 - shares[:count]).clamp(min=1e-7)
        return (axes * scale) @ rotation[:, :count] * within.rsqrt()
