"""Principal component analysis."""

from torch import Tensor

from phonetorch.core.settings import Count, Share
from phonetorch.ops.moments import Moments, principal_axes
from phonetorch.transforms.linear import Linear


class PCA(Linear):
    """Keeps this share of the `variance` or, if given, this many `components`.

    Example:
        >>> import phonetorch, torch
        >>> x, y = torch.randn(90, 6), torch.arange(90) % 3
        >>> phonetorch.fit(PCA(components=4), x, y)(x).shape
        torch.Size([90, 4])
    """

    variance: Share = 0.95
    components: Count | None = None

    def kept(self, moments: Moments) -> tuple[Tensor, Tensor]:
        variances, axes = principal_axes(moments.total)
        count = self.components or 1 + int(
            (variances.cumsum(0) <= self.variance * variances.sum()).sum()
        )
        return variances[:count], axes[:, :count]

    def directions(self, standardized: Moments) -> Tensor:
        return self.kept(standardized)[1]
